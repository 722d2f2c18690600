//! What this host has published, read from the names in each folder and cached until another
//! process takes the lock.

use std::collections::hash_map::Entry as Slot;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::civil::Date;

use super::listing::{Listing, concerns, path_in};
use super::lock::Lock;
use super::segment::{self, Segment};
use super::store::{Store, Upload};
use crate::position::{Origin, hash_parts};
use crate::record::Stream;

/// Cached segments, at about 200 bytes each, beyond which an idle ledger starts afresh.
const MOST_CACHED: usize = 30_000;

pub struct Ledger {
    store: Arc<dyn Store>,
    lock: Lock,
    /// In the names of our hidden files. It is the lock's key, so only the lock's holder publishes any.
    owner: String,
    patience: Duration,
    /// By host label and folder.
    listings: HashMap<(String, String), Cached>,
    cached: usize,
}

struct Cached {
    listing: Listing,
    by_origin: HashMap<Origin, Vec<Segment>>,
    /// The days whose compacted segments are in `by_origin` too.
    days: HashSet<Date>,
}

impl Cached {
    fn new(listing: Listing) -> Self {
        let present = listing.present.clone();
        let mut cached = Self { listing, by_origin: HashMap::new(), days: HashSet::new() };
        present.into_iter().for_each(|(segment, _)| cached.add(segment));
        cached
    }

    fn add(&mut self, segment: Segment) {
        self.by_origin.entry(segment.origin).or_default().push(segment);
    }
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

    /// The stream's segments in `folder`: all that are there, and the compacted ones of `day` at least.
    /// No other can appear while we hold the lock.
    pub fn segments(&mut self, stream: &Stream, folder: &str, day: Option<Date>) -> Result<&[Segment]> {
        self.lock()?;
        let host = segment::host_label(&stream.host);
        let cached = match self.listings.entry((host.clone(), folder.to_owned())) {
            Slot::Occupied(known) => known.into_mut(),
            Slot::Vacant(slot) => {
                let listing =
                    Listing::of(&host, folder, self.store.fence(folder, &self.owner, &concerns(&host))?);
                self.cached += 1 + 2 * listing.present.len();
                slot.insert(Cached::new(listing))
            }
        };
        if let Some(day) = day.filter(|day| !cached.days.contains(day)) {
            let compacted = cached.listing.compacted(&*self.store, day)?;
            self.cached += compacted.len();
            compacted.into_iter().for_each(|segment| cached.add(segment));
            cached.days.insert(day);
        }
        Ok(cached.by_origin.get(&stream.origin).map_or(&[], Vec::as_slice))
    }

    /// Follows [`Self::segments`] of the same folder, under the same hold of the lock.
    pub fn create(&mut self, folder: &str) -> Result<Box<dyn Upload>> {
        self.store.create(folder, &self.owner).inspect_err(|_| self.forget(folder))
    }

    pub fn publish(&mut self, folder: &str, upload: Box<dyn Upload>, segment: Segment) -> Result<()> {
        upload.publish(&segment.name()).inspect_err(|_| self.forget(folder))?;
        if let Some(cached) = self.listings.get_mut(&(segment.host.clone(), folder.to_owned())) {
            cached.add(segment);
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

    /// Call with no upload left to publish.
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
