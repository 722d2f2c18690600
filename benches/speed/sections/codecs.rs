//! What compression adds beyond the codec's own cost, and what a second core gives.

use std::fs;
use std::io::{self, Write};
use std::process::Command;

use anyhow::Result;

use super::LINES;
use crate::Bench;
use crate::corpus::{Corpus, Recipe};
use crate::far_end::{Folder, expect_rows, visible_files};
use crate::process::{self, Cost, cost_here};
use crate::site::{Form, Settings, Site};
use crate::table::{Figure, Target};

/// The library alone, at logferry's level, on rows that are in memory.
type Codec = fn(&[u8]) -> Result<()>;

const CASES: [(&str, &str, Option<Codec>); 4] = [
    ("gzip", "compression = 'gzip'", Some(gzip)),
    ("snappy", "compression = 'snappy'", Some(snappy)),
    ("zstd", "compression = 'zstd'", Some(zstd)),
    ("Parquet", "format = 'parquet'", None),
];

fn gzip(rows: &[u8]) -> Result<()> {
    let mut encoder = flate2::write::GzEncoder::new(io::sink(), flate2::Compression::new(2));
    encoder.write_all(rows)?;
    Ok(encoder.try_finish()?)
}

fn snappy(rows: &[u8]) -> Result<()> {
    const BLOCK: usize = 128 << 10;
    let (mut encoder, mut out) = (snap::raw::Encoder::new(), vec![0; snap::raw::max_compress_len(BLOCK)]);
    Ok(rows.chunks(BLOCK).try_for_each(|block| encoder.compress(block, &mut out).map(drop))?)
}

fn zstd(rows: &[u8]) -> Result<()> {
    Ok(zstd::stream::copy_encode(rows, io::sink(), 1)?)
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let corpus = Recipe::new(bench.scaled(2 * LINES)).make()?;
    bench.table.begin(&format!("Codecs and cores ({})", corpus.describe()));
    let mut site = Site::new(bench, &corpus, Settings::FILES)?;
    site.ship(Form::Once, corpus.records, Folder::rows)?;
    let rows =
        visible_files(&site.table_path())?.iter().map(fs::read).collect::<io::Result<Vec<_>>>()?.concat();
    let (plain, size) = on_cores(bench, &corpus, "compression = 'none'", "0")?;
    bench.table.row("plain, one core", plain, &[size]);
    for (name, keys, codec) in CASES {
        if !bench.wants(name) {
            continue;
        }
        let (one, size) = on_cores(bench, &corpus, keys, "0")?;
        let mut figures = vec![size];
        if let Some(codec) = codec {
            let own = bench.median(|| cost_here(|| codec(&rows)))?.cpu;
            figures.push(Figure::new(
                (one.cpu - plain.cpu) / own,
                "x the codec's own cost",
                Target::AtMost(1.2),
            ));
        }
        bench.table.row(&format!("{name}, one core"), one, &figures);
        let (two, _) = on_cores(bench, &corpus, keys, "0,1")?;
        let gain = Figure::new(one.wall / two.wall, "x the speed of one core", Target::AtLeast(1.8));
        bench.table.row(&format!("{name}, two cores"), two, &[gain]);
    }
    Ok(())
}

/// The cost of `--once` into daily partitions, and the size of its files.
fn on_cores(bench: &Bench, corpus: &Corpus, keys: &str, cores: &str) -> Result<(Cost, Figure)> {
    let (keys, mut megabytes) = (format!("{keys}\npartition = 'dt={{time:%Y%m%d}}'"), 0.0);
    let cost = bench.median(|| {
        let mut site = Site::new(bench, corpus, Settings { warehouse: Some(&keys), ..Settings::FILES })?;
        let once = site.command(&["--once"]);
        let cost = process::run(
            Command::new("taskset").args(["-c", cores]).arg(once.get_program()).args(once.get_args()),
        )?;
        expect_rows(site.table.rows()?, corpus.records)?;
        megabytes = site.table.megabytes();
        Ok(cost)
    })?;
    Ok((cost, Figure::new(megabytes, " MB", Target::None)))
}
