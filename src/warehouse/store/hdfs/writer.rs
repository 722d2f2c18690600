//! The library's file writer, with bounded memory and every block synced.
//!
//! Each call takes the writer and gives it back only on success, because after any failure the
//! library would close a short file without complaint.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hdfs_native::file::FileWriter;
use hdfs_native::{Client, HdfsError, Result, WriteOptions};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};

/// Bytes that DataNodes have not yet acknowledged. The library alone would queue 13 MB.
const WINDOW: usize = 2 << 20;
/// The unit of the window. A packet that is not yet full holds on to two at most.
const PIECE: usize = 256 << 10;
/// A window that stays shut for this long may mean a failed DataNode.
const STALL: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
/// A sync that took longer was busy with the file's bytes, which says nothing of the NameNode.
const LONGEST_FIRST_PAUSE: Duration = Duration::from_millis(25);

pub struct Writer {
    file: FileWriter,
    client: Client,
    path: String,
    block_size: u64,
    length: u64,
    window: Arc<Semaphore>,
}

impl Writer {
    /// One call where the folder exists. Folders that the NameNode makes by itself would ignore the umask.
    pub async fn create(client: Client, path: String, block_size: u64) -> Result<Self> {
        let options = WriteOptions::default().block_size(block_size).create_parent(false);
        let file = match client.create(&path, &options).await {
            Err(HdfsError::FileNotFound(_)) => {
                make_parent(&client, &path).await?;
                client.create(&path, &options).await?
            }
            created => created?,
        };
        Ok(Self { file, client, path, block_size, length: 0, window: Arc::new(Semaphore::new(WINDOW)) })
    }

    pub async fn write(mut self, mut rest: Bytes) -> Result<Self> {
        while !rest.is_empty() {
            let left_in_block = self.block_size - self.length % self.block_size;
            let size = left_in_block.min(PIECE.min(rest.len()) as u64);
            let share = timeout(STALL, self.window.clone().acquire_many_owned(size as u32)).await;
            if share.is_err() {
                // The library replaces a failed DataNode only inside a call, and this one waits for the acks.
                self.sync().await?;
            }
            let piece = Piece {
                bytes: rest.split_to(size as usize),
                _share: share.ok().and_then(|share| share.ok()),
            };
            self.file.write_bytes(Bytes::from_owner(piece)).await?;
            self.length += size;
            // A sync reaches the current block only, and the library closes a full one unsynced.
            if size == left_in_block {
                self.sync().await?;
            }
        }
        Ok(self)
    }

    /// When `complete` outruns the DataNode's report, as it often does, the library sleeps for half a
    /// second. So this watches for the report, and then asks again at once.
    pub async fn close(mut self) -> Result<()> {
        let started = Instant::now();
        if !self.length.is_multiple_of(self.block_size) {
            self.sync().await?;
        }
        // The sync shows how long this cluster takes over such a step, so a slow one is asked less.
        let pause = started.elapsed().clamp(SHORTEST_PAUSE, LONGEST_FIRST_PAUSE);
        tokio::select! {
            biased;
            closed = self.file.close() => return closed,
            () = last_block_reported(&self.client, &self.path, self.length, pause) => {}
        }
        match self.file.close().await {
            // The first request closed the file after all.
            Err(_) if self.client.recover_lease(&self.path).await? => Ok(()),
            closed => closed,
        }
    }

    /// HDFS cannot sync an erasure-coded file. The refusal leaves the writer sound.
    async fn sync(&mut self) -> Result<()> {
        match self.file.hsync().await {
            Err(HdfsError::OperationFailed(reason)) if reason.contains("erasure-coded") => Ok(()),
            other => other,
        }
    }
}

/// A reader's length leaves out the last block until its writer has ended it and a DataNode has reported it.
async fn last_block_reported(client: &Client, path: &str, length: u64, mut pause: Duration) {
    loop {
        sleep(pause).await;
        let asked = Instant::now();
        let is_reported = client.read(path).await.is_ok_and(|file| file.file_length() as u64 == length);
        pause = pause.max(asked.elapsed());
        if is_reported {
            // A reply may be on its way.
            return sleep(pause).await;
        }
        pause *= 2;
    }
}

async fn make_parent(client: &Client, path: &str) -> Result<()> {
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
