//! Registers partitions after their files, on a thread of its own: a sick metastore holds back no file.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use parking_lot::Mutex;

use super::table::Table;
use crate::hive::{Metastore, Partition};
use crate::metrics::Health;
use crate::pipeline::plan::WarehousePlan;
use crate::pipeline::run::{Now, Run};
use crate::pipeline::worker::{Inbox, Worker};
use crate::retry::Backoff;

const MOST_REMEMBERED: usize = 10_000;

/// Folders that wait for the metastore. One is added before any cursor passes its rows, and is
/// saved with the cursors, so no crash can forget it.
#[derive(Default)]
pub struct Unregistered {
    pub inbox: Arc<Inbox>,
    folders: Mutex<Folders>,
}

#[derive(Default)]
struct Folders {
    /// Each with a ticket that rises whenever the folder gains a file.
    waiting: BTreeMap<String, u64>,
    tickets: u64,
    registered: HashSet<String>,
}

impl Unregistered {
    /// The folder has a new file. Even a registered partition must then lose its statistics.
    pub fn add_changed(&self, folder: &str) {
        let mut folders = self.folders.lock();
        folders.tickets += 1;
        let ticket = folders.tickets;
        folders.waiting.insert(folder.to_owned(), ticket);
        self.inbox.bell.ring();
    }

    pub fn add_found(&self, folder: &str) {
        if !self.folders.lock().registered.contains(folder) {
            self.add_changed(folder);
        }
    }

    pub fn folders(&self) -> Vec<String> {
        self.folders.lock().waiting.keys().cloned().collect()
    }

    pub fn count(&self) -> usize {
        self.folders.lock().waiting.len()
    }

    /// Takes the folders in turn, so that one which the metastore refuses holds back no other.
    fn next_after(&self, last: &str) -> Option<(String, u64)> {
        let folders = self.folders.lock();
        let later =
            folders.waiting.range::<str, _>((std::ops::Bound::Excluded(last), std::ops::Bound::Unbounded));
        later.chain(&folders.waiting).next().map(|(folder, ticket)| (folder.clone(), *ticket))
    }

    fn settle(&self, folder: &str, ticket: u64) {
        let mut folders = self.folders.lock();
        if folders.waiting.get(folder) == Some(&ticket) {
            folders.waiting.remove(folder);
        }
        if folders.registered.len() >= MOST_REMEMBERED {
            folders.registered.clear();
        }
        folders.registered.insert(folder.to_owned());
    }
}

pub struct Registrar {
    pub run: Arc<Run>,
    pub plan: WarehousePlan,
    pub metastore: Arc<dyn Metastore>,
    pub table: Arc<Table>,
    pub unregistered: Arc<Unregistered>,
    pub health: Arc<Health>,
    pub pace: Pace,
}

#[derive(Default)]
pub struct Pace {
    last_folder: String,
    backoff: Backoff,
    retry_at: Option<Instant>,
}

/// `None` for a folder that the present template cannot give.
pub fn partition_of(plan: &WarehousePlan, folder: &str) -> Option<Partition> {
    Some(Partition { values: plan.partitioning.values(folder)?, location: plan.store.url(folder) })
}

impl Registrar {
    /// Returns whether there was one to register.
    fn register_next(&mut self) -> Result<bool> {
        let Some((folder, ticket)) = self.unregistered.next_after(&self.pace.last_folder) else {
            return Ok(false);
        };
        self.pace.last_folder.clone_from(&folder);
        let Some(partition) = partition_of(&self.plan, &folder) else {
            tracing::warn!(
                pipeline = self.run.plan.name,
                folder,
                "cannot register a folder that an earlier `partition` template made"
            );
            self.unregistered.settle(&folder, ticket);
            return Ok(true);
        };
        self.table.confirm()?;
        self.metastore.register(&partition)?;
        crate::crash::point("partition.registered");
        self.health.succeeded();
        // Counted first, so that whoever sees nothing waiting also sees the count.
        let is_new = !self.unregistered.folders.lock().registered.contains(&folder);
        self.run.metrics.partitions_registered.inc_by(is_new.into());
        self.unregistered.settle(&folder, ticket);
        Ok(true)
    }
}

impl Worker for Registrar {
    fn step(&mut self, now: Now) -> Option<Instant> {
        if self.pace.retry_at.is_some_and(|at| at > now.instant) {
            return self.pace.retry_at;
        }
        match self.register_next() {
            Ok(true) => {
                self.pace.backoff = Backoff::default();
                Some(now.instant)
            }
            Ok(false) => {
                self.health.recovered();
                None
            }
            Err(error) => {
                self.health.failed(&error);
                self.pace.retry_at = Some(now.instant.max(Instant::now()) + self.pace.backoff.next_delay());
                self.pace.retry_at
            }
        }
    }

    fn finish(&mut self, _: Now) {
        while self.register_next().inspect_err(|error| self.health.failed(error)).unwrap_or(false) {}
    }
}
