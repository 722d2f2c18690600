//! What all of a pipeline's open segments share: the ledger, and the budgets of memory and uploads.

use std::sync::Arc;

use super::registrar::Unregistered;
use crate::metrics::{Health, OutputMetrics};
use crate::pipeline::plan::WarehousePlan;
use crate::pipeline::run::Run;
use crate::source::progress::Output;
use crate::warehouse::ledger::Ledger;

pub struct Dock {
    pub run: Arc<Run>,
    pub plan: WarehousePlan,
    pub ledger: Ledger,
    pub metrics: OutputMetrics,
    health: Arc<Health>,
    unregistered: Option<Arc<Unregistered>>,
    /// Bytes of rows in memory.
    pub buffered: usize,
    /// Hidden files being written. The lock is held for as long as there is one.
    pub uploads: usize,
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
        Self {
            run: run.clone(),
            plan: plan.clone(),
            ledger,
            metrics,
            health,
            unregistered,
            buffered: 0,
            uploads: 0,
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

    pub fn release_if_idle(&mut self) {
        if self.uploads == 0 {
            self.ledger.release();
        }
    }
}
