//! Loads every configuration that the manual shows, and runs every command of logferry's.

use std::fs;
use std::path::Path;

use jiff::{Timestamp, ToSpan};
use logferry::config::Config;
use logferry::pipeline::plan::compile_all;
use logferry::transform::Context;
use regex::Regex;
use toml::{Table, Value};

use super::{captures, pages, read};
use crate::support::site::{ACCESS, BINARY, Outcome, Site, hit_at};

/// What a fragment may leave out.
const PIPELINE: &str = r#"
name = "access"
parse = "combined"
warehouse = { url = "hdfs://127.0.0.1:1/access", partition = "dt={time:%Y%m%d}" }
"#;

/// Each block of `language`, with its page.
fn blocks(language: &str) -> Vec<(String, String)> {
    let fence = format!(r"(?s)```{language}\n(.*?)```");
    let of_page =
        |page: String| captures(&fence, &read(&page)).into_iter().map(move |text| (page.clone(), text));
    pages().into_iter().flat_map(of_page).collect()
}

fn fill_in(table: &mut Table, defaults: Table) {
    for (key, default) in defaults {
        if let (Value::Table(inner), Value::Table(defaults)) =
            (table.entry(key).or_insert(default.clone()), default)
        {
            fill_in(inner, defaults);
        }
    }
}

/// A whole configuration stays as it is. A fragment is put into a pipeline, or above one.
fn completed(snippet: &str) -> Result<String, toml::de::Error> {
    let mut rest: Table = snippet.parse()?;
    let mut pipeline = match rest.remove("pipeline") {
        Some(Value::Table(pipeline)) => pipeline,
        Some(_) => return Ok(snippet.to_owned()),
        None => Table::new(),
    };
    let top_keys = ["state_dir", "host", "threads", "max_read_rate", "metrics", "log"];
    let mut top: Table = top_keys.iter().filter_map(|key| rest.remove_entry(*key)).collect();
    pipeline.extend(rest);
    let mut defaults: Table = PIPELINE.parse()?;
    if pipeline.contains_key("parse") && !pipeline.keys().any(|key| ["warehouse", "hive"].contains(&&**key)) {
        defaults.retain(|key, _| key == "name");
    }
    fill_in(&mut pipeline, defaults);
    top.insert("pipeline".into(), vec![pipeline].into());
    Ok(top.to_string())
}

/// Compiling uses no network, so the hosts stay as they are.
#[test]
fn every_configuration_loads() {
    let site = Site::new("");
    site.append("sites.csv", "vhost,team\na.example,shop\n");
    site.append("hash-key", "0123456789abcdef");
    let load = |snippet: &str| -> anyhow::Result<()> {
        let snippet = snippet.replace("/etc/logferry", site.root().to_str().unwrap());
        let config = Config::parse(Path::new("snippet"), completed(&snippet)?)?;
        Ok(compile_all(&config, |_| Context::default()).map(drop)?)
    };
    let snippets = blocks("toml");
    assert!(snippets.len() > 30);
    let faults =
        snippets.iter().filter_map(|(page, text)| Some(format!("{page}:\n{text}{}\n\n", load(text).err()?)));
    let faults: String = faults.collect();
    assert!(faults.is_empty(), "{faults}");
}

/// Runs `logferry ARGUMENTS` on a server that has shipped rows of every day that they name. Its pipeline
/// writes to a local folder, and each file or URL among the arguments becomes a file in the scratch folder.
fn try_out(arguments: &str) -> Outcome {
    let name = captures(r"(?:--pipeline|-p) (\S+)", arguments).pop_first().unwrap_or("access".into());
    let complete = "[pipeline.complete]\nhosts = ['web-01']\nafter = '0s'\n";
    let site = Site::new(&format!("{}{complete}", ACCESS.replace("\"access\"", &format!("{name:?}"))));
    let named = captures(r"\b(20\d\d[-/]?\d\d[-/]?\d\d)\b", arguments);
    let named = named.iter().map(|day| format!("{}T00:00Z", day.replace('/', "-")).parse());
    let recent = [Timestamp::now() - 24.hours(), Timestamp::now()];
    let log: String = named.filter_map(Result::ok).chain(recent).map(|time| hit_at(1, time)).collect();
    site.append("logs/access.log", &log);
    site.append("given.log", &log);
    site.run(&["--once"]).expect(0);

    let configuration = Regex::new(r" (--config|-c) \S+").unwrap();
    let file =
        Regex::new(r"(^| )'?(FILE|[\w.]*://\S+|[/.~]\S+|[a-z]\S*/\S*|[\w*-]+\.(log|gz|csv)\S*)").unwrap();
    let arguments = file.replace_all(&configuration.replace_all(arguments, ""), " given.log").into_owned();
    assert!(!arguments.contains("://"), "{arguments} would reach a server");
    fs::write(site.path("command"), format!("{BINARY} --config agent.toml {arguments}")).unwrap();
    Outcome::of(std::process::Command::new("bash").current_dir(site.root()).arg("command"))
}

#[test]
fn every_command_succeeds() {
    let mut commands = Vec::new();
    for (page, block) in blocks("sh").into_iter().chain(blocks("console")) {
        let call = r"(?m)(?:^ *|\$ |sudo |sudo -u \w+ |&& )logferry( [^#|>&;\n]+)";
        commands
            .extend(captures(call, &block.replace("\\\n", "")).into_iter().map(|call| (call, page.clone())));
    }
    commands.sort();
    commands.dedup_by_key(|(arguments, _)| arguments.trim().to_owned());
    assert!(commands.len() > 15);
    let failure = |(arguments, page): &(String, String)| {
        let Outcome { status, stdout, stderr } = try_out(arguments);
        (status != Some(0)).then(|| format!("{page}: logferry{arguments}\n{stdout}{stderr}\n"))
    };
    let failures: String = commands.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{failures}");
}
