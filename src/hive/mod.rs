//! The Hive metastore: the table, its layout and its partitions.

mod calls;
mod client;
mod connection;
mod definition;
mod endpoint;
mod location;
mod objects;
mod reconcile;
mod registration;
mod sasl;
mod session;
mod socket;
mod spark;
#[cfg(test)]
mod tests;
mod thrift;

use anyhow::Result;

pub use self::client::Client;
pub use self::definition::ddl;
pub use self::location::same_folder;
use crate::warehouse::layout::{Column, Layout};

/// A table as its files are read back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExistingTable {
    /// `partition_keys` are in the table's order.
    pub layout: Layout,
    pub location: String,
    pub partition_columns: Vec<Column>,
    pub skipped: Skipped,
}

/// How many lines at each end of every file are not rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Skipped {
    pub header: usize,
    pub footer: usize,
}

/// A partition as its files are read back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExistingPartition {
    pub partition: Partition,
    pub has_tables_format: bool,
}

/// One partition folder, with its unescaped values in the order of `Layout::partition_keys`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    pub values: Vec<String>,
    pub location: String,
}

/// One table in one metastore. Calls block, have a deadline, and can be repeated.
pub trait Metastore: Send + Sync {
    /// The layout to write, if the table exists: its own, reconciled with `wanted`. Changes nothing.
    /// A table that cannot take our files, or lies elsewhere than `location`, is a `Refusal`.
    fn describe(&self, wanted: &Layout, location: &str) -> Result<Option<Layout>>;

    /// As [`Self::describe`], after creating the database and the table, or adding new columns to it.
    ///
    /// Make the folder at `location` first. A metastore that makes a table's or a database's folder
    /// itself, and then loses a race to create it, deletes that folder with all that others put there.
    fn ensure_table(&self, wanted: &Layout, location: &str) -> Result<Layout>;

    /// Makes the files now in the partition's folder count in queries. Follows `ensure_table`.
    /// A table with no partition keys has one partition, with no values.
    fn register(&self, partition: &Partition) -> Result<()>;

    /// Follows `describe` or `ensure_table`.
    fn is_registered(&self, partition: &Partition) -> Result<bool>;
}
