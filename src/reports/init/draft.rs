//! The text of the configuration, around a guess.

use std::sync::LazyLock;

use jiff::tz::{TimeZone, TimeZoneDatabase};
use regex::Regex;

use super::sample::Sample;
use super::{Guess, Request, Time, quote};
use crate::source::content::Codec;
use crate::source::naming::{base_name, is_dated};
use crate::source::patterns::split_path;

pub const PARTITION_KEY: &str = "dt";

/// Adds its own notes to the guess's.
pub fn write(request: &Request, sample: &Sample, guess: &mut Guess) -> String {
    let name = name_for(&sample.path);
    let zone = request.timezone.map_or_else(|| zone_for(guess), str::to_owned);
    if guess.time.is_none() {
        guess.notes.push("the rows have no `time`, so the table has no partitions".to_owned());
    }
    let here = format!("file://{}/warehouse/{name}", request.state_dir);
    let (partition, index) = match guess.time {
        Some(_) => (
            format!("partition = \"{PARTITION_KEY}={{time:%Y%m%d}}\"\n"),
            format!("{name}-{{time:%Y.%m.%d}}"),
        ),
        None => (String::new(), name.clone()),
    };
    let zone = guess.time.map(|_| format!("timezone = {}", quote(&zone)));
    let keys: Vec<_> =
        sample.encoding_key().into_iter().chain(guess.keys.iter().cloned()).chain(zone).collect();
    let notes = guess.notes.iter().map(|note| format!("# Note: {}.\n", note.replace(char::is_control, " ")));
    format!(
        r#"# Drafted by `logferry init`. See its rows with `logferry preview FILE`, then `logferry check --connect`.
{notes}state_dir = {state_dir}

[[pipeline]]
name = "{name}"
paths = [{paths}]
{keys}

[pipeline.warehouse]
# The table's folder, such as "hdfs://namenode.example:8020/user/hive/warehouse/logs.db/{name}".
url = {url}
{partition}
#[pipeline.hive]
#metastore = "thrift://metastore.example:9083"
#table = "logs.{name}"

#[pipeline.elasticsearch]
#urls = ["https://search.example:9200"]
#index = "{index}"

# Deletes a log that every output holds whole, this long after its last write.
#[pipeline.prune]
#after = "7d"
"#,
        notes = notes.collect::<String>(),
        state_dir = quote(request.state_dir),
        paths = quote(&glob_for(&sample.path)),
        keys = keys.join("\n"),
        url = quote(request.warehouse.unwrap_or(&here)),
    )
}

/// A log is most likely written in the zone of the machine that it lies on.
fn zone_for(guess: &mut Guess) -> String {
    if guess.time != Some(Time::Local) {
        return "UTC".to_owned();
    }
    let machine = TimeZone::system();
    let zone =
        machine.iana_name().filter(|name| TimeZoneDatabase::bundled().get(name).is_ok()).unwrap_or("UTC");
    guess.notes.push(format!("the times have no offset; make sure that the log is written in {zone}"));
    zone.to_owned()
}

/// Fit for a pipeline, a table and an index.
fn name_for(path: &str) -> String {
    let base = base_name(split_path(path).1).to_lowercase();
    let stem = base.rsplit_once('.').map_or(base.as_str(), |(stem, _)| stem);
    let words = stem.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name: String = words.collect::<Vec<_>>().join("_").chars().take(60).collect();
    if name.is_empty() { "logs".to_owned() } else { name }
}

/// Matches the file's other generations too.
fn glob_for(path: &str) -> String {
    static DATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[0-9]{4}[0-9._:T-]*[0-9]").expect("a fixed pattern"));
    let literal = |text: &str| globset::escape(text).replace('\\', r"\\");
    let undated = |name: &str| DATE.split(name).map(literal).collect::<Vec<_>>().join("[0-9]*");
    let (folders, file) = split_path(Codec::split(path).0);
    let folder = |name: &str| match is_dated(name) {
        true if name.bytes().all(|byte| byte.is_ascii_digit()) => "[0-9]*".to_owned(),
        true => undated(name),
        false => literal(name),
    };
    let base = base_name(file);
    let file = if file.starts_with(&base) && !base.is_empty() { literal(&base) } else { undated(file) };
    let folders: Vec<_> = folders.split('/').map(folder).collect();
    format!("{}/{}*", folders.join("/"), file.trim_end_matches('*'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::patterns::Pattern;

    #[test]
    fn the_glob_matches_the_file_and_its_rotations() {
        for (path, glob, name) in [
            ("/l/access.log", "/l/access.log*", "access"),
            ("/l/access.log.2.gz", "/l/access.log*", "access"),
            ("/l/access.log-20260314", "/l/access.log*", "access"),
            ("/l/My App-2026-03-14.log", "/l/My App-[0-9]*.log*", "my_app"),
            ("/l/2026/03/14/web1.json", "/l/[0-9]*/[0-9]*/[0-9]*/web1.json*", "web1"),
            ("/l/20260314", "/l/[0-9]*", "logs"),
            (r"/l/a[1]{x}\*.log", r"/l/a[[]1[]][{]x[}]\\[*].log*", "a_1_x"),
        ] {
            assert_eq!((glob_for(path), name_for(path)), (glob.to_owned(), name.to_owned()));
            assert!(Pattern::new(glob).unwrap().matches(path), "{path}");
        }
    }
}
