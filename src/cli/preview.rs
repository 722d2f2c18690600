//! `logferry preview`.

use anyhow::Result;
use console::{measure_text_width, truncate_str};
use serde_json::Value;

use super::arguments::{Common, Fields};
use super::table::{Table, screen_width};
use super::terminal::{Mark, count, others, printable, say, say_json, say_marked};
use crate::config::agent::LogLevel;
use crate::forms::days::Days;
use crate::forms::setup::Overrides;
use crate::reports::preview::{self, Preview, PreviewReject, Wanted};
use crate::source::patterns::Obstacle;
use crate::transform::Context;

/// `--json` has the values whole.
const WIDEST_CELL: usize = 48;

const EXAMPLES: &str = "\
Examples:
  logferry preview /var/log/nginx/access.log
  logferry preview --rejects access.log.2.gz
  logferry preview --pipeline crawler --set site=a.example crawl.log

Exit status:
  0  the records were shown
  1  most of them were rejected, or the file cannot be shipped
  2  bad usage or configuration";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A log, compressed or not
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: String,
    /// How many rows and rejects to show
    #[arg(long, short = 'n', default_value = "10", value_name = "COUNT")]
    rows: std::num::NonZeroUsize,
    /// Show only rejected lines, however far into the file they lie
    #[arg(long)]
    rejects: bool,
    /// The DATE of --backfill, for rows with no time of their own
    #[arg(long, default_value = "today")]
    date: Days,
    #[command(flatten)]
    fields: Fields,
}

pub fn run(common: &Common, options: &Options) -> Result<u8> {
    let context = Context { has_backfill_date: true, ..Context::default() };
    let overrides = options.fields.added_to(Overrides { context, ..common.overrides() });
    let setup = common.set_up(overrides, LogLevel::Warn)?;
    let wanted = Wanted { records: options.rows.get(), only_rejects: options.rejects };
    let previews = preview::of_file(&setup, &options.file, options.date, wanted)?;
    let is_bad = |preview: &Preview| preview.is_mostly_rejected() || !preview.unreadable.is_empty();
    let exit_status = u8::from(previews.iter().any(is_bad));
    if common.json {
        say_json(&serde_json::json!({ "exit_status": exit_status, "pipelines": previews }));
    } else {
        previews.iter().for_each(print_preview);
    }
    Ok(exit_status)
}

fn print_preview(preview: &Preview) {
    if !preview.rows.is_empty() {
        tabulate(preview).say();
        say("");
    }
    preview.rejects.iter().for_each(print_reject);
    for row in &preview.rows {
        if let Some(reason) = &row.refused {
            say_marked(Mark::Doubtful, format!("line {} cannot be a document: {reason}", row.line));
        }
    }
    for Obstacle { path, reason } in &preview.unreadable {
        say_marked(Mark::Bad, format!("{path}: {reason}"));
    }
    let rest = others(&[
        (preview.rejects.len() as u64, "rejected"),
        (preview.filtered, "filtered"),
        (preview.values_nulled, "values made null"),
    ]);
    say(format!("{}: {}{rest}", preview.pipeline, count(preview.rows_read, "row")));
}

fn tabulate(Preview { columns, rows, .. }: &Preview) -> Table {
    let places = [rows[0].partition.as_ref().map(|_| "partition"), rows[0].index.as_ref().map(|_| "index")];
    let fields = columns.iter().map(String::as_str);
    let mut table =
        Table::new(["#"].into_iter().chain(fields).chain(places.into_iter().flatten()).chain(["_id"]));
    for row in rows {
        let fields = columns.iter().map(|name| match &row.fields[name] {
            Value::Null => "NULL".to_owned(),
            Value::String(text) => truncate_str(&on_one_line(text), WIDEST_CELL, "…").into_owned(),
            other => other.to_string(),
        });
        let places = row.partition.iter().chain(&row.index).chain([&row.id]).cloned();
        table.add([row.line.to_string()].into_iter().chain(fields).chain(places));
    }
    table
}

fn on_one_line(text: &str) -> String {
    printable(&text.replace('\n', r"\n").replace('\t', r"\t"))
}

fn print_reject(PreviewReject { line, reason, text, stopped_at, .. }: &PreviewReject) {
    say_marked(Mark::Bad, format!("line {line} is rejected: {reason}"));
    let room = screen_width().unwrap_or(120).max(20) - 2;
    let (before, after) = text.split_at(stopped_at.unwrap_or(0));
    let mut before = on_one_line(before);
    if let Some((cut, _)) = before.char_indices().nth_back(room / 2).filter(|(cut, _)| *cut > 0) {
        before.replace_range(..cut, "…");
    }
    if !text.is_empty() {
        say(format!("  {}", truncate_str(&format!("{before}{}", on_one_line(after)), room, "…")));
    }
    if stopped_at.is_some() {
        say(format!("  {}^ parsing stopped here", " ".repeat(measure_text_width(&before))));
    }
}
