//! What an operator gets beside the binary: the demo, units, packages, monitoring and the manual.

mod first_steps;
mod manual;
mod monitoring;
mod packages;
mod snippets;
mod systemd;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

use crate::support::site::{Outcome, all_files};

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(project(path)).expect(path)
}

/// The README and every page under `docs/`.
fn pages() -> Vec<String> {
    let docs = all_files(&project("docs")).into_iter().filter(|file| file.ends_with(".md"));
    docs.map(|file| format!("docs/{file}")).chain(["README.md".to_owned()]).collect()
}

/// What the first group of `pattern` finds in `text`.
fn captures(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// Runs `script` in `folder`, and expects every command of it to succeed.
#[track_caller]
fn shell(folder: &Path, script: &str) -> Outcome {
    let mut bash = Command::new("bash");
    bash.current_dir(folder).env("PROJECT", project("")).env("BINARY", crate::support::site::BINARY);
    Outcome::of(bash.args(["-euo", "pipefail", "-c", script])).expect(0)
}
