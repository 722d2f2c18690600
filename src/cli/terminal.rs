//! All that is printed goes through here, so no control character from a log reaches the terminal,
//! a closed pipe is no panic, and no line tears the progress bar.

use std::io::{self, Write};
use std::sync::OnceLock;

use console::style;
use serde::Serialize;

use super::progress;
use crate::config::Invalid;

/// Why the report is incomplete, unless only because its reader has had enough.
static WRITE_ERROR: OnceLock<io::Error> = OnceLock::new();

#[derive(Clone, Copy)]
pub enum Mark {
    Good,
    Doubtful,
    Bad,
}

/// Control characters, and those that reorder the text around them.
fn is_harmful(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn printable(text: &str) -> String {
    text.replace(is_harmful, "\u{fffd}")
}

fn print(line: &str) {
    if let Err(error) = progress::around(|| writeln!(io::stdout(), "{line}"))
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        WRITE_ERROR.get_or_init(|| error);
    }
}

pub fn write_error() -> Option<&'static io::Error> {
    WRITE_ERROR.get()
}

/// Prints one line on standard output.
pub fn say(line: impl AsRef<str>) {
    print(&printable(line.as_ref()));
}

/// The mark is coloured on a terminal, unless `NO_COLOR` is set.
pub fn say_marked(mark: Mark, line: impl AsRef<str>) {
    let mark = match mark {
        Mark::Good => style("ok     ").green(),
        Mark::Doubtful => style("warning").yellow(),
        Mark::Bad => style("failed ").red(),
    };
    print(&format!("{mark}  {}", printable(line.as_ref())));
}

/// Prints a text that is meant for a file: as it is, or in JSON under `key`.
pub fn say_document_or_json(text: &str, key: &str, as_json: bool) {
    if as_json { say_json(&serde_json::json!({ key: text })) } else { say_document(text) }
}

/// Keeps its lines and tabs.
pub fn say_document(text: &str) {
    text.lines().for_each(|line| print(&line.split('\t').map(printable).collect::<Vec<_>>().join("\t")));
}

/// Prints one line on standard error.
pub fn complain(line: impl AsRef<str>) {
    // One write, so that threads cannot interleave. If nobody reads it, the work goes on.
    let line = printable(line.as_ref()) + "\n";
    let _ = progress::around(|| io::stderr().write_all(line.as_bytes()));
}

pub fn say_json(report: &impl Serialize) {
    // JSON escapes the other control characters itself, and has these only inside strings.
    let escape = |letter: char| match letter {
        '\u{7f}'.. if is_harmful(letter) => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    let text = serde_json::to_string_pretty(report).unwrap_or_default();
    print(&text.chars().map(escape).collect::<String>());
}

pub fn report_failure(error: &anyhow::Error, exit_status: u8, as_json: bool) {
    let message = format!("{error:#}");
    let invalid = error.downcast_ref::<Invalid>();
    if as_json {
        let faults = invalid.map(|invalid| &invalid.faults);
        say_json(&serde_json::json!({ "exit_status": exit_status, "problems": [message], "faults": faults }));
    }
    message.lines().for_each(|line| complain(format!("error: {line}")));
}

/// `1 file`, `2,000 files`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

/// The counts that are not zero, each after a comma.
pub fn others(counts: &[(u64, &str)]) -> String {
    let counts = counts.iter().filter(|(number, _)| *number > 0);
    let phrase = |(number, what): &(u64, &str)| match what.strip_prefix("values ") {
        Some(what) => format!(", {} {what}", count(*number, "value")),
        None => format!(", {} {what}", indicatif::HumanCount(*number)),
    };
    counts.map(phrase).collect()
}
