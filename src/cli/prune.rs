//! `logferry prune`.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use indicatif::HumanBytes;

use super::arguments::Common;
use super::terminal::{count, say, say_json};
use crate::config::agent::LogLevel;
use crate::pipeline::run::Form;
use crate::pipeline::shipper::Shipper;
use crate::prune::{Action, Decision, Round};
use crate::source::patterns::Obstacle;

const EXAMPLES: &str = "\
Examples:
  logferry prune --dry-run
  logferry prune --pipeline access --json

Exit status:
  0  each file was deleted, or kept for the reason given
  2  bad configuration, or this user may not read `state_dir`";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Delete nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(common: &Common, options: &Options) -> Result<u8> {
    let setup = common.set_up(common.overrides(), LogLevel::Warn)?;
    setup.require_readable_state()?;
    let shippers = setup.resume(&Form::Report)?;
    let action = if options.dry_run { Action::Pretend } else { Action::Delete };
    let mut decisions = Round::new(&shippers, &setup.plans, SystemTime::now()).decide_all(action);
    add_unreadable(&shippers, &mut decisions);
    if common.json {
        say_json(&serde_json::json!({ "dry_run": options.dry_run, "files": decisions }));
        return Ok(0);
    }
    let verb = if options.dry_run { "would delete" } else { "deleted" };
    decisions.iter().for_each(|decision| say(describe(decision, verb)));
    let gone: Vec<_> = decisions.iter().filter(|decision| decision.stays_because.is_none()).collect();
    let bytes = HumanBytes(gone.iter().map(|decision| decision.bytes).sum());
    say(format!(
        "{verb} {} ({bytes}), kept {}",
        count(gone.len() as u64, "file"),
        decisions.len() - gone.len()
    ));
    Ok(0)
}

/// A file that cannot be shipped is no log, so the round has no word on it.
fn add_unreadable(shippers: &[Arc<Shipper>], decisions: &mut Vec<Decision>) {
    for shipper in shippers {
        for Obstacle { path, reason } in shipper.obstacles() {
            if let Err(at) = decisions.binary_search_by(|decision| decision.path.cmp(&path)) {
                let (pipeline, stays_because) = (shipper.run.plan.name.clone(), Some(reason));
                let bytes = std::fs::metadata(&path).map_or(0, |file| file.len());
                decisions.insert(
                    at,
                    Decision { pipeline, path, bytes, stays_because, is_overdue: false, was_named: false },
                );
            }
        }
    }
}

pub fn describe(decision: &Decision, verb: &str) -> String {
    match &decision.stays_because {
        Some(reason) => format!("kept {}: {reason}", decision.path),
        None => format!("{verb} {}", decision.path),
    }
}
