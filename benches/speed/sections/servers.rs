//! Wall time on real servers: a crawler's log into Hive, and documents into one search node.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::LINES;
use super::formats::CRAWLER;
use crate::corpus::{Corpus, Recipe, scratch};
use crate::far_end::{HdfsFolder, expect_rows};
use crate::process::{self, Cost};
use crate::sink::Sink;
use crate::site::{Form, Settings, Site};
use crate::stack::{Stack, search};
use crate::table::{Figure, Target};
use crate::{Bench, dialect, peers};

/// As logferry's default.
const SENDERS: usize = 4;

pub fn crawler(bench: &mut Bench) -> Result<()> {
    let corpus = Recipe { dialect: dialect::crawler, ..Recipe::new(bench.scaled(22_400)) }.make()?;
    let stack = Stack::start(&["hdfs", "hive"])?;
    bench.table.begin(&format!("A crawler's log into HDFS and Hive ({})", corpus.describe()));
    let mut last_table = String::new();
    // The servers' code is compiled in the first runs.
    bench.median(|| backfill(bench, &stack, &corpus).map(|(cost, _)| cost))?;
    let ours = bench.median(|| {
        let cost;
        (cost, last_table) = backfill(bench, &stack, &corpus)?;
        Ok(cost)
    })?;
    let partitions = stack.run(&["sql", &format!("SHOW PARTITIONS {last_table}")])?;
    ensure!(partitions == "dt=20260301", "the metastore lists {partitions:?}");
    let columns = "(url string, html string) PARTITIONED BY (dt string) STORED AS TEXTFILE";
    stack.run(&["sql", &format!("CREATE TABLE by_hand {columns}")])?;
    let mut figures = Vec::new();
    for (name, table, target) in [
        ("sed and `hadoop fs` alone", None, Target::None),
        ("sed, `hadoop fs` and `ALTER TABLE`", Some("by_hand"), Target::AtLeast(8.0)),
    ] {
        let theirs = bench.median(|| by_hand(&stack, &corpus, table))?;
        bench.table.row(name, theirs, &[]);
        figures.push(Figure::new(theirs.wall / ours.wall, format!("x less wall time than {name}"), target));
    }
    bench.table.row("logferry --backfill", ours, &figures);
    Ok(())
}

/// Returns the new table's name too.
fn backfill(bench: &Bench, stack: &Stack, corpus: &Corpus) -> Result<(Cost, String)> {
    let (mut folder, table) =
        (HdfsFolder::create(&stack.url("HDFS")?)?, format!("crawl.pages{}", fastrand::u32(..)));
    let pipeline =
        &format!("{CRAWLER}\nhive = {{ metastore = '{}', table = '{table}' }}", stack.url("METASTORE")?);
    let warehouse = Some("compression = 'none'\npartition = 'dt={time:%Y%m%d}'");
    let warehouse_url = Some(folder.url.as_str());
    let settings = Settings { pipeline, warehouse, warehouse_url, names_files: true, ..Settings::FILES };
    let cost = Site::new(bench, corpus, settings)?.ship(Form::Backfill, corpus.records, |_| folder.rows())?;
    Ok((cost, table))
}

fn by_hand(stack: &Stack, corpus: &Corpus, table: Option<&str>) -> Result<Cost> {
    let (mut folder, work) = (HdfsFolder::create(&stack.url("HDFS")?)?, scratch()?);
    stack.run(&["stop", "sql"])?;
    let mut script = Command::new(Path::new(peers::FOLDER).join("by-hand"));
    script.current_dir(&work).arg(&stack.name).arg(&corpus.files[0]).arg(&folder.url).args(table);
    let wall = process::run(&mut script)?.wall;
    expect_rows(folder.rows()?, corpus.records)?;
    Ok(Cost { wall, ..Cost::default() })
}

