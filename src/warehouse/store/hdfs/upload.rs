//! One hidden file on HDFS. It gets its name only when every block is synced and its length is right.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use hdfs_native::file::FileWriter;
use hdfs_native::{Client, HdfsError, WriteOptions};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::HdfsStore;
use super::session::Session;
use crate::warehouse::store::location::child;
use crate::warehouse::store::{Upload, hidden};
use crate::{crash, retry};

/// Bytes that DataNodes have not yet acknowledged. The library alone would queue 13 MB.
const WINDOW: usize = 2 << 20;
/// The unit of the window. A packet that is not yet full holds on to two at most.
const PIECE: usize = 256 << 10;
/// The most that one deadline covers.
const STEP: usize = 4 << 20;
/// A window that stays shut for this long may mean a failed DataNode.
const STALL: Duration = Duration::from_secs(1);
const CLEAN_UP_WITHIN: Duration = Duration::from_secs(2);

pub struct HdfsUpload {
    store: HdfsStore,
    session: Arc<Session>,
    folder: String,
    /// From the top of the filesystem.
    hidden: String,
    /// Each call takes the writer and gives it back only on success. After any failure the library
    /// would close a short file without complaint.
    writer: Option<FileWriter>,
    window: Arc<Semaphore>,
    length: u64,
    published: bool,
}

impl HdfsUpload {
    pub fn create(store: &HdfsStore, folder: &str, owner: &str) -> Result<Self> {
        let sessions = &store.sessions;
        // Each attempt has its own name, so that one that lands late cannot replace the live file.
        let mut failed = Vec::new();
        let upload = retry::briefly(|| {
            let hidden = store.location.resolve(&child(folder, &hidden::fresh_name(owner))?)?;
            let session = sessions.current()?;
            let (client, path) = (sessions.client(&session)?, hidden.clone());
            let created = sessions.run(&session, create(client, path, sessions.cluster.block_size));
            Ok(Self {
                writer: Some(created.inspect_err(|_| failed.push(hidden.clone()))?),
                store: store.clone(),
                session,
                folder: folder.into(),
                hidden,
                window: Arc::new(Semaphore::new(WINDOW)),
                length: 0,
                published: false,
            })
        })?;
        failed.into_iter().for_each(|path| upload.try_to_delete(path));
        crash::point("publish.mkdir");
        Ok(upload)
    }

    fn take_writer(&mut self) -> Result<FileWriter> {
        self.writer.take().context("an earlier write failed")
    }

    fn send(&mut self, mut bytes: Bytes) -> Result<()> {
        let block_size = self.store.sessions.cluster.block_size;
        while !bytes.is_empty() {
            let left_in_block = block_size - self.length % block_size;
            let step = bytes.split_to(left_in_block.min(STEP.min(bytes.len()) as u64) as usize);
            self.length += step.len() as u64;
            // A sync reaches the current block only, and the library closes a full one unsynced.
            let ends_block = step.len() as u64 == left_in_block;
            let (mut writer, window) = (self.take_writer()?, self.window.clone());
            self.writer = Some(self.store.sessions.run(&self.session, async move {
                write(&mut writer, step, &window).await?;
                if ends_block {
                    sync(&mut writer).await?;
                }
                Ok(writer)
            })?);
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let mut writer = self.take_writer()?;
        let unsynced = !self.length.is_multiple_of(self.store.sessions.cluster.block_size);
        self.store.sessions.run(&self.session, async move {
            if unsynced {
                sync(&mut writer).await?;
            }
            writer.close().await
        })?;
        crash::point("publish.sync");
        let stored = self.store.file_length(&self.hidden)?.context("its hidden file was deleted")?;
        ensure!(stored == self.length, "it holds {stored} of {} bytes", self.length);
        Ok(())
    }

    fn rename(&self, target: &str) -> Result<()> {
        let sessions = &self.store.sessions;
        let mut asked = false;
        retry::briefly(|| {
            // The reply may have been lost. Repeating is safe: only one rename can find the hidden file.
            if std::mem::replace(&mut asked, true) && self.store.file_length(&self.hidden)?.is_none() {
                ensure!(self.store.file_length(target)? == Some(self.length), "its hidden file was deleted");
                return Ok(());
            }
            let session = sessions.current()?;
            let (client, from, to) = (sessions.client(&session)?, self.hidden.clone(), target.to_owned());
            sessions.run(&session, async move { client.rename(&from, &to, true).await })
        })
    }

    /// One short attempt. What it leaves, `fence` removes.
    fn try_to_delete(&self, path: String) {
        let sessions = &self.store.sessions;
        let deleted = sessions.client(&self.session).and_then(|client| {
            let deadline = CLEAN_UP_WITHIN.min(sessions.cluster.timeout);
            sessions.run_within(deadline, &self.session, async move { client.delete(&path, false).await })
        });
        if let Err(error) = deleted {
            tracing::debug!(error = format!("{error:#}"), "a hidden file stays until the next attempt");
        }
    }
}

impl Upload for HdfsUpload {
    fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.send(bytes)
            .with_context(|| format!("cannot write to {}", self.store.location.url(&self.folder)))?;
        crash::point("publish.write");
        Ok(())
    }

