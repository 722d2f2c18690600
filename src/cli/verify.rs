//! `logferry verify`.

use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::Result;

use super::arguments::{Common, DEFAULT_CONFIG, Fields};
use super::progress::Progress;
use super::terminal::{Mark, count, others, say, say_json, say_marked};
use crate::config::agent::LogLevel;
use crate::forms::days::Days;
use crate::forms::setup::{Overrides, Setup};
use crate::refuse;
use crate::reports::verify::{self, Gauge, PipelineAudit, Problem, Request};
use crate::transform::Context;

/// Problems of one pipeline beyond this many are only counted.
const LISTED: usize = 30;

const EXAMPLES: &str = "\
Examples:
  logferry verify yesterday
  logferry verify --pipeline access
  logferry verify 20260314 --set site=a.example crawl.log

Exit status:
  0  each line is in each output once, or waits for the running service
  1  something is missing, damaged, doubled, unregistered or unreadable; or DATE has no rows
  2  bad usage or configuration, or this user may not read `state_dir`";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A day or FIRST..LAST, as for --backfill [default: all that the local logs hold]
    date: Option<Days>,
    /// In place of `paths`, as for --backfill
    #[arg(value_name = "FILE", value_hint = clap::ValueHint::AnyPath)]
    files: Vec<String>,
    /// The server that the logs were shipped as
    #[arg(long, requires = "date", value_name = "NAME")]
    host: Option<String>,
    #[command(flatten)]
    fields: Fields,
}

pub fn run(common: &Common, options: &Options) -> Result<u8> {
    if options.date.is_none() && !options.fields.set.is_empty() {
        refuse!("--set is about a backfill, so give its DATE too");
    }
    let context = Context { has_backfill_date: !options.files.is_empty(), ..Context::default() };
    let overrides = Overrides { host: options.host.as_deref(), context, ..common.overrides() };
    let setup = common.set_up(options.fields.added_to(overrides), LogLevel::Warn)?;
    setup.require_readable_state()?;
    let mut program = vec!["logferry".to_owned()];
    if common.config != Path::new(DEFAULT_CONFIG) {
        program.extend(["--config".to_owned(), common.config.display().to_string()]);
    }
    let request =
        Request { days: options.date, files: &options.files, host: overrides.host, program: &program };
    let audits = with_progress(&setup, &request)?;
    let is_sound = audits.iter().all(|audit| audit.problems.is_empty());
    let is_empty = is_sound && options.date.is_some() && audits.iter().all(|audit| audit.tally.rows == 0);
    let exit_status = u8::from(is_empty || !is_sound);
    if common.json {
        say_json(&serde_json::json!({ "exit_status": exit_status, "pipelines": audits }));
        return Ok(exit_status);
    }
    audits.iter().for_each(print_audit);
    if is_empty {
        say_marked(Mark::Bad, "the local logs have no rows of DATE, so there is nothing to check against");
    } else if is_sound {
        say_marked(Mark::Good, "nothing is missing, damaged or doubled");
    } else if audits.iter().any(|audit| !audit.repair.is_empty()) {
        say("To repair it, run:");
        audits.iter().flat_map(|audit| &audit.repair).for_each(|command| say(format!("  {command}")));
    }
    Ok(exit_status)
}

fn with_progress(setup: &Setup, request: &Request) -> Result<Vec<PipelineAudit>> {
    let (gauge, (working, ended)) = (&Gauge::default(), channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let progress = Progress::new("verifying");
            progress.show(gauge.headway());
            while ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                progress.show(gauge.headway());
            }
        });
        let _working = working;
        verify::run(setup, request, gauge)
    })
}

fn print_audit(
    PipelineAudit { name, days, files, tally, warehouse, elasticsearch, problems, .. }: &PipelineAudit,
) {
    let rest = others(&[
        (tally.rejected, "rejected"),
        (tally.filtered, "filtered"),
        (tally.left_alone, if days.is_some() { "of other days or before `since`" } else { "before `since`" }),
    ]);
    let (lines, files, rows) =
        (count(tally.lines, "line"), count(*files as u64, "file"), count(tally.rows, "row"));
    say(format!("{name}: read {lines} from {files}: {rows}{rest}"));
    if let Some(found) = warehouse {
        let rest = others(&[
            (found.compacted, "compacted"),
            (found.rejects, "rejected"),
            (found.waiting, "waiting"),
            (found.missing, "missing"),
        ]);
        say(format!("  warehouse      {}: {}{rest}", count(found.files, "file"), count(found.rows, "row")));
    }
    if let Some(found) = elasticsearch {
        let rest = others(&[
            (found.refused, "refused"),
            (found.expired, "past `retention`"),
            (found.waiting, "waiting"),
            (found.missing, "missing"),
        ]);
        say(format!("  elasticsearch  {}{rest}", count(found.documents, "document")));
    }
    for Problem { place, message, .. } in problems.iter().take(LISTED) {
        say_marked(Mark::Bad, format!("{place} {message}"));
    }
    if problems.len() > LISTED {
        say(format!("         and {} more, which --json lists", problems.len() - LISTED));
    }
}
