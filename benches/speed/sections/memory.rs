//! Peak memory with both outputs at full speed, at ten times the input, and through an outage.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::LINES;
use crate::corpus::{Corpus, Recipe};
use crate::far_end::{expect_rows, is_complete};
use crate::process::Cost;
use crate::sink::Sink;
use crate::site::{EACH_FORM, FORMS, Settings, Site};
use crate::table::{Figure, Target};
use crate::{Bench, dialect};

const GZIP: &str = "compression = 'gzip'";
/// Partitions that fill side by side, more than can stream.
const AT_ONCE: &str = "partition = 'status={status}/method={method}'";
const OUTAGE: Duration = Duration::from_secs(10);

pub fn run(bench: &mut Bench) -> Result<()> {
    bench.table.begin(&format!("Memory, with a warehouse and an index at once ({EACH_FORM})"));
    let lines = |count| Recipe::new(bench.scaled(count));
    let random = |dialect| Recipe { dialect, ..lines(LINES / 2) };
    for (input, recipe, partition) in [
        ("1x the input", lines(LINES), ""),
        ("10x the input", lines(10 * LINES), ""),
        ("by status and method", lines(LINES), AT_ONCE),
        ("by status and method, random lines up to 8 KB", random(dialect::noise::<8_000>), AT_ONCE),
        ("by status and method, random lines up to 900 KB", random(dialect::noise::<900_000>), AT_ONCE),
    ] {
        let cases = [
            ("gzip", GZIP, 64.0),
            ("snappy", "compression = 'snappy'", 64.0),
            ("zstd", "compression = 'zstd'", 64.0),
            ("Parquet", "format = 'parquet'", 128.0),
        ]
        .map(|(name, keys, most)| (format!("{name}, {input}"), format!("{keys}\n{partition}"), most));
        let cases: Vec<_> = cases.into_iter().filter(|(name, ..)| bench.wants(name)).collect();
        if cases.is_empty() {
            continue;
        }
        let corpus = recipe.make()?;
        for (name, keys, most) in cases {
            let ship = |(_, form)| {
                let sink = Sink::start()?;
                let mut site = both_outputs(bench, &corpus, &keys, &sink)?;
                let cost =
                    site.ship(form, corpus.records, |table| Ok(table.rows()?.min(sink.documents())))?;
                expect_rows(site.table.rows()?.max(sink.documents()), corpus.records)?;
                Ok(cost)
            };
            let costs = FORMS.into_iter().map(ship).collect::<Result<Vec<_>>>()?;
            let peaks = costs.iter().map(Cost::peak).collect::<Result<Vec<_>>>()?;
            bench.table.row(&name, costs[1], &[Figure::each(peaks, " MiB", Target::AtMost(most))]);
        }
    }
    if bench.wants("outage") {
        let (cost, afterwards) = outage(bench)?;
        let peak = Figure::new(cost.peak()?, " MiB", Target::AtMost(64.0));
        let afterwards = Figure::new(afterwards, " MiB once it has caught up", Target::None);
        bench.table.row("gzip, through an outage of both", cost, &[peak, afterwards]);
    }
    Ok(())
}

fn both_outputs(bench: &Bench, corpus: &Corpus, warehouse: &str, sink: &Sink) -> Result<Site> {
    Site::new(bench, corpus, Settings { warehouse: Some(warehouse), ..Settings::bulk(&sink.url()) })
}

/// The index answers 503, and a file stands where the table should be.
fn outage(bench: &Bench) -> Result<(Cost, f64)> {
    let (corpus, sink) = (Recipe::new(bench.scaled(LINES)).make()?, Sink::start()?);
    let mut site = both_outputs(bench, &corpus, GZIP, &sink)?;
    sink.set_down(true);
    fs::remove_dir(site.table_path())?;
    fs::write(site.table_path(), "")?;
    let mut service = site.start_service()?;
    std::thread::sleep(OUTAGE);
    ensure!(sink.documents() == 0, "the index was not down");
    sink.set_down(false);
    fs::remove_file(site.table_path())?;
    fs::create_dir_all(site.table_path())?;
    let cost = service.run_until(|| {
        Ok(is_complete(site.table.rows()?, corpus.records)? && is_complete(sink.documents(), corpus.records)?)
    })?;
    std::thread::sleep(Duration::from_secs(3));
    Ok((cost, service.memory("VmRSS").unwrap_or(f64::NAN)))
}
