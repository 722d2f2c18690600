//! Finds the files at a URL. Hidden ones are passed over, as Hadoop passes them over.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use anyhow::Result;

use super::urls;
use crate::config::store::{HdfsSettings, ObjectSettings};
use crate::pipeline::plan::Plan;
use crate::source::patterns::split_path;
use crate::warehouse::listing::{is_visible, path_in};
use crate::warehouse::store::{self, Store};

/// What `hdfs dfs -put` calls a file until it is whole.
const BEING_COPIED: &str = "._COPYING_";

/// One client for each filesystem or bucket, however many FILEs and days lie in it.
pub struct Stores {
    hdfs: HdfsSettings,
    object: ObjectSettings,
    by_root: HashMap<String, Arc<dyn Store>>,
}

pub struct Place {
    store: Arc<dyn Store>,
    path: String,
}

#[derive(Clone)]
pub struct RemoteFile {
    pub store: Arc<dyn Store>,
    pub path: String,
    pub url: String,
    /// As stored, and as listed. It is never zero.
    pub size: u64,
}

impl Stores {
    pub fn of(plan: &Plan) -> Self {
        let settings = &plan.config.settings;
        let (source, warehouse) = (&settings.source, settings.warehouse.as_ref());
        // The source's settings are for another store than the pipeline's own table.
        let source = (!plan.is_rebuild()).then_some(source);
        let hdfs = source.and_then(|source| source.hdfs.as_ref()).or(warehouse.map(|own| &own.hdfs));
        let object = source.and_then(|source| source.s3.as_ref()).or(warehouse.map(|own| &own.s3));
        Self {
            hdfs: hdfs.cloned().unwrap_or_default(),
            object: object.cloned().unwrap_or_default(),
            by_root: HashMap::new(),
        }
    }

    pub fn find(&mut self, url: &str) -> Result<Place> {
        let (root, path) = urls::split(url);
        let store = match self.by_root.entry(root) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let store = store::open(new.key(), &self.hdfs, &self.object)?;
                new.insert(store)
            }
        };
        Ok(Place { store: store.clone(), path })
    }
}

impl Place {
    /// The file that it is, or those in it and in the folders that `enters` accepts, in the order
    /// of their paths. `None` if there is nothing of that name.
    pub fn files(&self, enters: &dyn Fn(&str) -> bool) -> Result<Option<Vec<RemoteFile>>> {
        let mut files = Vec::new();
        if self.walk(&self.path, enters, &mut files)? || self.path.is_empty() {
            files.sort_by(|one, other| one.path.cmp(&other.path));
            return Ok(Some(files));
        }
        let (parent, name) = split_path(&self.path);
        let entry = self.store.list(parent, &|listed| listed == name)?.pop();
        Ok(entry.map(|entry| Vec::from_iter(self.file(self.path.clone(), &entry))))
    }

    /// Returns whether `folder` holds anything at all.
    fn walk(&self, folder: &str, enters: &dyn Fn(&str) -> bool, files: &mut Vec<RemoteFile>) -> Result<bool> {
        let entries = self.store.list(folder, &|_| true)?;
        let is_hidden = |name: &str| name.is_empty() || !is_visible(name) || name.ends_with(BEING_COPIED);
        for entry in entries.iter().filter(|entry| !is_hidden(&entry.name)) {
            let path = path_in(folder, &entry.name);
            if entry.is_folder && enters(&self.store.url(&path)) {
                self.walk(&path, enters, files)?;
            }
            files.extend(self.file(path, entry));
        }
        Ok(!entries.is_empty())
    }

    fn file(&self, path: String, entry: &store::Entry) -> Option<RemoteFile> {
        let (store, url) = (self.store.clone(), self.store.url(&path));
        (!entry.is_folder && entry.length > 0).then_some(RemoteFile { store, path, url, size: entry.length })
    }
}
