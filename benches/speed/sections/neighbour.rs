//! What catching up costs the web server that shares the machine.

use std::fs::File;
use std::process::Command;

use anyhow::Result;
use rustix::fs::{Advice, fadvise};

use super::LINES;
use super::service::Writer;
use crate::Bench;
use crate::corpus::{Corpus, FIRST_DAY, Recipe};
use crate::far_end::{Folder, expect_rows, visible_files};
use crate::process::{Cost, output_of};
use crate::sink::Sink;
use crate::site::{Form, Settings, Site, into_files};
use crate::table::{Figure, Target};

type Check = fn(&mut Bench, &str, &Corpus) -> Result<()>;

pub fn run(bench: &mut Bench) -> Result<()> {
    let corpus = Recipe::new(bench.scaled(LINES)).make()?;
    bench.table.begin(&format!("Beside a web server ({})", corpus.describe()));
    let checks: [(&str, Check); 5] = [
        ("`max_read_rate = \"100MB\"`", read_rate),
        ("`threads = 1`, with gzip", threads),
        ("live lines, behind a backlog read at 20 MB/s", live_first),
        ("a backfill of a log that is not in the page cache", page_cache),
        ("a backfill of one day from 30 files", one_day),
    ];
    checks
        .into_iter()
        .try_for_each(|(name, check)| if bench.wants(name) { check(bench, name, &corpus) } else { Ok(()) })
}

fn read_rate(bench: &mut Bench, name: &str, corpus: &Corpus) -> Result<()> {
    let cost = into_files(
        bench,
        corpus,
        Settings { agent: "max_read_rate = '100MB'", ..Settings::FILES },
        Form::Once,
    )?;
    // The first quarter of a second's worth is read at once.
    let rate = Figure::new(corpus.megabytes() / (cost.wall + 0.25), " MB/s", Target::AtMost(100.0));
    bench.table.row(name, cost, &[rate]);
    Ok(())
}

fn threads(bench: &mut Bench, name: &str, corpus: &Corpus) -> Result<()> {
    let settings =
        Settings { agent: "threads = 1", warehouse: Some("compression = 'gzip'"), ..Settings::FILES };
    let cost = into_files(bench, corpus, settings, Form::Once)?;
    bench.table.row(name, cost, &[Figure::new(cost.cpu / cost.wall, " cores", Target::AtMost(1.0))]);
    Ok(())
}

fn live_first(bench: &mut Bench, name: &str, corpus: &Corpus) -> Result<()> {
    let sink = Sink::start()?;
    let site = Site::new(
        bench,
        corpus,
        Settings { agent: "max_read_rate = '20MB'", ..Settings::bulk(&sink.url()) },
    )?;
    let live = tempfile::Builder::new().prefix("live").tempfile_in(corpus.folder())?;
    let (mut service, mut writer) = (site.start_service()?, Writer::open(live.path())?);
    // For half as long as the backlog lasts.
    let cost = service.cost_during(|| writer.write(corpus.bytes / 40_000 + 1))?;
    let delay = writer.delay(&mut service, &sink)?;
    bench.table.row(name, cost, &[delay]);
    Ok(())
}

fn page_cache(bench: &mut Bench, name: &str, corpus: &Corpus) -> Result<()> {
    fadvise(File::open(&corpus.files[0])?, 0, None, Advice::DontNeed)?;
    let mut site = Site::new(bench, corpus, Settings::FILES)?;
    let cost = site.run(&["--backfill", FIRST_DAY])?;
    let mut fincore = Command::new("fincore");
    fincore.args(["--bytes", "--noheadings", "--output", "RES"]);
    let sizes = output_of(fincore.args(&corpus.files).args(visible_files(&site.table_path())?))?;
    let cached = sizes.split_whitespace().map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    expect_rows(site.table.rows()?, corpus.records)?;
    let figure = Figure::new(cached / 1e6, " MB of the log and the table left in the cache", Target::None);
    bench.table.row(name, cost, &[figure]);
    Ok(())
}

/// Nothing in the files' names tells their days.
fn one_day(bench: &mut Bench, name: &str, usual: &Corpus) -> Result<()> {
    let month = Recipe { files: 30, hours: 30 * 24, ..Recipe::new(usual.records.next_multiple_of(30)) };
    let (corpus, mut hits) = (month.make()?, month.hits());
    let rows = (0..month.records).filter(|_| hits.next_hit().time.strftime("%d").to_string() == "01").count();
    let whole = into_files(bench, &corpus, Settings::FILES, Form::Once)?;
    let mut later = Vec::new();
    let first = bench.median(|| {
        let mut site = Site::new(bench, &corpus, Settings::FILES)?;
        let first = site.ship(Form::Backfill, rows as u64, Folder::rows)?;
        later.push(site.ship(Form::Backfill, rows as u64, Folder::rows)?);
        Ok(first)
    })?;
    for (state, cost) in [("no state", first), ("with state", Cost::median(&later))] {
        let share = Figure::new(100.0 * cost.cpu / whole.cpu, "% of the CPU for all 30 days", Target::None);
        bench.table.row(&format!("{name}, {state}"), cost, &[share]);
    }
    Ok(())
}
