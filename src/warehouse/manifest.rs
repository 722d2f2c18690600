//! One host's record of one day's segments, and the rule that tells a compacted segment from a lost one.
//!
//! Manifests are stored data: see `docs/completion.md`.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::records;
use super::segment::Segment;
use super::store::{Entry, Store};
use crate::position::hash_parts;
use crate::refuse;

const VERSION: u32 = 1;
const FOLDER: &str = "segments";
const DAY: &str = "%Y%m%d";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    #[serde(default)]
    pub folders: BTreeMap<String, Page>,
}

/// What is known of one folder, by the names of its segments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Page {
    /// Every compaction that ends from now on has read these. Each comes with the foreign files that
    /// were there already, and so cannot hold its rows.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub listed: BTreeMap<String, Foreign>,
    /// A compaction may have begun without these. Each comes with the time when it was first seen.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub waiting: BTreeMap<String, Timestamp>,
    /// Those that came after their period was complete, each with its rows, if its publisher told.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub late: BTreeMap<String, Option<u64>>,
}

/// A digest of a folder's visible files that logferry did not write. Empty if there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Foreign(String);

impl Foreign {
    /// `entries` are visible. Hive gives each compaction's files the same names, so lengths count too.
    pub fn among(entries: &[Entry]) -> Self {
        let is_foreign =
            |entry: &&Entry| !entry.is_folder && entry.length > 0 && Segment::parse(&entry.name).is_none();
        let describe = |entry: &Entry| format!("{}/{}", entry.name, entry.length);
        let mut files: Vec<_> = entries.iter().filter(is_foreign).map(describe).collect();
        files.sort();
        if files.is_empty() { Self::default() } else { Self(format!("{:016x}", hash_parts(files))) }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Page {
    /// Whether a segment that is gone from a folder with these `foreign` files lives on in them.
    pub fn is_compacted(&self, name: &str, foreign: &Foreign) -> bool {
        !foreign.is_empty() && self.listed.get(name).is_some_and(|earlier| earlier != foreign)
    }

    pub fn forget(&mut self, name: &str) {
        self.listed.remove(name);
        self.waiting.remove(name);
        self.late.remove(name);
    }
}

impl Manifest {
    /// Empty if there is none. `host` is a label, as in a segment's name.
    pub fn read(store: &dyn Store, host: &str, day: Date) -> Result<Self> {
        let path = path(host, day);
        let Some(record) = records::read::<serde_json::Value>(store, &path)? else {
            return Ok(Self { version: VERSION, folders: BTreeMap::new() });
        };
        let url = store.url(&format!("{}/{path}", records::FOLDER));
        if record["version"].as_u64().is_some_and(|version| version > VERSION.into()) {
            refuse!("a later logferry wrote {url}; upgrade this one");
        }
        serde_json::from_value(record)
            .map_err(|error| anyhow::anyhow!("{url} is damaged; delete it: {error}"))
    }

    pub fn write(&self, store: &dyn Store, owner: &str, host: &str, day: Date) -> Result<()> {
        records::write(store, owner, &path(host, day), self)
    }
}

fn path(host: &str, day: Date) -> String {
    format!("{FOLDER}/{}/{host}.json", day.strftime(DAY))
}

/// The days that have a manifest.
pub fn days(store: &dyn Store) -> Result<Vec<Date>> {
    let entries = store.list(&format!("{}/{FOLDER}", records::FOLDER), &|_| true)?;
    Ok(entries.iter().filter_map(|entry| Date::strptime(DAY, &entry.name).ok()).collect())
}

/// The labels of the hosts that have a manifest of `day`.
pub fn hosts(store: &dyn Store, day: Date) -> Result<Vec<String>> {
    let entries = store.list(&format!("{}/{FOLDER}/{}", records::FOLDER, day.strftime(DAY)), &|_| true)?;
    let label = |entry: &Entry| Some(entry.name.strip_suffix(".json")?.to_owned());
    let mut hosts: Vec<_> = entries.iter().filter_map(label).collect();
    hosts.sort();
    Ok(hosts)
}
