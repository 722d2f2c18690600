//! Times the real binary against its targets and its peers. A figure counts only once every row has
//! been found at the far end. `docs/performance.md` has the method and the results.

mod chart;
mod corpus;
mod dialect;
mod far_end;
mod peers;
mod process;
mod sections;
mod sink;
mod site;
mod stack;
mod table;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use self::process::Cost;
use self::sections::SECTIONS;
use self::table::Table;

/// A row that has taken this long is not run again: it is long enough to be steady.
const ENOUGH: Duration = Duration::from_secs(20);

/// Times logferry, and prints a table. FLUENT_BIT and VECTOR may name those programs, to race them too.
#[derive(Parser)]
struct Options {
    /// A section, or SECTION/TEXT for its rows that hold TEXT. Default: all of files, bulk, formats,
    /// codecs, memory, idle, live, neighbour, reports, hdfs, crawler and node
    filters: Vec<String>,
    /// Multiplies the size of every corpus
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Each figure is the median of up to this many runs
    #[arg(long, default_value = "5")]
    runs: std::num::NonZeroUsize,
    /// Draw the races into this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// The program to time
    #[arg(long, default_value = env!("CARGO_BIN_EXE_logferry"))]
    binary: PathBuf,
    /// Given by `cargo bench`. Without it, as under `cargo test --all-targets`, nothing is timed.
    #[arg(long, hide = true)]
    bench: bool,
}

/// What a section needs to know, and the table that it fills.
pub struct Bench<'a> {
    options: &'a Options,
    /// A row is wanted if its name holds any of these.
    wanted: Vec<&'a str>,
    pub table: &'a mut Table,
}

impl Bench<'_> {
    pub fn wants(&self, row: &str) -> bool {
        self.wanted.iter().any(|text| row.to_lowercase().contains(&text.to_lowercase()))
    }

    pub fn scaled(&self, count: u64) -> u64 {
        ((count as f64 * self.options.scale) as u64).max(1)
    }

    /// The median of each figure over several runs.
    pub fn median(&self, mut run: impl FnMut() -> Result<Cost>) -> Result<Cost> {
        Ok(self.in_turns(1, |_| run())?[0])
    }

    /// The medians of several runners. They take turns, so that a slow spell of the machine falls on all.
    pub fn in_turns(&self, runners: usize, mut run: impl FnMut(usize) -> Result<Cost>) -> Result<Vec<Cost>> {
        let mut results = vec![(Vec::new(), Duration::ZERO); runners];
        for _ in 0..self.options.runs.get() {
            for (runner, (costs, spent)) in
                results.iter_mut().enumerate().filter(|(_, (_, spent))| *spent < ENOUGH)
            {
                let started = Instant::now();
                costs.push(run(runner)?);
                *spent += started.elapsed();
            }
        }
        Ok(results.iter().map(|(costs, _)| Cost::median(costs)).collect())
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    if !options.bench {
        return Ok(());
    }
    let filters: Vec<_> =
        options.filters.iter().map(|filter| filter.split_once('/').unwrap_or((filter, ""))).collect();
    for (name, _) in &filters {
        ensure!(SECTIONS.iter().any(|(known, _)| known == name), "no section is named {name}; see --help");
    }
    let mut table = Table::default();
    for (name, section) in SECTIONS {
        let own = filters.iter().filter(|(section, _)| *section == name).map(|(_, rows)| *rows);
        let wanted = if filters.is_empty() { vec![""] } else { own.collect() };
        if !wanted.is_empty() {
            section(&mut Bench { options: &options, wanted, table: &mut table }).context(name)?;
        }
    }
    table.print_misses();
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::draw(&table.races))?;
    }
    Ok(())
}
