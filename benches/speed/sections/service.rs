//! The service with little to do: idle files, a restart, and a steady trickle of lines.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::Bench;
use crate::corpus::{Corpus, Hits, Recipe};
use crate::dialect;
use crate::far_end::{Folder, expect_rows, is_complete};
use crate::process::{Cost, Process};
use crate::sink::{MARK, Sink};
use crate::site::{Form, Settings, Site};
use crate::table::{Figure, Target};

/// Long enough to take in the service's rarest regular work, a full look each minute.
const IDLE_SECONDS: u64 = 65;
const LIVE_SECONDS: u64 = 30;
const A_SECOND: Target = Target::AtMost(1.0);

/// Appends marked lines, one `write` for each, and notes when.
pub struct Writer {
    file: File,
    hits: Hits,
    written: Vec<Instant>,
}

impl Writer {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        Ok(Self { file, hits: Hits::new(jiff::SignedDuration::from_millis(1)), written: Vec::new() })
    }

    /// Writes a thousand lines a second.
    pub fn write(&mut self, lines: u64) -> Result<()> {
        let started = Instant::now();
        for number in 0..lines {
            sleep((started + Duration::from_millis(number)).saturating_duration_since(Instant::now()));
            let (mut hit, mut line) = (self.hits.next_hit(), String::new());
            hit.path = format!("{MARK}{}{}", self.written.len(), hit.path);
            dialect::combined(&hit, &mut self.hits.random, &mut line)?;
            self.written.push(Instant::now());
            self.file.write_all(line.as_bytes())?;
        }
        Ok(())
    }

    /// Waits for every line, and gives the 99th percentile of the time from written to acknowledged.
    pub fn delay(&self, service: &mut Process, sink: &Sink) -> Result<Figure> {
        service.run_until(|| is_complete(sink.marked().len() as u64, self.written.len() as u64))?;
        let mut delays: Vec<_> =
            sink.marked().iter().map(|(number, at)| *at - self.written[*number]).collect();
        delays.sort_unstable();
        Ok(Figure::new(delays[delays.len() * 99 / 100].as_secs_f64(), " s at the 99th percentile", A_SECOND))
    }
}

pub fn idle(bench: &mut Bench) -> Result<()> {
    bench.table.begin("Idle files, with a warehouse and an index");
    for (name, files, seconds) in [("one file", 1, 5), ("10,000 files", bench.scaled(10_000), IDLE_SECONDS)] {
        if !bench.wants(name) {
            continue;
        }
        let (corpus, sink) = (Recipe { files, ..Recipe::new(files * 20) }.make()?, Sink::start()?);
        let settings = Settings { search_url: Some(&sink.url()), ..Settings::FILES };
        let mut site = Site::new(bench, &corpus, settings)?;
        let first = site.ship(Form::Once, corpus.records, Folder::rows)?;
        if files > 1 {
            let peak = Figure::new(first.peak()?, " MiB", Target::AtMost(64.0));
            bench.table.row(&format!("{name}: the first `--once`"), first, &[peak]);
            let again = bench.median(|| site.ship(Form::Once, corpus.records, Folder::rows))?;
            bench.table.row(
                &format!("{name}: `--once` again"),
                again,
                &[Figure::new(again.wall, " s", A_SECOND)],
            );
        }
        let (mut service, start) = restart(&site, &corpus, &sink)?;
        let figure = Figure::new(start.wall, " s to the first new document", A_SECOND);
        bench.table.row(&format!("{name}: a restart"), start, &[figure]);
        sleep(Duration::from_secs(3));
        let rest = Duration::from_secs(bench.scaled(seconds));
        let cost = service.cost_during(|| {
            sleep(rest);
            Ok(())
        })?;
        let most_memory = if files == 1 { Target::AtMost(15.0) } else { Target::None };
        let memory = Figure::new(service.memory("VmRSS").unwrap_or(f64::NAN), " MiB resident", most_memory);
        let own =
            Figure::new(service.memory("RssAnon").unwrap_or(f64::NAN), " MiB without the code", Target::None);
        let share = Figure::new(cost.percent_of_a_core(), "% of a core", Target::AtMost(0.5));
        bench.table.row(&format!("{name}: at rest"), cost, &[share, memory, own]);
        expect_rows(sink.documents(), corpus.records + 1)?;
    }
    Ok(())
}

/// Starts the service, with one new line waiting for it.
fn restart(site: &Site, corpus: &Corpus, sink: &Sink) -> Result<(Process, Cost)> {
    Writer::open(&corpus.files[corpus.files.len() / 2])?.write(1)?;
    let mut service = site.start_service()?;
    let cost = service.run_until(|| is_complete(sink.documents(), corpus.records + 1))?;
    Ok((service, cost))
}

pub fn live(bench: &mut Bench) -> Result<()> {
    bench.table.begin("1,000 lines a second, written one at a time");
    let (corpus, sink) = (Recipe::new(0).make()?, Sink::start()?);
    let url = sink.url();
    let settings = Settings { warehouse: Some("flush_every = '5m'"), ..Settings::bulk(&url) };
    let mut site = Site::new(bench, &corpus, settings)?;
    let (mut service, mut writer) = (site.start_service()?, Writer::open(&corpus.files[0])?);
    let lines = bench.scaled(LIVE_SECONDS * 1000);
    sleep(Duration::from_secs(1));
    let cost = service.cost_during(|| writer.write(lines))?;
    let delay = writer.delay(&mut service, &sink)?;
    service.stop()?;
    expect_rows(site.table.rows()?, lines)?;
    let share = Figure::new(cost.percent_of_a_core(), "% of a core", Target::AtMost(1.0));
    bench.table.row("into gzip files and an index", cost, &[share, delay]);
    Ok(())
}
