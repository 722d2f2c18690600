//! The service, `--once` and `--backfill`.

use std::time::Duration;

use anyhow::Result;
use indicatif::HumanBytes;

use super::arguments::{Common, Shipping};
use super::progress::Progress;
use super::terminal::{complain, count, others, say, say_json};
use crate::config::Config;
use crate::config::agent::LogLevel;
use crate::forms::setup::{Overrides, Setup};
use crate::forms::summary::{OutputSummary, PipelineSummary, Summary};
use crate::forms::voyage::Terms;
use crate::forms::{backfill, once, service};
use crate::metrics::textfile;
use crate::transform::Context;

const TIMEOUT: Duration = Duration::from_secs(5 * 60);

pub fn run(common: &Common, shipping: &Shipping) -> Result<u8> {
    if !shipping.once && shipping.backfill.is_none() {
        let setup = common.set_up(common.overrides(), LogLevel::Info)?;
        let metrics = setup.agent.metrics.clone();
        let reread = || Setup::new(Config::read(&common.config)?, common.overrides(), metrics.clone());
        return service::run(setup, reread).map(|()| 0);
    }
    let context = Context { set: &shipping.set, has_backfill_date: !shipping.files.is_empty() };
    let overrides = Overrides { host: shipping.host.as_deref(), context, ..common.overrides() };
    let setup = common.set_up(overrides, LogLevel::Warn)?;
    let timeout = shipping.timeout.map_or(TIMEOUT, |timeout| timeout.0);
    let progress = Progress::new("shipping");
    let terms = Terms { timeout, prune: shipping.prune, show: &|headway| progress.show(headway) };
    let outcome = match shipping.backfill {
        Some(days) => {
            let (files, overwrite, is_other_host) =
                (&shipping.files, shipping.overwrite, shipping.host.is_some());
            backfill::run(
                &setup,
                &backfill::Request { days, files, overwrite, is_other_host, timeout },
                &terms,
            )
        }
        None => once::run(&setup, &terms),
    };
    drop(progress);
    let exit_status = outcome.as_ref().map_or_else(super::exit_status_of, |summary| summary.exit_status);
    if let Some(path) = &setup.config.agent.metrics.textfile
        && let Err(error) = textfile::write(path, &setup.agent.metrics, exit_status)
    {
        complain(format!("warning: cannot write {} (`metrics.textfile`): {error}", path.display()));
    }
    let summary = outcome?;
    if common.json {
        say_json(&summary)
    } else {
        print_summary(&summary)
    }
    summary.problems.iter().for_each(|problem| complain(format!("error: {problem}")));
    Ok(exit_status)
}

fn print_summary(summary: &Summary) {
    summary.pipelines.iter().for_each(print_pipeline);
    summary.pruning.iter().for_each(|decision| say(super::prune::describe(decision, "deleted")));
    say(format!("{} in {:.2} s", if summary.exit_status == 0 { "done" } else { "failed" }, summary.seconds));
}

fn print_pipeline(pipeline: &PipelineSummary) {
    let PipelineSummary { name, days, files, bytes, lines, rows, .. } = pipeline;
    let outcomes = others(&[
        (pipeline.rejected, "rejected"),
        (pipeline.filtered, "filtered"),
        (pipeline.left_alone, if days.is_some() { "of other days" } else { "before `since`" }),
        (pipeline.values_nulled, "values made null"),
    ]);
    let (lines, files, rows) = (count(*lines, "line"), count(*files as u64, "file"), count(*rows, "row"));
    say(format!("{name}: read {lines} ({}) from {files}: {rows}{outcomes}", HumanBytes(*bytes)));
    if pipeline.files == 0 && days.is_none() {
        say(format!("  {:<13}  no file matches `paths`", "warning"));
    }
    for output in &pipeline.outputs {
        let OutputSummary { name, target, delivered, files_published, .. } = output;
        let files = if *files_published > 0 {
            format!(" in {}", count(*files_published, "file"))
        } else {
            String::new()
        };
        let rest = others(&[
            (output.already_there, "already there"),
            (output.refused, "refused"),
            (output.values_altered, "values altered to fit the table"),
        ]);
        say(format!("  {name:<13}  {target}: {} delivered{files}{rest}", count(*delivered, "row")));
    }
    if let Some(hive) = &pipeline.hive {
        say(format!("  {:<13}  {}: {} registered", "hive", hive.table, count(hive.registered, "partition")));
    }
    for place in &pipeline.rejects {
        say(format!("  {:<13}  {place}", "rejects"));
    }
    for path in &pipeline.unfinished_lines {
        say(format!("  {:<13}  the unfinished last line of {path}", "held back"));
    }
}
