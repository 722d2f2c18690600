//! What all of a pipeline's open segments share: the ledger, and the budgets of memory and uploads.

use std::sync::Arc;

use super::registrar::Unregistered;
use super::shelf::Shelf;
use crate::metrics::{Health, OutputMetrics};
use crate::pipeline::plan::WarehousePlan;
use crate::pipeline::run::Run;
use crate::pool::Pool;
use crate::source::progress::Output;
use crate::warehouse::ledger::Ledger;

/// Each takes a thread, which may hold a row group of Parquet.
const MOST_SEALED: usize = 2;

pub struct Dock {
    pub run: Arc<Run>,
    pub plan: WarehousePlan,
    pub ledger: Ledger,
    pub metrics: OutputMetrics,
    health: Arc<Health>,
    unregistered: Option<Arc<Unregistered>>,
    /// Bytes of rows in memory.
    pub buffered: usize,
    pub shelf: Shelf,
    /// Hidden files being written.
    pub uploads: usize,
    /// Hidden files that take no more rows.
    pub sealed: usize,
    /// How many of them may wait while the next is begun.
    pub most_sealed: usize,
    /// The pipeline's own, so that a hung store holds back no other. `None` under `threads = 1`.
    pub sealers: Option<Pool>,
}

impl Dock {
    pub fn new(
        run: &Arc<Run>,
        plan: &WarehousePlan,
        health: Arc<Health>,
        unregistered: Option<Arc<Unregistered>>,
    ) -> Self {
        let ledger =
            Ledger::new(plan.store.clone(), &run.agent.host, &run.plan.name, run.agent.limits.lock_patience);
        let metrics = run.agent.metrics.output(&run.plan.name, Output::Warehouse.name());
        let most_sealed = run.agent.limits.threads.min(MOST_SEALED);
        Self {
            run: run.clone(),
            plan: plan.clone(),
            ledger,
            metrics,
            health,
            unregistered,
            buffered: 0,
            shelf: Shelf::default(),
            uploads: 0,
            sealed: 0,
            most_sealed,
            sealers: (most_sealed > 1).then(|| Pool::new("seal", most_sealed)),
        }
    }

    /// `rows` is `None` for a file of rejects.
    pub fn published(&self, folder: &str, rows: Option<u64>) {
        crate::crash::point("landing.published");
        tracing::debug!(pipeline = self.run.plan.name, folder, rows, "published a segment");
        self.health.succeeded();
        if let Some(rows) = rows {
            self.metrics.files_published.inc();
            self.unregistered.iter().for_each(|unregistered| unregistered.add_changed(folder));
            self.metrics.rows_delivered.inc_by(rows);
        }
    }

    /// The folder turned out to hold rows of ours.
    pub fn found(&self, folder: &str) {
        self.unregistered.iter().for_each(|unregistered| unregistered.add_found(folder));
    }

    /// The size at which a segment is sealed. Sizes are tested between blocks, so this leaves room for
    /// a few: a file just over `segment_size` would take a second HDFS block for its last rows.
    pub fn full_size(&self) -> u64 {
        let size = self.plan.settings.segment_size.0;
        size - (size / 8).min(1 << 20)
    }

    /// The most for `buffered`. Files that stream have buffers too, so each takes a share.
    pub fn budget(&self) -> usize {
        let whole = self.run.agent.limits.buffer_bytes;
        whole - whole / 6 * self.uploads
    }

    /// The lock is held for as long as there is one that may yet be published.
    pub fn has_hidden_files(&self) -> bool {
        self.uploads + self.sealed > 0
    }

    pub fn release_if_idle(&mut self) {
        if !self.has_hidden_files() {
            self.ledger.release();
            self.shelf = Shelf::default();
        }
    }
}
