//! Arguments in, a report and an exit status out. Each command has a file.

mod arguments;
mod check;
mod completions;
mod ddl;
mod init;
mod logging;
mod man;
mod preview;
mod progress;
mod prune;
mod ship;
mod status;
mod table;
mod terminal;
mod verify;
mod wait;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use clap::{CommandFactory, Parser};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::arguments::{Arguments, Command, Common};
use crate::config::agent::LogLevel;
use crate::config::problem::suggestion;
use crate::config::{Config, Invalid};
use crate::error::is_refusal;
use crate::forms::setup::{Overrides, Setup};
use crate::refuse;

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // The soft limit exists for programs that use select(), which we do not.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    return_large_buffers();
    let outcome = run(&arguments).and_then(|status| match terminal::write_error() {
        Some(error) => Err(anyhow!("cannot write to standard output: {error}")),
        None => Ok(status),
    });
    ExitCode::from(outcome.unwrap_or_else(|error| {
        let status = exit_status_of(&error);
        terminal::report_failure(&error, status, arguments.common.json);
        status
    }))
}

/// Left alone, glibc raises both limits to suit the largest buffer that was ever freed, and each
/// thread then keeps megabytes that it no longer uses.
fn return_large_buffers() {
    #[cfg(target_env = "gnu")]
    for (limit, bytes) in [(libc::M_MMAP_THRESHOLD, 1 << 20), (libc::M_TRIM_THRESHOLD, 2 << 20)] {
        // SAFETY: it only sets a number, and no other thread has started.
        unsafe { libc::mallopt(limit, bytes) };
    }
}

fn exit_status_of(error: &anyhow::Error) -> u8 {
    if is_refusal(error) || error.is::<Invalid>() { 2 } else { 1 }
}

/// Returns the exit status.
fn run(Arguments { common, shipping, command }: &Arguments) -> Result<u8> {
    if let (Some(word), None) = (shipping.files.first(), shipping.backfill) {
        let definition = Arguments::command();
        let hint = suggestion(word, definition.get_subcommands().map(clap::Command::get_name));
        refuse!("`{word}` is not a command{hint}, and a FILE goes with --backfill DATE; see logferry --help");
    }
    match command {
        None => ship::run(common, shipping),
        Some(_) if shipping.once || shipping.backfill.is_some() => {
            refuse!("--once and --backfill take no command; for a FILE of that name, write ./NAME")
        }
        Some(Command::Init(options)) => init::run(common, options),
        Some(Command::Check(options)) => check::run(common, options),
        Some(Command::Preview(options)) => preview::run(common, options),
        Some(Command::Ddl(options)) => ddl::run(common, options),
        Some(Command::Status(options)) => status::run(common, options),
        Some(Command::Verify(options)) => verify::run(common, options),
        Some(Command::Prune(options)) => prune::run(common, options),
        Some(Command::Wait(options)) => wait::run(common, options),
        Some(Command::Completions(options)) => completions::run(common, options),
        Some(Command::Man(options)) => man::run(common, options),
    }
}

impl Common {
    fn overrides(&self) -> Overrides<'_> {
        Overrides { pipelines: &self.pipeline, ..Overrides::default() }
    }

    fn set_up(&self, overrides: Overrides, level: LogLevel) -> Result<Setup> {
        Setup::new(self.read_config(level)?, overrides, Arc::default())
    }

    /// Also starts the log, at `level` unless the user has chosen one.
    fn read_config(&self, level: LogLevel) -> Result<Config> {
        let config = Config::read(&self.config)?;
        let log = &config.agent.log;
        logging::start(self.log_format.unwrap_or(log.format), self.log_level.or(log.level).unwrap_or(level));
        Ok(config)
    }
}
