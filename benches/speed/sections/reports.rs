//! The reports, and the runs that find their work done, over a month of delivered logs.

use anyhow::Result;

use super::LINES;
use crate::Bench;
use crate::corpus::Recipe;
use crate::far_end::{Folder, expect_rows};
use crate::site::{Form, Settings, Site};

const COMMANDS: [&str; 5] =
    ["status", "verify", "verify 2026-03-14", "prune --dry-run", "--backfill 2026-03-01..2026-03-30"];

pub fn run(bench: &mut Bench) -> Result<()> {
    let corpus = Recipe { files: 30, hours: 30 * 24, ..Recipe::new(bench.scaled(LINES)) }.make()?;
    bench.table.begin(&format!("Reports on 30 delivered files in 720 partitions ({})", corpus.describe()));
    let pipeline = "parse = 'combined'\nprune.after = '7d'";
    let mut site = Site::new(bench, &corpus, Settings { pipeline, ..Settings::FILES })?;
    let first = site.ship(Form::Once, corpus.records, Folder::rows)?;
    bench.table.row("the `--once` that delivered them", first, &[]);
    for command in COMMANDS {
        if bench.wants(command) {
            let cost = bench.median(|| site.run(&command.split(' ').collect::<Vec<_>>()))?;
            bench.table.row(&format!("`{command}`"), cost, &[]);
        }
    }
    expect_rows(site.table.rows()?, corpus.records)
}