    fn publish(mut self: Box<Self>, name: &str) -> Result<()> {
        let path = child(&self.folder, name)?;
        let target = self.store.location.resolve(&path)?;
        self.close()
            .and_then(|()| self.rename(&target))
            .with_context(|| format!("cannot publish {}", self.store.location.url(&path)))?;
        self.published = true;
        crash::point("publish.rename");
        Ok(())
    }
}

impl Drop for HdfsUpload {
    fn drop(&mut self) {
        if !self.published {
            self.try_to_delete(self.hidden.clone());
            // A writer that was never closed leaves its tasks and its socket running.
            self.store.sessions.retire(&self.session);
        }
    }
}

/// One call where the folder exists. Folders that the NameNode makes by itself would ignore the umask.
async fn create(client: Client, path: String, block_size: u64) -> hdfs_native::Result<FileWriter> {
    let options = WriteOptions::default().block_size(block_size).create_parent(false);
    match client.create(&path, &options).await {
        Err(HdfsError::FileNotFound(_)) => make_parent(&client, &path).await?,
        created => return created,
    }
    client.create(&path, &options).await
}

async fn make_parent(client: &Client, path: &str) -> hdfs_native::Result<()> {
    let Some((parent, _)) = path.rsplit_once('/').filter(|(parent, _)| !parent.is_empty()) else {
        return Ok(());
    };
    match client.mkdirs(parent, 0o777, false).await {
        Err(HdfsError::FileNotFound(_)) => Box::pin(make_parent(client, parent)).await?,
        made => return made,
    }
    client.mkdirs(parent, 0o777, false).await
}

/// Bytes that hold their share of the window until the library drops them, which it does on their ack.
struct Piece {
    bytes: Bytes,
    _share: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

async fn write(writer: &mut FileWriter, mut step: Bytes, window: &Arc<Semaphore>) -> hdfs_native::Result<()> {
    while !step.is_empty() {
        let bytes = step.split_to(PIECE.min(step.len()));
        let share = tokio::time::timeout(STALL, window.clone().acquire_many_owned(bytes.len() as u32)).await;
        if share.is_err() {
            // The library replaces a failed DataNode only inside a call, and this one waits for the acks.
            sync(writer).await?;
        }
        writer
            .write_bytes(Bytes::from_owner(Piece { bytes, _share: share.ok().and_then(Result::ok) }))
            .await?;
    }
    Ok(())
}

/// HDFS cannot sync an erasure-coded file. The refusal leaves the writer sound.
async fn sync(writer: &mut FileWriter) -> hdfs_native::Result<()> {
    match writer.hsync().await {
        Err(HdfsError::OperationFailed(reason)) if reason.contains("erasure-coded") => Ok(()),
        other => other,
    }
}
