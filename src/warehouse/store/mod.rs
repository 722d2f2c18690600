//! The seam between the warehouse and the filesystem or object store that holds it.
//!
//! Paths are relative to the store's URL and `/`-separated; `""` is the root. Calls block, and each
//! has a deadline. An error means that the outcome is unknown.

mod hdfs;
mod hidden;
mod local;
mod location;
mod object;
mod reader;
mod stage;

use std::io::Read;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;

use self::location::{Location, Scheme};
use crate::config::store::{HdfsSettings, ObjectSettings};
use crate::error::Refusal;

/// The store at `url`. Opening writes nothing and uses no network; every failure is a [`Refusal`].
pub fn open(url: &str, hdfs: &HdfsSettings, object: &ObjectSettings) -> Result<Arc<dyn Store>> {
    let open = || -> Result<Arc<dyn Store>> {
        let location = Location::parse(url)?;
        Ok(match location.scheme {
            Scheme::File => Arc::new(local::LocalStore::new(location)),
            Scheme::Hdfs => Arc::new(hdfs::HdfsStore::open(location, hdfs)?),
            Scheme::S3 | Scheme::Oss => Arc::new(object::ObjectStore::open(location, object)?),
        })
    };
    open().map_err(|error| Refusal(format!("{error:#}")).into())
}

/// Whether `url` is well formed and of a known scheme.
pub fn check_url(url: &str) -> Result<(), String> {
    Location::parse(url).map(drop).map_err(|error| format!("{error:#}"))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub is_folder: bool,
    pub length: u64,
}

pub trait Store: Send + Sync {
    /// The absolute URL of `path`, as Hive and people should see it. It holds no secret.
    fn url(&self, path: &str) -> String;

    /// The entries of `folder` whose names `keep` accepts. A missing folder is empty,
    /// and so is a file. Hidden files are entries too.
    fn list(&self, folder: &str, keep: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>>;

    /// Ends every unfinished upload of `owner` in `folder`, so that none can land later, then lists
    /// as [`Self::list`] does. The caller holds `owner`'s lock and has no upload of its own there.
    ///
    /// An object store completes a `publish` that it cannot call back. So after a failed `publish`,
    /// fence before publishing or deleting anything else of that owner's in the folder.
    fn fence(&self, folder: &str, owner: &str, keep: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>>;

    /// Makes `folder` and its parents, and starts a hidden file in it, unique to this call.
    fn create(&self, folder: &str, owner: &str) -> Result<Box<dyn Upload>>;

    /// `None` if there is no such file, or if `path` is a folder.
    fn read(&self, path: &str) -> Result<Option<Box<dyn Read + Send>>>;

    /// Deletes a file or an empty folder. A missing one is no error.
    fn delete(&self, path: &str) -> Result<()>;
}

/// A file that readers cannot see yet. Dropping it gives it up; what that leaves, `fence` removes.
pub trait Upload: Send {
    fn write(&mut self, bytes: Bytes) -> Result<()>;

    /// Ends the writing, and does the slow part of `publish` that no reader can see.
    fn seal(&mut self) -> Result<()> {
        Ok(())
    }

    /// Seals if need be, tests the length, and renames to `name` in the same folder, replacing what is there.
    fn publish(self: Box<Self>, name: &str) -> Result<()>;
}

/// `cause`, with the first remedy whose sign it holds in any letter case.
fn advise(cause: &str, remedies: &[(&str, &str)]) -> anyhow::Error {
    let (cause, lower) = (cause.trim_end_matches([' ', ':', '.']), cause.to_lowercase());
    match remedies.iter().find(|(sign, _)| lower.contains(&sign.to_lowercase())) {
        Some((_, remedy)) => anyhow::anyhow!("{cause}; {remedy}"),
        None => anyhow::anyhow!("{cause}"),
    }
}
