//! One hidden file on HDFS. It gets its name only when every block is synced and its length is right.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

use super::HdfsStore;
use super::session::Session;
use super::writer::Writer;
use crate::warehouse::store::location::child;
use crate::warehouse::store::stage::Stage;
use crate::warehouse::store::{Upload, hidden};
use crate::{crash, retry};

/// The most that one deadline covers.
const STEP: usize = 4 << 20;
const CLEAN_UP_WITHIN: Duration = Duration::from_secs(2);

pub struct HdfsUpload {
    store: HdfsStore,
    session: Arc<Session>,
    folder: String,
    /// From the top of the filesystem.
    hidden: String,
    writer: Stage<Writer>,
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
            let created = sessions.run(&session, Writer::create(client, path, sessions.cluster.block_size));
            Ok(Self {
                writer: Stage::Writing(created.inspect_err(|_| failed.push(hidden.clone()))?),
                store: store.clone(),
                session,
                folder: folder.into(),
                hidden,
                length: 0,
                published: false,
            })
        })?;
        failed.into_iter().for_each(|path| upload.try_to_delete(path));
        crash::point("publish.mkdir");
        Ok(upload)
    }

    fn send(&mut self, mut bytes: Bytes) -> Result<()> {
        while !bytes.is_empty() {
            let step = bytes.split_to(STEP.min(bytes.len()));
            self.length += step.len() as u64;
            self.writer.write(|writer| self.store.sessions.run(&self.session, writer.write(step)))?;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.writer.seal(|writer| self.store.sessions.run(&self.session, writer.close()))
    }

    fn test_length(&self) -> Result<()> {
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

    fn seal(&mut self) -> Result<()> {
        self.close().with_context(|| format!("cannot publish in {}", self.store.location.url(&self.folder)))
    }

    fn publish(mut self: Box<Self>, name: &str) -> Result<()> {
        let path = child(&self.folder, name)?;
        let target = self.store.location.resolve(&path)?;
        self.close()
            .and_then(|()| self.test_length())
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
