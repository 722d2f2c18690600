//! The Hive metastore: the table, its layout and its partitions.

use anyhow::Result;

use crate::warehouse::layout::Layout;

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
    fn ensure_table(&self, wanted: &Layout, location: &str) -> Result<Layout>;

    /// Makes the files now in the partition's folder count in queries. Follows `ensure_table`.
    fn register(&self, partition: &Partition) -> Result<()>;

    /// Follows `describe` or `ensure_table`.
    fn is_registered(&self, partition: &Partition) -> Result<bool>;
}
