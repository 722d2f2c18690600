//! Writes a large file while its next rows are being made, and past the page cache.
//!
//! Nobody on this machine is about to read it, and caching it would cost a quarter of a row's CPU time
//! and displace the web server's files.

use std::fs::File;
use std::io::{self, Write};
use std::iter;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use bytes::Bytes;
use rustix::fs::{OFlags, fcntl_setfl};

const CHUNK: usize = 1 << 20;
/// What a direct write asks of its address, its offset and its length.
const PAGE: usize = 4096;
/// Chunks that may wait, as they do while the disk syncs another file.
const QUEUED: usize = 4;
const LULL: Duration = Duration::from_millis(10);

pub struct Spool {
    file: File,
    gathered: Vec<Bytes>,
    /// Started by the first whole chunk.
    writer: Option<Writer>,
}

/// Its thread ends with the queue, or at an error.
struct Writer {
    queue: SyncSender<Vec<Bytes>>,
    thread: JoinHandle<io::Result<()>>,
}

impl Spool {
    pub fn new(file: File) -> Self {
        Self { file, gathered: Vec::new(), writer: None }
    }

    /// An error may be that of an earlier write.
    pub fn write(mut self, mut bytes: Bytes) -> io::Result<Self> {
        while let room = CHUNK - self.gathered.iter().map(Bytes::len).sum::<usize>()
            && bytes.len() >= room
        {
            self.gathered.push(bytes.split_to(room));
            let writer = match &mut self.writer {
                Some(writer) => writer,
                none => none.insert(Writer::start(self.file.try_clone()?)?),
            };
            if writer.queue.send(std::mem::take(&mut self.gathered)).is_err() {
                return Err(self.finish().err().unwrap_or_else(|| io::ErrorKind::BrokenPipe.into()));
            }
        }
        self.gathered.push(bytes);
        Ok(self)
    }

    /// The file, once all is written to it. It is not synced.
    pub fn finish(mut self) -> io::Result<File> {
        match self.writer {
            Some(Writer { queue, thread }) => {
                // If the thread has ended, its own result says why.
                let _ = queue.send(self.gathered);
                drop(queue);
                thread.join().map_err(|_| io::Error::other("the thread that writes a file panicked"))??;
            }
            None => self.gathered.iter().try_for_each(|bytes| self.file.write_all(bytes))?,
        }
        Ok(self.file)
    }
}

impl Writer {
    fn start(file: File) -> io::Result<Self> {
        let (queue, chunks) = sync_channel(QUEUED);
        Ok(Self {
            queue,
            thread: Builder::new().name("spool".to_owned()).spawn(|| write_direct(file, chunks))?,
        })
    }
}

/// Only the last of `chunks` may be short.
fn write_direct(file: File, chunks: Receiver<Vec<Bytes>>) -> io::Result<()> {
    // A filesystem that has no direct writes takes the same calls through its cache.
    let _ = fcntl_setfl(&file, OFlags::DIRECT);
    let mut offset = 0;
    while let Ok(first) = chunks.recv() {
        // A file that waits for rows holds no buffer.
        let mut buffer = Vec::<u8>::with_capacity(PAGE + CHUNK);
        let start = buffer.as_ptr().align_offset(PAGE);
        for chunk in iter::once(first).chain(iter::from_fn(|| chunks.recv_timeout(LULL).ok())) {
            buffer.resize(start, 0);
            chunk.into_iter().for_each(|bytes| buffer.extend_from_slice(&bytes));
            write_chunk(&file, &buffer[start..], offset)?;
            offset += CHUNK as u64;
        }
    }
    Ok(())
}

fn write_chunk(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    let pages = &bytes[..bytes.len() / PAGE * PAGE];
    // What is left goes through the cache: the file's last bytes, or all that a filesystem with
    // stricter rules has refused. Any other cause of a failure shows again.
    let written = file.write_all_at(pages, offset).map_or(0, |()| pages.len());
    if written < bytes.len() {
        fcntl_setfl(file, OFlags::empty())?;
        file.write_all_at(&bytes[written..], offset + written as u64)?;
    }
    Ok(())
}
