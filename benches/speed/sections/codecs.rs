//! What compression adds beyond the codec's own cost, and what a second core gives.

use std::fs;
use std::io::{self, Write};

use anyhow::Result;

use super::LINES;
use crate::Bench;
use crate::corpus::{Corpus, Recipe};
use crate::far_end::{Folder, expect_rows, visible_files};
use crate::process::{Cost, Process, cost_here};
use crate::site::{EACH_FORM, FORMS, Form, PLAIN, Settings, Site, in_each_form};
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
    bench.table.begin(&format!("Codecs and cores ({}; {EACH_FORM})", corpus.describe()));
    let mut site = Site::new(bench, &corpus, Settings::FILES)?;
    site.ship(Form::Once, corpus.records, Folder::rows)?;
    let rows =
        visible_files(&site.table_path())?.iter().map(fs::read).collect::<io::Result<Vec<_>>>()?.concat();
    let ([plain @ [_, once, _]], size) = on_cores(bench, &corpus, PLAIN, ["0"])?;
    bench.table.row("plain, one core", once, &[size]);
    for (name, keys, codec) in CASES {
        if !bench.wants(name) {
            continue;
        }
        let ([one, two], size) = on_cores(bench, &corpus, keys, ["0", "0,1"])?;
        let mut figures = vec![size];
        if let Some(codec) = codec {
            let own = bench.median(|| cost_here(|| codec(&rows)))?.cpu;
            let added = one.iter().zip(plain).map(|(one, plain)| (one.cpu - plain.cpu) / own);
            figures.push(Figure::each(added, "x the codec's own cost", Target::AtMost(1.2)));
        }
        bench.table.row(&format!("{name}, one core"), one[1], &figures);
        // The service's last rows wait for the flush, on any number of cores.
        let gains = one.iter().zip(two).skip(1).map(|(one, two)| one.wall / two.wall);
        let gain = Figure::each(gains, "x the speed of one core, without the service", Target::AtLeast(1.8));
        let apart = Figure::new(gain_apart(bench, &corpus, keys)?, "x for two runs apart", Target::None);
        bench.table.row(&format!("{name}, two cores"), two[1], &[gain, apart]);
    }
    Ok(())
}

/// The costs on each choice of cores, and the size of the files from `--once` on the first.
fn on_cores<const N: usize>(
    bench: &Bench,
    corpus: &Corpus,
    keys: &str,
    cores: [&str; N],
) -> Result<([[Cost; FORMS.len()]; N], Figure)> {
    let mut megabytes = 0.0;
    let costs = in_each_form(bench, |runner, form| {
        let mut site = daily(bench, corpus, keys, cores[runner])?;
        let cost = site.ship(form, corpus.records, Folder::rows)?;
        if (runner, form) == (0, Form::Once) {
            megabytes = site.table.megabytes();
        }
        Ok(cost)
    })?;
    Ok((costs, Figure::new(megabytes, " MB", Target::None)))
}

/// What the second core is worth on this machine: the speed of two runs that share nothing, over that of one.
fn gain_apart(bench: &Bench, corpus: &Corpus, keys: &str) -> Result<f64> {
    let costs = bench.in_turns(2, |last_core| {
        let sites = (0..=last_core).map(|core| daily(bench, corpus, keys, &core.to_string()));
        let mut sites = sites.collect::<Result<Vec<_>>>()?;
        let runs = sites.iter().map(|site| Process::start(&mut site.command(&["--once"])));
        let runs = runs.collect::<Result<Vec<_>>>()?;
        let until_last = runs.into_iter().try_fold(Cost::default(), |_, run| run.finish())?;
        sites.iter_mut().try_for_each(|site| expect_rows(site.table.rows()?, corpus.records))?;
        Ok(until_last)
    })?;
    Ok(2.0 * costs[0].wall / costs[1].wall)
}

/// A site whose day is one partition, and so a few large files.
fn daily(bench: &Bench, corpus: &Corpus, keys: &str, cores: &str) -> Result<Site> {
    let keys = format!("{keys}\npartition = 'dt={{time:%Y%m%d}}'");
    Site::new(bench, corpus, Settings { warehouse: Some(&keys), cores: Some(cores), ..Settings::FILES })
}
