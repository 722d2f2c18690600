use std::process::Command;
use std::time::Duration;

use crate::support::search_mock::{Fault, Hold, SearchMock};
use crate::support::site::{ACCESS, BINARY, Outcome, Site, hit, hits};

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

/// What a terminal is sent while `logferry ARGUMENTS` runs on it.
fn on_a_terminal(site: &Site, environment: &str, arguments: &str) -> String {
    let line = format!(
        "stty cols 100 rows 30; env -u NO_COLOR TERM=xterm {environment} {BINARY} -c agent.toml {arguments}"
    );
    Outcome::of(Command::new("script").current_dir(site.root()).args(["-qec", &line, "/dev/null"])).stdout
}

#[test]
fn colour_is_only_for_a_terminal_without_no_color() {
    let site = Site::new(ACCESS);
    assert!(on_a_terminal(&site, "", "check").contains("\x1b[32mok"));
    let plain = on_a_terminal(&site, "NO_COLOR=1", "check") + &site.run(&["check"]).stdout;
    assert_eq!((plain.matches("is valid").count(), plain.contains('\x1b')), (2, false));
}

#[test]
fn the_bar_makes_way_for_a_log_line_and_for_the_summary() {
    let mock = SearchMock::start();
    mock.state().faults.push_back(Fault::Delay(Duration::from_millis(1500)));
    let site = Site::new(&(ACCESS.to_owned() + &super::index(&mock)));
    site.append("logs/access.log", hits(0..1) + &hit(1, 86_400));
    mock.state().node.held.insert("access-2026.03.15".to_owned(), Hold::WriteBlock);
    let screen = on_a_terminal(&site, "", "--once --timeout 2s");
    let (_, since_bar) = screen.split_once("shipping [").expect(&screen);
    for text in [" WARN ", "access: read"] {
        let line = since_bar.lines().find(|line| line.contains(text)).expect(&screen);
        let visible = line.rsplit("\x1b[2K").next().unwrap();
        assert!(visible.contains(text) && !visible.contains("shipping ["), "{line:?}");
    }
}
