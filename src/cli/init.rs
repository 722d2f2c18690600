//! `logferry init`.

use anyhow::Result;

use super::arguments::Common;
use super::terminal::{complain, count, others, say_document, say_json};
use crate::config::DEFAULT_STATE_DIR;
use crate::reports::init::{self, Request};
use crate::source::patterns::absolute;

const EXAMPLES: &str = "\
Examples:
  logferry init /var/log/nginx/access.log > agent.toml
  logferry init app.log --timezone Asia/Shanghai --warehouse hdfs://prod/warehouse/logs.db/app

Exit status:
  0  a configuration was printed
  2  FILE cannot be read, is empty or is not text";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A log, compressed or not
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: String,
    /// The table's folder [default: a local one under `state_dir`]
    #[arg(long, value_name = "URL")]
    warehouse: Option<String>,
    /// [default: /var/lib/logferry for root, else ~/.local/state/logferry]
    #[arg(long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    state_dir: Option<String>,
    /// The log's zone [default: this machine's for times with no offset, else UTC]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// The log's encoding, where it is not UTF-8 and has no byte order mark
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
}

pub fn run(common: &Common, options: &Options) -> Result<u8> {
    let home = std::env::home_dir().filter(|_| !rustix::process::geteuid().is_root());
    let own = home.map(|home| format!("{}/.local/state/logferry", home.display()));
    let proposal = init::propose(&Request {
        file: &options.file,
        encoding: options.encoding.as_deref(),
        timezone: options.timezone.as_deref(),
        state_dir: &absolute(options.state_dir.as_deref().or(own.as_deref()).unwrap_or(DEFAULT_STATE_DIR))?,
        warehouse: options.warehouse.as_deref(),
    })?;
    if common.json {
        say_json(&proposal);
        return Ok(0);
    }
    say_document(&proposal.configuration);
    let (rows, rejected) = (count(proposal.rows, "row"), others(&[(proposal.rejected as u64, "rejected")]));
    complain(format!("read the beginning of {} as `{}`: {rows}{rejected}", options.file, proposal.format));
    proposal.notes.iter().for_each(|note| complain(format!("note: {note}")));
    Ok(0)
}
