//! Keeps one table, and its partitions, in step with the files that logferry writes.
//!
//! Every step looks before it acts and may be repeated, so any number of agents can race through it
//! and a crash leaves nothing half done.

use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::calls::{Calls, Declined};
use super::endpoint::Endpoint;
use super::location::same_folder;
use super::objects::{Registration, Storage, Table, TableName};
use super::reconcile::{self, Fit};
use super::registration::{self, check_partition, has_row_counts, without_statistics};
use super::{ExistingPartition, ExistingTable, Metastore, Partition, definition, spark};
use crate::config::hive::HiveSettings;
use crate::config::problem::Problems;
use crate::error::Refusal;
use crate::retry::Backoff;
use crate::warehouse::layout::{Column, Layout};

const RACE_ROUNDS: usize = 6;
/// Each comes with all its columns, and a reply's size is limited.
const PARTITIONS_PER_CALL: usize = 20;

pub struct Client {
    calls: Calls,
    table_name: String,
    add_columns: Option<bool>,
    known: Mutex<Option<Arc<Known>>>,
}

/// The table as it was last seen, and the layout that files are written in.
struct Known {
    table: Table,
    layout: Layout,
    location: String,
}

impl Client {
    /// Checks the settings. The first call connects.
    pub fn new(settings: &HiveSettings, problems: &mut Problems) -> Option<Self> {
        let name = problems.check("hive.table", TableName::parse(&settings.table));
        let (endpoint, name) = Endpoint::new(settings, problems).zip(name)?;
        Some(Self {
            table_name: name.to_string(),
            calls: Calls::new(endpoint, name),
            add_columns: settings.add_columns,
            known: Mutex::default(),
        })
    }

    /// The table as it is, for reading its files. A missing or unreadable one is a `Refusal`.
    pub fn read_table(&self) -> Result<ExistingTable> {
        self.or_refuse(reconcile::read(&self.existing()?))
    }

    /// Every partition that queries read. A table with no partition keys has one, with no values.
    pub fn read_partitions(&self) -> Result<Vec<ExistingPartition>> {
        let table = self.existing()?;
        let properties = table.properties();
        let format = reconcile::file_format(&table.storage(), &properties);
        let existing = |values, storage: Storage| ExistingPartition {
            partition: Partition { values, location: storage.location() },
            has_tables_format: reconcile::file_format(&storage, &properties) == format,
        };
        if table.keys().is_empty() {
            return Ok(vec![existing(Vec::new(), table.storage())]);
        }
        let failure = || format!("cannot list the partitions of table {}", self.table_name);
        let mut partitions = Vec::new();
        for names in self.calls.get_partition_names().with_context(failure)?.chunks(PARTITIONS_PER_CALL) {
            let found = self.calls.get_partitions_by_names(names).with_context(failure)?;
            partitions.extend(found.iter().map(|found| existing(found.values(), found.storage())));
        }
        Ok(partitions)
    }

    fn existing(&self) -> Result<Table> {
        self.or_refuse(self.look_up()?.ok_or_else(|| "does not exist".to_owned()))
    }

    fn look_up(&self) -> Result<Option<Table>> {
        self.calls.get_table().with_context(|| format!("cannot look up table {}", self.table_name))
    }

    fn or_refuse<T>(&self, outcome: Result<T, String>) -> Result<T> {
        outcome.map_err(|reason| Refusal(format!("table {} {reason}", self.table_name)).into())
    }

    fn known(&self) -> Result<Arc<Known>> {
        self.known.lock().clone().with_context(|| format!("table {} has not been found yet", self.table_name))
    }

    fn remember(&self, table: Table, fit: Fit, location: &str) -> Layout {
        let known = Known { table, layout: fit.layout.clone(), location: location.to_owned() };
        let before = self.known.lock().replace(Arc::new(known));
        if !fit.left_out.is_empty() && before.is_none_or(|before| before.layout != fit.layout) {
            tracing::warn!(
                table = self.table_name,
                fields = reconcile::names(&fit.left_out),
                "the table has no column for these fields, so its files leave them out; \
                 set `hive.add_columns = true` to add them, or list the others in `warehouse.columns`"
            );
        }
        fit.layout
    }

    fn create(&self, layout: &Layout, location: &str) -> Result<()> {
        self.or_refuse(reconcile::check_names(layout))?;
        let table = definition::new_table(self.calls.name(), self.calls.user(), layout, location);
        let create = || {
            self.calls.ensure_database()?;
            crate::crash::point("hive.database_created");
            self.calls.create_table(table)
        };
        if create().with_context(|| format!("cannot create table {}", self.table_name))? {
            tracing::info!(table = self.table_name, location, "created the table");
        }
        crate::crash::point("hive.table_created");
        Ok(())
    }

    fn ensure_once(&self, wanted: &Layout, location: &str) -> Result<Option<Layout>> {
        let Some(table) = self.look_up()? else { return self.create(wanted, location).map(|()| None) };
        let fit = self.or_refuse(reconcile::fit(&table, wanted, location, self.add_columns))?;
        if fit.added.is_empty() {
            return Ok(Some(self.remember(table, fit, location)));
        }
        self.add_columns(table, &fit.added).map(|()| None)
    }

