use std::process::Command;

use crate::support::site::{BINARY, Outcome};

fn logferry(arguments: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.args(["--config", "/nonexistent"]).args(arguments);
    command
}

#[test]
fn completions_and_the_manual_need_no_configuration() {
    for shell in ["bash", "zsh", "fish"] {
        Outcome::of(&mut logferry(&["completions", shell])).expect(0).saying("connect");
    }
    let page = Outcome::of(&mut logferry(&["man"])).expect(0);
    page.saying(".TH logferry 1").saying(".SS \"logferry check\"").saying(r"\-\-dry\-run");
}

#[test]
fn a_closed_pipe_is_no_failure_but_a_full_disk_is() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Outcome::of(logferry(&["man"]).stdout(writer)).expect(0).stderr, "");
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Outcome::of(logferry(&["man"]).stdout(full)).expect(1).saying("No space left");
}
