//! Small JSON files of logferry's own, in `_logferry/` under the warehouse URL, which Hive ignores.

use std::io::Read;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::store::Store;

pub const FOLDER: &str = "_logferry";
const LARGEST: u64 = 64 << 20;

/// `path` is relative to the records' folder.
pub fn read<T: DeserializeOwned>(store: &dyn Store, path: &str) -> Result<Option<T>> {
    let path = format!("{FOLDER}/{path}");
    let Some(file) = store.read(&path)? else { return Ok(None) };
    let mut bytes = Vec::new();
    file.take(LARGEST)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", store.url(&path)))?;
    serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged; delete it", store.url(&path)))
}

/// Replaces the record whole. `owner` marks the unfinished file, so that its leftovers can be removed.
pub fn write(store: &dyn Store, owner: &str, path: &str, record: &impl Serialize) -> Result<()> {
    let path = format!("{FOLDER}/{path}");
    let (folder, name) = path.rsplit_once('/').unwrap_or((FOLDER, &path));
    store.fence(folder, owner, &|_| false)?;
    let mut upload = store.create(folder, owner)?;
    upload.write(serde_json::to_vec(record)?.into())?;
    upload.publish(name)
}

pub fn delete(store: &dyn Store, path: &str) -> Result<()> {
    store.delete(&format!("{FOLDER}/{path}"))
}
