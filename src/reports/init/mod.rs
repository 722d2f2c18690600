//! Drafts a configuration from the beginning of a log.
//!
//! Each guess is tried with the real transform, so what is drafted is known to read the sample.
//! What the sample cannot settle becomes a note.

mod columns;
mod draft;
mod formats;
mod sample;
mod times;

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use self::sample::Sample;
use crate::config::Config;
use crate::pipeline::plan::compile_all;
use crate::transform::Context;

/// What the command line says.
pub struct Request<'a> {
    pub file: &'a str,
    pub encoding: Option<&'a str>,
    pub timezone: Option<&'a str>,
    pub state_dir: &'a str,
    pub warehouse: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Proposal {
    pub format: &'static str,
    pub has_time: bool,
    /// Of the sample.
    pub rows: u64,
    pub rejected: usize,
    /// What to look at before shipping. The configuration has them as comments.
    pub notes: Vec<String>,
    pub configuration: String,
}

/// The pipeline keys that read a log.
#[derive(Clone, Default)]
struct Guess {
    format: &'static str,
    /// Lines of TOML.
    keys: Vec<String>,
    time: Option<Time>,
    notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Time {
    Absolute,
    /// It has no offset.
    Local,
}

pub fn propose(request: &Request) -> Result<Proposal> {
    let sample = Sample::read(request.file, request.encoding)?;
    let (mut guess, trial) = formats::recognise(&sample)?;
    guess.notes.extend(sample.notes.iter().cloned());
    if let Some(first) = trial.rejects.first() {
        let (count, line, reason) = (trial.rejects.len(), first.line, &first.reason);
        guess
            .notes
            .push(format!("{count} of the sample's lines would be rejected, first line {line}: {reason}"));
    }
    let configuration = draft::write(request, &sample, &mut guess);
    // The command line's own values are the only ones that can be at fault.
    compile_all(&Config::parse(Path::new("the draft"), configuration.clone())?, |_| Context::default())?;
    let Guess { format, time, notes, .. } = guess;
    let (rows, rejected) = (trial.rows_read, trial.rejects.len());
    Ok(Proposal { format, has_time: time.is_some(), rows, rejected, notes, configuration })
}

/// `text` as a TOML string on one line.
fn quote(text: &str) -> String {
    if text.contains(['\\', '"']) && !text.contains(|letter: char| letter == '\'' || letter.is_control()) {
        return format!("'{text}'");
    }
    let escape = |letter: char| match letter {
        '\t' => r"\t".to_owned(),
        '\\' | '"' => format!(r"\{letter}"),
        _ if letter.is_control() => format!(r"\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// A TOML array, with an item on each line if it is long.
fn list(items: &[String]) -> String {
    match items.join(", ") {
        short if short.len() <= 70 => format!("[{short}]"),
        _ => format!("[\n  {},\n]", items.join(",\n  ")),
    }
}
