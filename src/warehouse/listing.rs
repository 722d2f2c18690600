//! Reads segments from the names in a table's folders. It takes no lock and changes nothing.

use std::collections::HashSet;

use anyhow::Result;
use jiff::civil::Date;

use super::manifest::{Foreign, Manifest};
use super::segment::{self, Segment};
use super::store::{Entry, Store};

/// What one folder holds for one host.
pub struct Listing {
    /// A label.
    host: String,
    folder: String,
    /// Each with its file's present length.
    pub present: Vec<(Segment, u64)>,
    pub foreign: Foreign,
}

impl Listing {
    /// The folder as it is now, for those who only look. `host` is a label.
    pub fn take(store: &dyn Store, host: &str, folder: &str) -> Result<Self> {
        Ok(Self::of(host, folder, store.list(folder, &concerns(host))?))
    }

    pub(super) fn of(host: &str, folder: &str, entries: Vec<Entry>) -> Self {
        let foreign = Foreign::among(&entries);
        Self {
            host: host.to_owned(),
            folder: folder.to_owned(),
            present: segments_in(entries).collect(),
            foreign,
        }
    }

    /// The segments of `day` that are gone and still delivered. Shipping, the audit and `--overwrite`
    /// all ask here. A folder with no foreign file costs no call.
    pub fn compacted(&self, store: &dyn Store, day: Date) -> Result<Vec<Segment>> {
        if self.foreign.is_empty() {
            return Ok(Vec::new());
        }
        let manifest = Manifest::read(store, &self.host, day)?;
        let Some(page) = manifest.folders.get(&self.folder) else { return Ok(Vec::new()) };
        let present: HashSet<_> = self.present.iter().map(|(segment, _)| segment.name()).collect();
        let gone = page.listed.keys().filter(|name| !present.contains(*name));
        let compacted = gone.filter(|name| page.is_compacted(name, &self.foreign));
        Ok(compacted.filter_map(|name| Segment::parse(name)).collect())
    }
}

/// Accepts the visible names, less those of other hosts' segments.
pub(super) fn concerns(host: &str) -> impl Fn(&str) -> bool {
    let prefix = segment::prefix(host);
    move |name| name.starts_with(&prefix) || (is_visible(name) && Segment::parse(name).is_none())
}

/// Whether a query reads the file or folder.
pub fn is_visible(name: &str) -> bool {
    !name.starts_with(['_', '.'])
}

/// The segments of `entries`, each with its file's present length.
fn segments_in(entries: Vec<Entry>) -> impl Iterator<Item = (Segment, u64)> {
    entries
        .into_iter()
        .filter(|entry| !entry.is_folder)
        .filter_map(|entry| Some((Segment::parse(&entry.name)?, entry.length)))
}

/// Visits every segment in or under `folder`, less the rejects.
pub fn walk(store: &dyn Store, folder: &str, visit: &mut dyn FnMut(&str, Segment)) -> Result<()> {
    let entries = store.list(folder, &is_visible)?;
    let (inner, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.is_folder);
    segments_in(files).for_each(|(segment, _)| visit(folder, segment));
    inner.iter().try_for_each(|entry| walk(store, &path_in(folder, &entry.name), visit))
}

pub fn path_in(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}
