//! `logferry check`.

use anyhow::Result;
use indicatif::HumanBytes;

use super::arguments::{Common, Fields};
use super::terminal::{Mark, count, say, say_json, say_marked};
use crate::config::agent::LogLevel;
use crate::reports::check::{self, FileCheck, PipelineCheck};
use crate::reports::connect::{self, Trial};

/// Files with nothing wrong, beyond this many in a pipeline, are only counted.
const LISTED: usize = 10;

const EXAMPLES: &str = "\
Examples:
  logferry check --config new.toml
  sudo logferry check --connect

Exit status:
  0  it is valid; a log that is absent or unreadable is only a warning
  1  an output failed --connect
  2  the configuration has faults";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Also try each output: reach, login, permission to write and the table's layout
    #[arg(long)]
    connect: bool,
    #[command(flatten)]
    fields: Fields,
}

pub fn run(common: &Common, options: &Options) -> Result<u8> {
    let setup = common.set_up(options.fields.added_to(common.overrides()), LogLevel::Warn)?;
    check::refuse_unrunnable(&setup)?;
    let (host, user) = (&setup.agent.host, whoami::username().unwrap_or_else(|_| "unknown".to_owned()));
    let pipelines: Vec<_> = setup.chosen.iter().map(|plan| PipelineCheck::of(plan, host)).collect();
    let warning = check::state_warning(&setup);
    if !common.json {
        let path = common.config.display();
        say_marked(Mark::Good, format!("{path} is valid for host {host}; files were tried as user {user}"));
        warning.iter().for_each(|warning| say_marked(Mark::Doubtful, warning));
        pipelines.iter().for_each(print_pipeline);
    }
    let trials = if options.connect { connect::try_all(&setup.chosen) } else { Vec::new() };
    let exit_status = u8::from(trials.iter().any(|trial| !trial.ok));
    if common.json {
        say_json(&serde_json::json!({
            "exit_status": exit_status,
            "host": host,
            "user": user,
            "warnings": Vec::from_iter(warning),
            "pipelines": pipelines,
            "outputs": trials,
        }));
    } else {
        for Trial { pipeline, output, target, ok, detail } in &trials {
            let mark = if *ok { Mark::Good } else { Mark::Bad };
            say_marked(mark, format!("{pipeline}: {output} {target}: {detail}"));
        }
    }
    Ok(exit_status)
}

fn print_pipeline(PipelineCheck { name, paths, files, warnings }: &PipelineCheck) {
    let is_fine = |file: &&FileCheck| file.unreadable.is_none() && file.undeletable.is_none();
    let fine: Vec<_> = files.iter().filter(is_fine).collect();
    if paths.is_empty() {
        say_marked(Mark::Good, format!("{name}: has no `paths`, so it runs only with --backfill DATE FILE"));
    } else if !fine.is_empty() {
        say_marked(Mark::Good, format!("{name}: can read {}", count(fine.len() as u64, "file")));
    }
    for FileCheck { path, bytes, .. } in fine.iter().take(LISTED) {
        say(format!("         {path} ({})", HumanBytes(*bytes)));
    }
    if fine.len() > LISTED {
        say(format!("         and {} more, which --json lists", fine.len() - LISTED));
    }
    for FileCheck { path, unreadable, undeletable, .. } in files {
        for (verb, reason) in [("ship", unreadable), ("prune", undeletable)] {
            if let Some(reason) = reason {
                say_marked(Mark::Doubtful, format!("{name}: cannot {verb} {path}: {reason}"));
            }
        }
    }
    warnings.iter().for_each(|warning| say_marked(Mark::Doubtful, format!("{name}: {warning}")));
}
