//! `logferry wait`.

use std::ops::RangeInclusive;
use std::time::Instant;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::arguments::Common;
use super::terminal::{count, say, say_json};
use crate::complete::verdict::{Late, Records, Standing, Verdict};
use crate::config::agent::LogLevel;
use crate::config::problem::{Problems, suggestion};
use crate::config::units::Interval;
use crate::error::is_refusal;
use crate::forms::days::{Days, spell};
use crate::refuse;
use crate::retry::Backoff;

const HELP: &str = "\
Examples:
  logferry wait yesterday --timeout 2h && spark-sql -f daily.sql
  logferry wait 2026-03-14 --pipeline access --json
  logferry wait yesterday --compactable --timeout 3h && spark-sql -f compact.sql

Exit status:
  0  every host in `complete.hosts` has delivered and registered all of DATE
  1  a host is missing, or the warehouse cannot be read
  2  bad usage or configuration";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Options {
    /// 2026-03-14, 20260314, 2026/03/14, today, yesterday, or FIRST..LAST, in the pipeline's zone
    #[arg(value_name = "DATE")]
    days: Days,
    /// Keep asking for this long
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    timeout: Interval,
    /// Also wait until any late rows may be compacted
    #[arg(long)]
    compactable: bool,
}

#[derive(Serialize)]
struct Report {
    name: String,
    days: String,
    #[serde(flatten)]
    verdict: Verdict,
    late_rows: u64,
    late: Vec<Late>,
}

pub fn run(common: &Common, options: &Options) -> Result<u8> {
    let (deadline, now) = (Instant::now() + options.timeout.0, Timestamp::now());
    let is_ready =
        |verdict: &Verdict| if options.compactable { verdict.compactable } else { verdict.complete };
    let mut reports = Vec::new();
    for records in open(common)? {
        let days = options.days.in_zone(&records.zone, now)?;
        reports.push(wait(&records, &days, deadline, is_ready)?);
    }
    let exit_status = u8::from(!reports.iter().all(|report| is_ready(&report.verdict)));
    if common.json {
        let complete = reports.iter().all(|report| report.verdict.complete);
        say_json(
            &serde_json::json!({ "exit_status": exit_status, "complete": complete, "pipelines": reports }),
        );
    } else {
        reports.iter().for_each(print);
    }
    Ok(exit_status)
}

/// The chosen pipelines that have `[pipeline.complete]`.
fn open(common: &Common) -> Result<Vec<Records>> {
    let config = common.read_config(LogLevel::Warn)?;
    let (mut checked, mut opened) = (config.clone(), Vec::new());
    for pipeline in &config.pipelines {
        if common.pipeline.is_empty() || common.pipeline.contains(&pipeline.settings.name) {
            let mut problems = Problems::default();
            opened.extend(Records::open(&config, pipeline, &mut problems));
            checked.add_faults(Some(pipeline.index), problems);
        }
    }
    checked.verdict()?;
    let is_opened = |name: &String| opened.iter().any(|records| records.pipeline == *name);
    if let Some(given) = common.pipeline.iter().find(|given| !is_opened(given)) {
        let names = config.pipelines.iter().map(|pipeline| pipeline.settings.name.as_str());
        let hint = suggestion(given, names.filter(|name| name != given));
        refuse!("no pipeline named `{given}` has a warehouse and `[pipeline.complete]`{hint}");
    }
    if opened.is_empty() {
        refuse!("there is nothing to wait for; add `[pipeline.complete]` to a pipeline with a warehouse");
    }
    Ok(opened)
}

/// An outage is waited out like a missing host.
fn wait(
    records: &Records,
    days: &RangeInclusive<Date>,
    deadline: Instant,
    is_ready: impl Fn(&Verdict) -> bool,
) -> Result<Report> {
    let mut backoff = Backoff::default();
    loop {
        let is_last = Instant::now() >= deadline;
        let ask = || -> Result<Option<Report>> {
            let verdict = records.verdict(days)?;
            if !is_last && !is_ready(&verdict) {
                return Ok(None);
            }
            let late = records.late(days)?;
            let late_rows = late.iter().fold(0, |sum: u64, late| sum.saturating_add(late.rows));
            Ok(Some(Report { name: records.pipeline.clone(), days: spell(days), verdict, late_rows, late }))
        };
        match ask() {
            Ok(Some(report)) => return Ok(report),
            Ok(None) => {}
            Err(error) if is_last || is_refusal(&error) => return Err(error),
            Err(error) => {
                tracing::warn!(error = format!("{error:#}"), "cannot read the records; asking again")
            }
        }
        let left = deadline.saturating_duration_since(Instant::now());
        std::thread::sleep(backoff.next_delay().min(left));
    }
}

fn print(Report { name, days, verdict, late, .. }: &Report) {
    if verdict.complete {
        say(format!("{name}: {days} is complete on {}", count(verdict.hosts.len() as u64, "host")));
    } else {
        say(format!("{name}: {days} is not complete"));
    }
    for Standing { host, pipeline, missing_from, through } in &verdict.hosts {
        let Some(from) = missing_from else { continue };
        let of = if pipeline == name { String::new() } else { format!(" (pipeline {pipeline})") };
        say(match through {
            None => format!("  missing    {host}{of} has never reported"),
            Some(through) if through <= from => {
                format!("  missing    {host}{of} has delivered through {through}")
            }
            Some(_) => format!("  missing    {host}{of} has a gap from {from}; run --backfill {days} there"),
        });
    }
    for host in &verdict.replacing {
        say(format!("  replacing  {host} has not finished --overwrite; if it has died, run it again"));
    }
    for Late { host, partition, segments, rows } in late {
        say(format!(
            "  late       {host}: {} in {} in {partition}",
            count(*rows, "row"),
            count(*segments as u64, "file")
        ));
    }
    for host in &verdict.waiting {
        say(format!("  waiting    {host} has files that are too new to compact"));
    }
}