pub fn node(bench: &mut Bench) -> Result<()> {
    let (corpus, stack) = (Recipe::new(bench.scaled(LINES / 2)).make()?, Stack::start(&["search"])?);
    let requests = with_hashed_ids(bench, &corpus)?;
    let url = &stack.url("SEARCH")?;
    bench.table.begin(&format!("Into one search node ({})", corpus.describe()));
    let (mut theirs, mut ours, mut sizes) = (Vec::new(), Vec::new(), [0.0; 2]);
    // In turns. The node's code is compiled in the first, which does not count.
    for _ in 0..=bench.options.runs.get().min(3) {
        theirs.push(send_all(url, &requests)?);
        sizes[0] = count_and_delete(url, "usual", corpus.records)?;
        ours.push(Site::new(bench, &corpus, Settings::bulk(url))?.run(&["--once"])?);
        sizes[1] = count_and_delete(url, "access-2026.03.01", corpus.records)?;
    }
    let (theirs, ours) = (Cost::median(&theirs[1..]), Cost::median(&ours[1..]));
    let rate = |cost: Cost| Figure::new(corpus.records as f64 / cost.wall, " documents/s", Target::None);
    let size = |size| Figure::new(size, " MB on disk", Target::None);
    bench.table.row("hashed ids and dynamic mapping", theirs, &[rate(theirs), size(sizes[0])]);
    let gain = Figure::new(theirs.wall / ours.wall, "x as many", Target::AtLeast(2.0));
    bench.table.row("logferry --once", ours, &[rate(ours), gain, size(sizes[1])]);
    Ok(())
}

/// logferry's own requests, with the ids that other shippers give. Made beforehand, they cost next to
/// nothing to send.
fn with_hashed_ids(bench: &Bench, corpus: &Corpus) -> Result<Vec<Vec<u8>>> {
    let (sink, mut ids) = (Sink::start()?, fastrand::Rng::with_seed(2));
    sink.keep_bodies();
    Site::new(bench, corpus, Settings::bulk(&sink.url()))?.run(&["--once"])?;
    let rewrite = |body: Vec<u8>| {
        let mut request = Vec::new();
        for document in body.split_inclusive(|byte| *byte == b'\n').skip(1).step_by(2) {
            writeln!(request, r#"{{"create":{{"_id":"{:032x}"}}}}"#, ids.u128(..))?;
            request.extend_from_slice(document);
        }
        Ok(request)
    };
    sink.take_bodies().into_iter().map(rewrite).collect()
}

fn send_all(url: &str, requests: &[Vec<u8>]) -> Result<Cost> {
    let (started, waiting) = (Instant::now(), Mutex::new(requests.iter()));
    let send = || {
        let mut requests = std::iter::from_fn(|| waiting.lock().next());
        requests.try_for_each(|body| search(url, "POST /usual/_bulk?filter_path=errors", body).map(drop))
    };
    std::thread::scope(|scope| {
        let senders = [(); SENDERS].map(|()| scope.spawn(send));
        senders.into_iter().try_for_each(|sender| sender.join().expect("a sender does not panic"))
    })?;
    Ok(Cost { wall: started.elapsed().as_secs_f64(), ..Cost::default() })
}

/// Returns the megabytes that the index took, once merged.
fn count_and_delete(url: &str, index: &str, expected: u64) -> Result<f64> {
    search(url, &format!("POST /{index}/_forcemerge?max_num_segments=1"), b"")?;
    search(url, &format!("POST /{index}/_refresh"), b"")?;
    let reply = search(url, &format!("GET /{index}/_stats/docs,store"), b"")?;
    let figure = |path| reply["_all"]["primaries"].pointer(path).and_then(|value| value.as_u64());
    expect_rows(figure("/docs/count").context("the node gave no count")?, expected)?;
    search(url, &format!("DELETE /{index}"), b"")?;
    Ok(figure("/store/size_in_bytes").context("the node gave no size")? as f64 / 1e6)
}