    fn add_columns(&self, table: Table, added: &[Column]) -> Result<()> {
        let (storage, columns) = (table.storage().appending(added), reconcile::names(added));
        let mut properties = table.properties();
        spark::append_columns(&mut properties, added, table.keys().len());
        self.calls
            .alter_table(table.with_storage(storage).with_properties(&properties))
            .with_context(|| format!("cannot add the columns ({columns}) to table {}", self.table_name))?;
        tracing::info!(table = self.table_name, columns, "added columns to the table");
        crate::crash::point("hive.columns_added");
        Ok(())
    }

    /// The table as it is now, if it still reads our files. `None` after mending one that was dropped,
    /// or that lost our new columns to another agent's change.
    fn refresh(&self, known: &Known) -> Result<Option<Table>> {
        let Known { layout, location, .. } = known;
        let Some(table) = self.look_up()? else { return self.create(layout, location).map(|()| None) };
        let lost = self.or_refuse(reconcile::refit(&table, layout, location, self.add_columns))?;
        if !lost.is_empty() {
            return self.add_columns(table, &lost).map(|()| None);
        }
        let known = Known { table: table.clone(), layout: layout.clone(), location: location.clone() };
        *self.known.lock() = Some(Arc::new(known));
        Ok(Some(table))
    }

    fn find(&self, known: &Known, partition: &Partition) -> Result<Option<Registration>> {
        let values =
            self.or_refuse(registration::values(&known.table, &known.layout.partition_keys, partition))?;
        let found = self.calls.get_partition(&values)?;
        let respelt = registration::as_hive_spells(&known.table, &values);
        if found.is_some() || respelt == values {
            return Ok(found);
        }
        // A second partition on the same folder would show each row twice.
        let found = self.calls.get_partition(&respelt)?;
        Ok(found.filter(|found| same_folder(&found.storage().location(), &partition.location)))
    }

    fn register_once(&self, partition: &Partition) -> Result<Option<()>> {
        let known = self.known()?;
        if known.layout.partition_keys.is_empty() {
            let Some(table) = self.refresh(&known)? else { return Ok(None) };
            let properties = table.properties();
            if has_row_counts(&properties) {
                self.calls.alter_table(table.with_properties(&without_statistics(properties)))?;
            }
            return Ok(Some(()));
        }
        if let Some(found) = self.find(&known, partition)? {
            return self.bring_up_to_date(found, &known.table, partition).map(Some);
        }
        let Some(table) = self.refresh(&known)? else { return Ok(None) };
        let values = self.or_refuse(registration::values(&table, &known.layout.partition_keys, partition))?;
        self.or_refuse(registration::check_values(&table, &values))?;
        let new = Registration::new(self.calls.name(), &values, table.storage().at(&partition.location));
        crate::crash::point("hive.before_partition");
        let is_added = self.calls.add_partition(new)?;
        crate::crash::point("hive.partition_added");
        Ok(is_added.then_some(()))
    }

    /// A partition keeps the columns that it was added with, and Hive answers `count(*)` from its statistics.
    fn bring_up_to_date(&self, found: Registration, table: &Table, partition: &Partition) -> Result<()> {
        self.or_refuse(check_partition(&found, table, partition))?;
        let (storage, properties) = (found.storage(), found.properties());
        let columns = table.storage().columns();
        let lacking = columns.get(storage.columns().len()..).unwrap_or_default();
        if lacking.is_empty() && !has_row_counts(&properties) {
            return Ok(());
        }
        self.calls.alter_partition(found.with(storage.appending(lacking), &without_statistics(properties)))
    }
}

impl Metastore for Client {
    fn describe(&self, wanted: &Layout, location: &str) -> Result<Option<Layout>> {
        let Some(table) = self.look_up()? else {
            return self.or_refuse(reconcile::check_names(wanted)).map(|()| None);
        };
        let fit = self.or_refuse(reconcile::fit(&table, wanted, location, self.add_columns))?;
        Ok(Some(self.remember(table, fit, location)))
    }

    fn ensure_table(&self, wanted: &Layout, location: &str) -> Result<Layout> {
        settle(|| self.ensure_once(wanted, location))
    }

    fn register(&self, partition: &Partition) -> Result<()> {
        settle(|| self.register_once(partition))
            .with_context(|| format!("cannot register {:?} in {}", partition.location, self.table_name))
    }

    fn is_registered(&self, partition: &Partition) -> Result<bool> {
        // `describe` found no table.
        let Ok(known) = self.known() else { return Ok(false) };
        if known.layout.partition_keys.is_empty() {
            return Ok(self
                .look_up()?
                .is_some_and(|table| same_folder(&table.storage().location(), &known.location)));
        }
        let found = self
            .find(&known, partition)
            .with_context(|| format!("cannot look up {:?} in {}", partition.location, self.table_name))?;
        Ok(found.is_some_and(|found| check_partition(&found, &known.table, partition).is_ok()))
    }
}

/// Repeats `step` until it finds nothing left to do. The loser of a race is not always told that the
/// object exists: it may get any error of the metastore's database, so those earn another look too.
fn settle<T>(mut step: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let mut backoff = Backoff::default();
    for _ in 1..RACE_ROUNDS {
        match step() {
            Ok(Some(done)) => return Ok(done),
            Ok(None) => {}
            Err(error) if error.is::<Declined>() => std::thread::sleep(backoff.next_delay()),
            Err(error) => return Err(error),
        }
    }
    step()?.context("the metastore accepts each change and then does not show it")
}
