//! `hdfs://`, spoken natively. Every call has a deadline, and an outage leaks no task or socket.

mod cluster;
mod explain;
mod session;
mod upload;
mod writer;

use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use hdfs_native::file::FileReader;

use self::cluster::Cluster;
use self::session::{Session, Sessions, found};
use self::upload::HdfsUpload;
use super::location::Location;
use super::reader::ChunkReader;
use super::{Entry, Store, Upload, hidden};
use crate::config::store::HdfsSettings;
use crate::retry;

/// The NameNode's own page size.
const ENTRIES_PER_STEP: usize = 1000;
const BYTES_PER_READ: usize = 2 << 20;

#[derive(Clone)]
pub struct HdfsStore {
    location: Location,
    sessions: Arc<Sessions>,
}

impl HdfsStore {
    pub fn open(mut location: Location, settings: &HdfsSettings) -> Result<Self> {
        let cluster = Cluster::new(&location.authority, settings)?;
        location.authority.clone_from(&cluster.authority);
        Ok(Self { location, sessions: Arc::new(Sessions::new(cluster)) })
    }

    /// `None` for a folder too. `path` is from the top of the filesystem.
    fn file_length(&self, path: &str) -> Result<Option<u64>> {
        let status =
            self.sessions.repeat(path, |client, path| async move { client.get_file_info(&path).await })?;
        Ok(status.filter(|status| !status.isdir).map(|status| status.length as u64))
    }

    fn list_once(&self, folder: &str, keep: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        let session = self.sessions.current()?;
        let mut listing = self.sessions.client(&session)?.list_status_iter(folder, false).into_stream();
        let mut entries = Vec::new();
        loop {
            let next_page = found(async move {
                let page: Vec<_> = listing.by_ref().take(ENTRIES_PER_STEP).try_collect().await?;
                Ok((page, listing))
            });
            let Some((page, rest)) = self.sessions.run(&session, next_page)? else { return Ok(Vec::new()) };
            // The listing of a file is the file itself.
            for status in page.iter().filter(|status| status.path != folder) {
                let name = status.path.rsplit('/').next().unwrap_or_default();
                if keep(name) {
                    entries.push(Entry {
                        name: name.into(),
                        is_folder: status.isdir,
                        length: status.length as u64,
                    });
                }
            }
            if page.len() < ENTRIES_PER_STEP {
                return Ok(entries);
            }
            listing = rest;
        }
    }

    /// The file's blocks are fixed here, so a reader never mixes two versions of it.
    fn open_file(&self, path: &str) -> Result<Option<(Arc<Session>, FileReader)>> {
        if self.file_length(path)?.is_none() {
            return Ok(None);
        }
        retry::briefly(|| {
            let session = self.sessions.current()?;
            let (client, path) = (self.sessions.client(&session)?, path.to_owned());
            let file = self.sessions.run(&session, found(async move { client.read(&path).await }))?;
            Ok(file.map(|file| (session, file)))
        })
    }
}

impl Store for HdfsStore {
    fn url(&self, path: &str) -> String {
        self.location.url(path)
    }

    fn list(&self, folder: &str, keep: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        let path = self.location.resolve(folder)?;
        retry::briefly(|| self.list_once(&path, keep))
            .with_context(|| format!("cannot list {}", self.url(folder)))
    }

    fn fence(&self, folder: &str, owner: &str, keep: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        hidden::fence(self, folder, owner, keep, |path| self.delete(path))
    }

    fn create(&self, folder: &str, owner: &str) -> Result<Box<dyn Upload>> {
        let upload = HdfsUpload::create(self, folder, owner);
        Ok(Box::new(upload.with_context(|| format!("cannot create a file in {}", self.url(folder)))?))
    }

    fn read(&self, path: &str) -> Result<Option<Box<dyn Read + Send>>> {
        let failure = format!("cannot read {}", self.url(path));
        let opened = self.open_file(&self.location.resolve(path)?).context(failure.clone())?;
        let Some((session, file)) = opened else { return Ok(None) };
        let (sessions, length, file) = (self.sessions.clone(), file.file_length(), Arc::new(file));
        let fetch = move |offset: u64| -> Result<Bytes> {
            let offset = offset as usize;
            let size = BYTES_PER_READ.min(length - offset);
            let read = || {
                let file = file.clone();
                sessions.run(&session, async move { file.read_range(offset, size).await })
            };
            // The session may hold an encryption key that the DataNodes no longer know.
            retry::briefly(read)
                .inspect_err(|_| _ = sessions.retire(&session))
                .with_context(|| failure.clone())
        };
        Ok(Some(Box::new(ChunkReader::new(length as u64, fetch))))
    }

    fn delete(&self, path: &str) -> Result<()> {
        let target = self.location.resolve(path)?;
        let deleted =
            self.sessions.repeat(&target, |client, path| async move { client.delete(&path, false).await });
        deleted.map(drop).with_context(|| format!("cannot delete {}", self.url(path)))
    }
}
