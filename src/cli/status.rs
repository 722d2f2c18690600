//! `logferry status`.

use std::time::Duration;

use anyhow::Result;
use indicatif::{HumanBytes, HumanDuration};
use jiff::Timestamp;

use super::arguments::Common;
use super::table::Table;
use super::terminal::{Mark, count, say, say_json, say_marked};
use crate::config::agent::LogLevel;
use crate::reports::status::{Backlog, OutputStatus, PipelineStatus, Reach, Status};
use crate::source::patterns::Obstacle;

const EXAMPLES: &str = "\
Examples:
  logferry status
  logferry status --json | jq '.pipelines[].outputs[] | select(.error)'

Exit status:
  0  the report was made, whatever it shows
  2  bad configuration, or this user may not read `state_dir`";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {}

pub fn run(common: &Common, _: &Options) -> Result<u8> {
    let setup = common.set_up(common.overrides(), LogLevel::Warn)?;
    setup.require_readable_state()?;
    let status = Status::of(&setup)?;
    if common.json {
        say_json(&status);
    } else {
        say(format!(
            "logferry is {} on {}",
            if status.is_running { "running" } else { "stopped" },
            status.host
        ));
        status.pipelines.iter().for_each(print_pipeline);
    }
    Ok(0)
}

fn print_pipeline(PipelineStatus { name, has_cursors, outputs, streams, unreadable }: &PipelineStatus) {
    say("");
    let mut table = Table::new([name, "delivered", "behind", "last success", "target"]);
    for OutputStatus { name, target, backlog, last_success, .. } in outputs {
        let (delivered, behind) = match backlog {
            Backlog::Bytes(reach) => (HumanBytes(reach.delivered_bytes).to_string(), behind(reach)),
            Backlog::Partitions { unregistered: 0 } => (String::new(), "no".to_owned()),
            Backlog::Partitions { unregistered } => (String::new(), count(*unregistered as u64, "partition")),
        };
        let last_success = last_success.map_or("never".to_owned(), ago);
        table.add([(*name).to_owned(), delivered, behind, last_success, target.clone()]);
    }
    table.say();
    say("");
    let mut table = Table::new(["stream", "files", "output", "delivered", "behind"]);
    for stream in streams {
        for (output, reach) in &stream.outputs {
            let (files, delivered) =
                (stream.files.to_string(), HumanBytes(reach.delivered_bytes).to_string());
            table.add([stream.name.clone(), files, output.name().to_owned(), delivered, behind(reach)]);
        }
    }
    if streams.is_empty() {
        say_marked(Mark::Doubtful, "no file matches `paths`");
    } else {
        table.say();
    }
    for output in outputs {
        output.error.iter().for_each(|error| say_marked(Mark::Bad, format!("{}: {error}", output.name)));
    }
    for Obstacle { path, reason } in unreadable {
        say_marked(Mark::Bad, format!("{path}: {reason}"));
    }
    if !has_cursors {
        let advice = "`logferry verify` asks the outputs what they hold";
        say_marked(Mark::Doubtful, format!("neither the service nor --once has left cursors here; {advice}"));
    }
}

fn behind(reach: &Reach) -> String {
    match (HumanBytes(reach.behind_bytes), reach.behind_seconds) {
        (HumanBytes(0), _) => "no".to_owned(),
        (bytes, 0) => bytes.to_string(),
        (bytes, seconds) => format!("{bytes} for {}", HumanDuration(Duration::from_secs(seconds))),
    }
}

fn ago(time: Timestamp) -> String {
    format!("{} ago", HumanDuration(Timestamp::now().duration_since(time).try_into().unwrap_or_default()))
}
