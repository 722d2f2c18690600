//! `logferry man`: one page for every form, made from the help.

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::arguments::{Arguments, Common};
use super::terminal::say_document_or_json;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  logferry man | man -l -")]
pub struct Options {}

pub fn run(common: &Common, _: &Options) -> Result<u8> {
    let program = Arguments::command();
    let (mut page, top) = (Vec::new(), Man::new(program.clone()));
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    top.render_description_section(&mut page)?;
    top.render_options_section(&mut page)?;
    let mut page = String::from_utf8(page)? + ".PP\n" + &examples(&program) + ".SH COMMANDS\n";
    for command in program.get_subcommands() {
        page += &section(command)?;
    }
    say_document_or_json(&page, "page", common.json);
    Ok(0)
}

fn section(command: &Command) -> Result<String> {
    let title = format!("logferry {}", command.get_name());
    let (mut text, man) = (Vec::new(), Man::new(command.clone().bin_name(&title).disable_help_flag(true)));
    man.render_synopsis_section(&mut text)?;
    man.render_description_section(&mut text)?;
    man.render_options_section(&mut text)?;
    // What would head the parts of a page of its own becomes a break between paragraphs.
    let text = String::from_utf8(text)?;
    let lines: Vec<_> = text.lines().map(|line| if line.starts_with(".SH") { ".sp" } else { line }).collect();
    Ok(format!(".SS \"{title}\"\n{}\n.PP\n{}", lines.join("\n"), examples(command)))
}

fn examples(command: &Command) -> String {
    let mut roff = Roff::new();
    roff.control("nf", []);
    for line in command.get_after_help().map(ToString::to_string).unwrap_or_default().lines() {
        roff.text([roman(line)]);
    }
    roff.control("fi", []).render()
}
