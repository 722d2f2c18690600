//! What this host has published, read from the names in each folder and cached until another
//! process takes the lock.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::lock::Lock;
use super::segment::{self, Segment};
use super::store::{Entry, Store, Upload};
use crate::position::{Origin, hash_parts};
use crate::record::Stream;

/// Cached segments, at about 200 bytes each, beyond which an idle ledger starts afresh.
const MOST_CACHED: usize = 30_000;

pub struct Ledger {
    store: Arc<dyn Store>,
    lock: Lock,
    /// In the names of our hidden files. It is the lock's key, so only the lock's holder has any.
    owner: String,
    patience: Duration,
    /// By host label and folder.
    listings: HashMap<(String, String), HashMap<Origin, Vec<Segment>>>,
    cached: usize,
}

/// The segments of `entries`, each with its file's present length.
pub fn segments_in(entries: Vec<Entry>) -> impl Iterator<Item = (Segment, u64)> {
    entries
        .into_iter()
        .filter(|entry| !entry.is_folder)
        .filter_map(|entry| Some((Segment::parse(&entry.name)?, entry.length)))
}

/// A host's segments in `folder` as they are now, for those who only look.
pub fn list(store: &dyn Store, host: &str, folder: &str) -> Result<Vec<(Segment, u64)>> {
    let prefix = segment::prefix(&segment::host_label(host));
    Ok(segments_in(store.list(folder, &|name| name.starts_with(&prefix))?).collect())
}

/// Visits every segment in or under `folder`, less the rejects.
pub fn walk(store: &dyn Store, folder: &str, visit: &mut dyn FnMut(&str, Segment)) -> Result<()> {
    let entries = store.list(folder, &|name| !name.starts_with(['_', '.']))?;
    let (inner, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.is_folder);
    segments_in(files).for_each(|(segment, _)| visit(folder, segment));
    inner.iter().try_for_each(|entry| walk(store, &path_in(folder, &entry.name), visit))
}

pub fn path_in(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// What marks the hidden files of one host's pipeline.
pub fn owner(host: &str, pipeline: &str) -> String {
    format!("{:016x}", hash_parts([host, pipeline]))
}

impl Ledger {
    /// `patience` is how long to wait for another process's turn to end.
    pub fn new(store: Arc<dyn Store>, host: &str, pipeline: &str, patience: Duration) -> Self {
        let owner = owner(host, pipeline);
        let lock = Lock::new(hash_parts([&store.url(""), host, pipeline]));
        Self { store, lock, owner, patience, listings: HashMap::new(), cached: 0 }
    }

    /// Takes the lock, which is then held until [`Self::release`].
    pub fn lock(&mut self) -> Result<()> {
        if self.lock.acquire(self.patience)? {
            self.forget_all();
        }
        Ok(())
    }

    /// All of the stream's segments in `folder`. No other can appear while we hold the lock.
    pub fn segments(&mut self, stream: &Stream, folder: &str) -> Result<&[Segment]> {
        self.lock()?;
        let key = (segment::host_label(&stream.host), folder.to_owned());
        if !self.listings.contains_key(&key) {
            let prefix = segment::prefix(&key.0);
            let mut by_origin = HashMap::<_, Vec<_>>::new();
            for (segment, _) in
                segments_in(self.store.fence(folder, &self.owner, &|name| name.starts_with(&prefix))?)
            {
                by_origin.entry(segment.origin).or_default().push(segment);
                self.cached += 1;
            }
            self.cached += 1;
            self.listings.insert(key.clone(), by_origin);
        }
        Ok(self.listings[&key].get(&stream.origin).map_or(&[], Vec::as_slice))
    }

    /// Follows [`Self::segments`] of the same folder, under the same hold of the lock.
    pub fn create(&mut self, folder: &str) -> Result<Box<dyn Upload>> {
        self.store.create(folder, &self.owner).inspect_err(|_| self.forget(folder))
    }

    pub fn publish(&mut self, folder: &str, upload: Box<dyn Upload>, segment: Segment) -> Result<()> {
        upload.publish(&segment.name()).inspect_err(|_| self.forget(folder))?;
        if let Some(listing) = self.listings.get_mut(&(segment.host.clone(), folder.to_owned())) {
            listing.entry(segment.origin).or_default().push(segment);
            self.cached += 1;
        }
        Ok(())
    }

    /// Follows [`Self::segments`] of the same folder, under the same hold of the lock.
    pub fn delete(&mut self, folder: &str, segment: &Segment) -> Result<()> {
        self.forget(folder);
        self.store.delete(&path_in(folder, &segment.name()))
    }

    /// Removes `folder`, and those above it, as far as they are empty.
    pub fn remove_if_empty(&self, mut folder: &str) -> Result<()> {
        while !folder.is_empty() && self.store.list(folder, &|_| true)?.is_empty() {
            // Another host may have just begun a file in it.
            if self.store.delete(folder).is_err() {
                break;
            }
            folder = folder.rsplit_once('/').map_or("", |(outer, _)| outer);
        }
        Ok(())
    }

    /// After an upload has failed or been given up, only a fence can tell what is in its folder.
    pub fn forget(&mut self, folder: &str) {
        self.listings.retain(|(_, known), _| known != folder);
    }

    pub fn is_wanted_after(&mut self, turn: Duration) -> bool {
        self.lock.is_wanted_after(turn)
    }

    /// Call with no upload open.
    pub fn release(&mut self) {
        self.lock.release();
        if self.cached > MOST_CACHED {
            self.forget_all();
        }
    }

    fn forget_all(&mut self) {
        (self.listings, self.cached) = (HashMap::new(), 0);
    }
}
