//! The command line. Its doc comments are the help.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::config::agent::{LogFormat, LogLevel};
use crate::config::units::Interval;
use crate::forms::days::Days;
use crate::forms::setup::Overrides;
use crate::transform::Context;

pub const DEFAULT_CONFIG: &str = "/etc/logferry/agent.toml";

const EXAMPLES: &str = "\
Examples:
  logferry                                  run as a service
  logferry --once --prune                   ship all that is there now, and delete what is old
  logferry --backfill yesterday             ship what the outputs lack of one day
  logferry --backfill 20260314 --set site=a.example crawl.log

Exit status:
  0  all is delivered
  1  something is undelivered, DATE has no rows, or most lines were rejected
  2  bad usage or configuration";

/// Ships log lines to Hive partitions on HDFS and to Elasticsearch, each exactly once.
///
/// With no command, it runs as a service until it is stopped.
#[derive(Parser)]
#[command(name = "logferry", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Arguments {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub shipping: Shipping,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Args)]
#[command(next_help_heading = "Options for every form")]
pub struct Common {
    /// The configuration file
    #[arg(long, short, global = true, value_name = "FILE", default_value = DEFAULT_CONFIG)]
    pub config: PathBuf,
    /// Use only this pipeline; may be repeated
    #[arg(long, short, global = true, value_name = "NAME")]
    pub pipeline: Vec<String>,
    /// Print the report as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Overrides `log.level`
    #[arg(long, global = true, value_name = "LEVEL")]
    pub log_level: Option<LogLevel>,
    /// Overrides `log.format`
    #[arg(long, global = true, value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
}

#[derive(Args)]
#[command(next_help_heading = "Shipping once", group = clap::ArgGroup::new("one_shot").args(["once", "backfill"]))]
pub struct Shipping {
    /// Ship all that is there now, then exit
    #[arg(long)]
    pub once: bool,
    /// Ship the rows of these days that an output lacks: 2026-03-14, 20260314, 2026/03/14, today,
    /// yesterday, or FIRST..LAST
    #[arg(long, value_name = "DATE")]
    pub backfill: Option<Days>,
    /// For --backfill, in place of `paths`: files or folders, local or hdfs://, s3:// or oss:// URLs
    #[arg(value_name = "FILE")]
    pub files: Vec<String>,
    /// Replace what these logs shipped for DATE before
    #[arg(long, requires = "backfill", conflicts_with = "once")]
    pub overwrite: bool,
    /// Add or override one of `fields`; may be repeated
    #[arg(long, requires = "backfill", conflicts_with = "once", value_name = "FIELD=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// Ship logs restored from another server as that server's
    #[arg(long, requires = "backfill", conflicts_with = "once", value_name = "NAME")]
    pub host: Option<String>,
    /// Delete delivered files: FILEs at once, and others as `[pipeline.prune]` says
    #[arg(long, requires = "one_shot")]
    pub prune: bool,
    /// Give up after this long without progress [default: 5m]
    #[arg(long, requires = "one_shot", value_name = "DURATION")]
    pub timeout: Option<Interval>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Look at a log, and print a configuration to start from
    Init(super::init::Options),
    /// Find every fault in the configuration, and show which files it matches
    Check(super::check::Options),
    /// Show the first rows of a log, where each would go, and why a line is rejected
    Preview(super::preview::Options),
    /// Print the SQL that makes each pipeline's table
    Ddl(super::ddl::Options),
    /// Show what each output has, how far it is behind, and its present error
    Status(super::status::Options),
    /// Set the local logs against the warehouse's files and the index, and print the repair
    Verify(super::verify::Options),
    /// Delete the files that are old and delivered, and say why each other stays
    Prune(super::prune::Options),
    /// Exit 0 once every host has delivered a day, to gate the job that reads it
    Wait(super::wait::Options),
    /// Print a script that completes these commands in a shell
    Completions(super::completions::Options),
    /// Print the manual page
    Man(super::man::Options),
}

/// `--set`, for the reports on what `--backfill` does with it.
#[derive(Args)]
pub struct Fields {
    /// Add or override one of `fields`, as with --backfill; may be repeated
    #[arg(long, value_name = "FIELD=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
}

impl Fields {
    pub fn added_to<'a>(&'a self, overrides: Overrides<'a>) -> Overrides<'a> {
        Overrides { context: Context { set: &self.set, ..overrides.context }, ..overrides }
    }
}

pub fn assignment(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((field, value)) if !field.is_empty() => Ok((field.to_owned(), value.to_owned())),
        _ => Err("write FIELD=VALUE, as in site=a.example".to_owned()),
    }
}
