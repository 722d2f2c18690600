//! Where one host writes its records.
//!
//! The service and a backfill take turns through a lock that is not the ledger's, so that neither a
//! record nor a segment ever waits for the other.

use std::sync::Arc;

use anyhow::Result;
use jiff::civil::Date;
use parking_lot::Mutex;

use super::board::{self, Board, Kind, Note};
use super::calendar::Calendar;
use super::roster;
use super::spans::{Span, Spans};
use crate::config::agent::CompleteSettings;
use crate::pipeline::run::Run;
use crate::position::hash_parts;
use crate::warehouse::listing::path_in;
use crate::warehouse::lock::Lock;
use crate::warehouse::manifest::Manifest;
use crate::warehouse::segment::host_label;
use crate::warehouse::store::{Entry, Store};

pub struct Desk {
    pub run: Arc<Run>,
    pub settings: CompleteSettings,
    pub store: Arc<dyn Store>,
    pub calendar: Calendar,
    /// Of this host and pipeline.
    pub key: u64,
    /// Of the partition template.
    pub markers_key: u64,
    /// Marks our hidden files. A host's pipelines share it, as they share its manifests.
    owner: String,
    lock: Mutex<Lock>,
}

/// The desk while we hold its lock.
pub struct Turn<'a>(&'a Desk);

impl Desk {
    /// `None` without `[pipeline.complete]`.
    pub fn new(run: &Arc<Run>) -> Option<Self> {
        let (plan, warehouse) = (&run.plan, run.plan.warehouse.as_ref()?);
        let owner = hash_parts([&run.agent.host]);
        Some(Self {
            run: run.clone(),
            settings: plan.config.settings.complete.clone()?,
            store: warehouse.store.clone(),
            calendar: Calendar::new(plan, &warehouse.partitioning),
            key: roster::key(&plan.name, &run.agent.host),
            markers_key: hash_parts(&warehouse.settings.partition),
            owner: format!("{owner:016x}"),
            lock: Mutex::new(Lock::new(hash_parts([&warehouse.store.url(""), &run.agent.host]))),
        })
    }

    pub fn label(&self) -> String {
        host_label(&self.run.agent.host)
    }

    /// A note of this host's.
    pub fn note(&self, kind: Kind, span: Span) -> Note {
        Note { kind, label: self.label(), key: self.key, span }
    }

    pub fn turn(&self) -> Result<Turn<'_>> {
        self.lock.lock().acquire(self.run.agent.limits.lock_patience)?;
        Ok(Turn(self))
    }
}

impl Turn<'_> {
    /// Lists `folder`, and removes what an earlier turn left unfinished there.
    pub fn fence(&self, folder: &str) -> Result<Vec<Entry>> {
        self.0.store.fence(folder, &self.0.owner, &|_| true)
    }

    /// Makes an empty file. Follows [`Self::fence`] of the same folder.
    pub fn touch(&self, folder: &str, name: &str) -> Result<()> {
        self.0.store.create(folder, &self.0.owner)?.publish(name)
    }

    pub fn post(&self, note: &Note) -> Result<()> {
        let (name, entries) = (note.name(), self.fence(board::FOLDER)?);
        if entries.iter().any(|entry| entry.name == name) { Ok(()) } else { self.touch(board::FOLDER, &name) }
    }

    /// Posts one note in place of `note` and those like it that it touches. The new one comes first, so
    /// a crash or another writer can leave a note too many, and never a gap.
    pub fn extend(&self, note: Note) -> Result<()> {
        let board = Board::of(self.fence(board::FOLDER)?);
        let (known, new) = (board.spans(note.kind, note.key), Spans::from(note.span.clone()));
        let Some(span) = known.or(&new).iter().find(|span| new.meets(span)) else { return Ok(()) };
        let (whole, alike) = (Spans::from(span.clone()), || board.notes(note.kind, note.key));
        let merged = Note { span, ..note.clone() };
        if !alike().any(|earlier| *earlier == merged) {
            self.touch(board::FOLDER, &merged.name())?;
        }
        let mut replaced = alike().filter(|earlier| **earlier != merged && whole.covers(&earlier.span));
        replaced.try_for_each(|earlier| self.remove(earlier))
    }

    pub fn remove(&self, note: &Note) -> Result<()> {
        self.0.store.delete(&path_in(board::FOLDER, &note.name()))
    }

    /// Rewrites a manifest, if `change` changes it.
    pub fn amend<T>(
        &self,
        host: &str,
        day: Date,
        change: impl FnOnce(&mut Manifest) -> Result<T>,
    ) -> Result<T> {
        let earlier = Manifest::read(&*self.0.store, host, day)?;
        let mut manifest = earlier.clone();
        let outcome = change(&mut manifest)?;
        manifest.folders.retain(|_, page| *page != Default::default());
        if manifest != earlier {
            manifest.write(&*self.0.store, &self.0.owner, host, day)?;
        }
        Ok(outcome)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.lock.lock().release();
    }
}
