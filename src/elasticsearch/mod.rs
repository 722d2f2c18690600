//! Rows into Elasticsearch or OpenSearch. Every document gets a verdict of its own, and sending one
//! again is harmless, since its index and `_id` depend on the row alone.
//!
//! [`Documents`] encodes rows into a [`Batch`], with no I/O; a [`Client`] delivers it.

mod admission;
mod audit;
mod batch;
mod bulk;
mod client;
mod cluster;
mod documents;
mod index_name;
mod login;
mod mapping;
mod reply;
mod templates;
mod throttle;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

pub use self::batch::Batch;
pub use self::client::Client;
pub use self::documents::Documents;
use crate::position::Origin;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Created,
    /// The index already held it.
    Present,
    /// A fault of the document itself: sending it again would change nothing.
    Refused(Arc<str>),
    /// Its index cannot take it now. Other indices may.
    IndexHeld(Arc<str>),
    /// A fault of the cluster or the network. The document may or may not have arrived.
    Failed(Arc<str>),
}

#[derive(Debug, Default)]
pub struct Delivery {
    /// One for each document of the batch, in its order.
    pub verdicts: Vec<Verdict>,
    /// Requests that had to be made again, in whole or in part.
    pub retries: u64,
}

pub trait Search: Send + Sync {
    /// How large the next batch should be. It shrinks under pressure and grows back.
    fn batch_bytes(&self) -> usize;

    /// Returns within a bounded time, whatever the cluster does.
    fn deliver(&self, batch: &mut Batch) -> Delivery;

    /// Tries reach, login and the privilege to write, and says what it found. Leaves nothing behind.
    fn check(&self) -> Result<String>;

    fn existing_indices(&self, indices: &[Arc<str>]) -> Result<HashSet<Arc<str>>>;

    /// The positions of those `documents`, each an index and an id, that the cluster lacks.
    fn missing(&self, documents: &[(Arc<str>, String)]) -> Result<Vec<usize>>;

    /// Deletes documents of `origin` across the index pattern, refreshed or not, and counts them.
    /// `ids` and `during` each narrow the choice.
    fn delete(&self, origin: Origin, ids: Option<&[String]>, during: Option<Range<Timestamp>>)
    -> Result<u64>;
}
