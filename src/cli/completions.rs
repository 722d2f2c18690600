//! `logferry completions`.

use anyhow::Result;
use clap::CommandFactory;

use super::arguments::{Arguments, Common};
use super::terminal::say_document_or_json;

const EXAMPLES: &str = "\
Examples:
  source <(logferry completions bash)
  logferry completions fish > ~/.config/fish/completions/logferry.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

pub fn run(common: &Common, options: &Options) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut Arguments::command(), "logferry", &mut script);
    say_document_or_json(&String::from_utf8(script)?, "script", common.json);
    Ok(0)
}
