//! Publishing without a rename. An upload has up to three hidden objects:
//!
//! | Ending | Holds | Written |
//! |---|---|---|
//! | `parts` | the id of a multipart upload | before its first part |
//! | `tmp` | the bytes | at `publish` |
//! | `intent` | the file's name | once the bytes are whole |
//!
//! The bytes are then copied to that name, and the hidden objects deleted, bytes first.
//!
//! Any request may land after its deadline. Only the copy makes a file visible, and it is sent only
//! when bytes and intent are both stored. So [`settle`] repeats the copy when it finds both, which
//! makes a late one change nothing, and throws away either when it is alone.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use object_store::ObjectStoreExt;
use object_store::multipart::{MultipartStore, PartId};

use super::bucket::Bucket;
use crate::warehouse::store::location::child;
use crate::warehouse::store::{Upload, hidden};
use crate::{crash, refuse, runtime};

const BYTES: &str = "tmp";
const PARTS: &str = "parts";
const INTENT: &str = "intent";
/// The least that S3 allows, since a part is held in memory.
const PART_SIZE: usize = 5 << 20;
/// The most that S3 copies in one request.
const LARGEST: u64 = 5 << 30;
const CLEAN_UP_WITHIN: Duration = Duration::from_secs(2);

pub struct ObjectUpload {
    bucket: Arc<Bucket>,
    folder: String,
    hidden: String,
    /// Less than a part.
    buffer: Vec<u8>,
    multipart: Option<(String, Vec<PartId>)>,
    length: u64,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Writing,
    Spoiled,
    /// The bytes may be stored.
    Closed,
    /// The copy may be on its way, so only [`settle`] may remove anything.
    Promised,
}

impl ObjectUpload {
    pub fn new(bucket: Arc<Bucket>, folder: &str, owner: &str) -> Result<Self> {
        let hidden = child(folder, &hidden::fresh_name(owner))?;
        bucket.key(&hidden)?;
        crash::point("publish.mkdir");
        let (folder, stage) = (folder.into(), Stage::Writing);
        Ok(Self { bucket, folder, hidden, buffer: Vec::new(), multipart: None, length: 0, stage })
    }

    fn append(&mut self, mut bytes: Bytes) -> Result<()> {
        ensure!(self.stage == Stage::Writing, "an earlier write failed");
        self.stage = Stage::Spoiled;
        self.length += bytes.len() as u64;
        if self.length > LARGEST {
            refuse!("a file in an object store can be 5 GiB at most");
        }
        while !bytes.is_empty() {
            self.buffer.extend_from_slice(&bytes.split_to(bytes.len().min(PART_SIZE - self.buffer.len())));
            if self.buffer.len() == PART_SIZE {
                self.send_part()?;
            }
        }
        self.stage = Stage::Writing;
        Ok(())
    }

    fn send_part(&mut self) -> Result<()> {
        let (bucket, key) = (&self.bucket, self.bucket.key(&self.hidden)?);
        let (id, parts) = match &mut self.multipart {
            Some(begun) => begun,
            none => {
                let id = bucket.call(async || bucket.client.create_multipart(&key).await)?;
                let begun = none.insert((id.clone(), Vec::new()));
                bucket.put(&hidden::with_ending(&self.hidden, PARTS), id.into())?;
                begun
            }
        };
        let (part, number) = (Bytes::from(std::mem::take(&mut self.buffer)), parts.len());
        parts
            .push(bucket.call(async || bucket.client.put_part(&key, id, number, part.clone().into()).await)?);
        Ok(())
    }

    /// Stores all the bytes under the hidden name.
    fn close(&mut self) -> Result<()> {
        ensure!(self.stage == Stage::Writing, "an earlier write failed");
        self.stage = Stage::Closed;
        if self.multipart.is_some() && !self.buffer.is_empty() {
            self.send_part()?;
        }
        let (bucket, key) = (&self.bucket, self.bucket.key(&self.hidden)?);
        if let Some((id, parts)) = &self.multipart {
            // After a lost reply the id is unknown to the server. The length then tells.
            bucket.find(async || bucket.client.complete_multipart(&key, id, parts.clone()).await)?;
        } else {
            bucket.put(&self.hidden, std::mem::take(&mut self.buffer).into())?;
        }
        crash::point("publish.sync");
        let stored = bucket.head(&self.hidden)?.context("its hidden object was deleted")?.size;
        ensure!(stored == self.length, "it holds {stored} of {} bytes", self.length);
        Ok(())
    }

    fn reveal(&mut self, name: &str, target: &str) -> Result<()> {
        let intent = hidden::with_ending(&self.hidden, INTENT);
        self.bucket.put(&intent, name.to_owned().into())?;
        self.stage = Stage::Promised;
        crash::point("publish.intent");
        ensure!(self.bucket.copy(&self.hidden, target)?, "its hidden object was deleted");
        crash::point("publish.rename");
        self.hidden_paths().try_for_each(|path| self.bucket.delete(&path))
    }

    /// Those that may exist, in the order to delete them.
    fn hidden_paths(&self) -> impl Iterator<Item = String> {
        let closed = matches!(self.stage, Stage::Closed | Stage::Promised);
        let endings = [(BYTES, closed), (INTENT, closed), (PARTS, self.multipart.is_some())];
        endings
            .into_iter()
            .filter(|(_, used)| *used)
            .map(|(ending, _)| hidden::with_ending(&self.hidden, ending))
    }
}

impl Upload for ObjectUpload {
    fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.append(bytes)
            .with_context(|| format!("cannot write to {}", self.bucket.location.url(&self.folder)))?;
        crash::point("publish.write");
        Ok(())
    }

    fn publish(mut self: Box<Self>, name: &str) -> Result<()> {
        let target = child(&self.folder, name)?;
        self.bucket.key(&target)?;
        self.close()
            .and_then(|()| self.reveal(name, &target))
            .with_context(|| format!("cannot publish {}", self.bucket.location.url(&target)))
    }
}

impl Drop for ObjectUpload {
    fn drop(&mut self) {
        if self.stage == Stage::Promised {
            return;
        }
        let bucket = &self.bucket;
        // One short attempt. What it leaves, `fence` removes.
        let _ = runtime::call(CLEAN_UP_WITHIN, async {
            if let Some((id, _)) = &self.multipart {
                match bucket.client.abort_multipart(&bucket.key(&self.hidden)?, id).await {
                    Err(object_store::Error::NotFound { .. }) => {}
                    other => other?,
                }
            }
            for path in self.hidden_paths() {
                bucket.client.delete(&bucket.key(&path)?).await?;
            }
            Ok(())
        });
    }
}

/// Completes or undoes the upload in `folder` that left the hidden object at `path`.
pub fn settle(bucket: &Bucket, folder: &str, path: &str) -> Result<()> {
    let [bytes, intent, parts] = [BYTES, INTENT, PARTS].map(|ending| hidden::with_ending(path, ending));
    if let Some(id) = bucket.record(&parts)? {
        let key = bucket.key(&bytes)?;
        bucket.find(async || bucket.client.abort_multipart(&key, &id).await)?;
    }
    if let Some(name) = bucket.record(&intent)? {
        bucket.copy(&bytes, &child(folder, &name)?)?;
    }
    [bytes, intent, parts].iter().try_for_each(|path| bucket.delete(path))
}
