//! All that is printed goes through here, so no control character from a log reaches the terminal,
//! and a closed pipe is no panic.

use std::io::{self, Write};

use serde::Serialize;

use crate::config::Invalid;

pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Prints one line on standard output.
pub fn say(line: impl AsRef<str>) {
    let _ = writeln!(io::stdout(), "{}", printable(line.as_ref()));
}

/// Prints one line on standard error.
pub fn complain(line: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", printable(line.as_ref()));
}

pub fn say_json(report: &impl Serialize) {
    // JSON escapes the other control characters itself, and has these only inside strings.
    let escape = |letter: char| match letter {
        '\u{7f}'..='\u{9f}' => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    let text = serde_json::to_string_pretty(report).unwrap_or_default();
    let _ = writeln!(io::stdout(), "{}", text.chars().map(escape).collect::<String>());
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
