use std::fs;
use std::path::Path;
use std::process::Command;

use logferry::config::Config;
use logferry::pipeline::plan::compile_all;
use logferry::transform::Context;

use super::{project, read};
use crate::support::site::{BINARY, Outcome, Site};

#[test]
fn the_demo_ships_its_log_once_and_shows_the_rows() {
    let site = Site::new("");
    for name in ["run", "agent.toml", "access.log"] {
        fs::copy(project("demo").join(name), site.path(name)).unwrap();
    }
    let demo = Outcome::of(Command::new("bash").arg(site.path("run")).env("LOGFERRY", BINARY)).expect(0);
    demo.saying("40 rows delivered")
        .saying("dt=20260315/hour=00/")
        .saying("\tGET\t")
        .saying("this line is not a request")
        .saying("40 already there");
    assert_eq!((site.rows("out/warehouse").len(), site.rows("out/warehouse/_rejected").len()), (40, 1));
}

#[test]
fn the_example_loads_as_it_is_and_with_every_setting_uncommented() {
    let example = read("agent.toml.example");
    let uncommented = regex::Regex::new(r"(?m)^#([a-z\[])").unwrap().replace_all(&example, "$1");
    let uncommented = uncommented.replace("\nuser = \"logferry\"", "");
    for (text, prunes) in [(example, false), (uncommented, true)] {
        let config = Config::parse(Path::new("agent.toml.example"), text).unwrap();
        let plans = compile_all(&config, |_| Context::default()).unwrap_or_else(|faults| panic!("{faults}"));
        assert_eq!((plans[0].why_not_followable(), plans[0].prune_after().is_some()), (None, prunes));
    }
}
