//! Which layout to write: an existing table's own, also while its metastore is down.
//!
//! The warehouse keeps a record of the answer, so that an outage, even with the state lost, holds
//! back no file.

use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::error::is_refusal;
use crate::hive::Metastore;
use crate::pipeline::plan::WarehousePlan;
use crate::position::hash;
use crate::refuse;
use crate::warehouse::layout::Layout;
use crate::warehouse::listing::is_visible;
use crate::warehouse::records;

pub struct Table {
    plan: WarehousePlan,
    owner: String,
    in_use: Mutex<Option<Arc<Layout>>>,
    /// Whether the metastore has the table and `in_use` agrees with it. Held while we ask.
    is_confirmed: Mutex<bool>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Record {
    layout: Layout,
    /// Taken from the configuration, with no metastore to ask and no files to go by.
    is_assumed: bool,
}

impl Table {
    /// `owner` marks our unfinished files among the records.
    pub fn new(plan: &WarehousePlan, owner: String) -> Self {
        let in_use = plan.metastore.is_none().then(|| Arc::new(plan.layout.clone()));
        Self { plan: plan.clone(), owner, in_use: Mutex::new(in_use), is_confirmed: Mutex::new(false) }
    }

    pub fn layout(&self) -> Result<Arc<Layout>> {
        if let Some(layout) = self.in_use.lock().clone() {
            return Ok(layout);
        }
        let outage = match self.confirm() {
            Err(error) if !is_refusal(&error) => error,
            confirmed => {
                return confirmed
                    .and_then(|()| self.in_use.lock().clone().context("the table has no layout"));
            }
        };
        let layout = match self.read_record()? {
            Some(record) => record.layout,
            None if self.plan.store.list("", &is_visible)?.is_empty() => {
                self.write_record(&Record { layout: self.plan.layout.clone(), is_assumed: true })?;
                self.plan.layout.clone()
            }
            None => {
                return Err(outage.context("the table has files, and only the metastore knows their layout"));
            }
        };
        Ok(self.in_use.lock().get_or_insert_with(|| Arc::new(layout)).clone())
    }

    /// Makes sure that the table exists and can read what we write.
    pub fn confirm(&self) -> Result<()> {
        let mut is_confirmed = self.is_confirmed.lock();
        let Some(metastore) = self.plan.metastore.as_deref().filter(|_| !*is_confirmed) else {
            return Ok(());
        };
        let layout = self.ensure(metastore)?;
        *self.in_use.lock() = Some(Arc::new(layout));
        *is_confirmed = true;
        Ok(())
    }

    /// For `--overwrite`, which replaces the files that were written on an assumption.
    pub fn forget_assumption(&self) -> Result<()> {
        match self.read_record()? {
            Some(Record { is_assumed: true, .. }) => records::delete(&*self.plan.store, &self.record_name()),
            _ => Ok(()),
        }
    }

    fn ensure(&self, metastore: &dyn Metastore) -> Result<Layout> {
        let (wanted, location) = (&self.plan.layout, self.plan.store.url(""));
        let existing = metastore.describe(wanted, &location)?;
        let recorded = self.read_record()?;
        if let (Some(Record { layout: assumed, is_assumed: true }), Some(existing)) = (&recorded, &existing)
            && !reads_alike(assumed, existing)
        {
            refuse!(
                "files were written in the default layout while the metastore was down, but the table has another; \
                 replace them with --backfill DATE --overwrite"
            );
        }
        // This also makes the table's folder, which the metastore must never make: see `ensure_table`.
        let mut record = Record { layout: existing.unwrap_or_else(|| wanted.clone()), is_assumed: false };
        if recorded.is_none() {
            self.write_record(&record)?;
        }
        let layout = metastore.ensure_table(wanted, &location)?;
        crate::crash::point("table.ensured");
        if recorded.as_ref().unwrap_or(&record) != &(Record { layout: layout.clone(), is_assumed: false }) {
            record.layout = layout.clone();
            self.write_record(&record)?;
        }
        Ok(layout)
    }

    /// Hosts whose configurations differ each get their own answer.
    fn record_name(&self) -> String {
        format!("layout-{:016x}.json", hash(serde_json::json!(self.plan.layout).to_string().as_bytes()))
    }

    fn read_record(&self) -> Result<Option<Record>> {
        records::read(&*self.plan.store, &self.record_name())
    }

    fn write_record(&self, record: &Record) -> Result<()> {
        records::write(&*self.plan.store, &self.owner, &self.record_name(), record)
    }
}

fn reads_alike(written: &Layout, table: &Layout) -> bool {
    let same_names = written
        .columns
        .iter()
        .zip(&table.columns)
        .all(|(ours, its)| ours.name.eq_ignore_ascii_case(&its.name));
    (written.format, &written.text) == (table.format, &table.text) && same_names
}
