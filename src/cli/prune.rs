//! `logferry prune`.

use std::time::SystemTime;

use anyhow::Result;
use indicatif::HumanBytes;

use super::arguments::Common;
use super::terminal::{count, say, say_json};
use crate::config::agent::LogLevel;
use crate::pipeline::run::Form;
use crate::prune::{Action, Decision, Round};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  logferry prune --dry-run\n  logferry prune --pipeline access --json")]
pub struct Options {
    /// Delete nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(common: &Common, options: &Options) -> Result<u8> {
    let setup = common.set_up(common.overrides(), LogLevel::Warn)?;
    let shippers = setup.resume(&Form::Report)?;
    let action = if options.dry_run { Action::Pretend } else { Action::Delete };
    let decisions = Round::new(&shippers, &setup.plans, SystemTime::now()).decide_all(action);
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

pub fn describe(decision: &Decision, verb: &str) -> String {
    match &decision.stays_because {
        Some(reason) => format!("kept {}: {reason}", decision.path),
        None => format!("{verb} {}", decision.path),
    }
}
