//! Writes a file while its next rows are being made, and past the page cache.
//!
//! Nobody on this machine is about to read it, and caching it would cost a third of a row's CPU time
//! and displace the web server's files.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use rustix::fs::{OFlags, fcntl_setfl};
use tokio::task::JoinHandle;

use crate::runtime;

/// A multiple of any disk's block size, as a direct write's offset and length must be.
const CHUNK: usize = 1 << 20;
/// What a direct write asks of its address.
const PAGE: usize = 4096;

pub struct Spool {
    file: Arc<File>,
    filling: Chunk,
    /// The chunk before `filling`, on its way to the disk.
    leaving: Option<JoinHandle<io::Result<Chunk>>>,
}

/// `buffer[start..]` begins at a page, and never outgrows its allocation.
struct Chunk {
    buffer: Vec<u8>,
    start: usize,
}

impl Chunk {
    fn new() -> Self {
        let mut buffer = Vec::<u8>::with_capacity(PAGE + CHUNK);
        let start = buffer.as_ptr().align_offset(PAGE);
        buffer.resize(start, 0);
        Self { buffer, start }
    }

    fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..]
    }
}

impl Spool {
    pub fn new(file: File) -> Self {
        Self { file: Arc::new(file), filling: Chunk::new(), leaving: None }
    }

    /// An error may be that of an earlier write.
    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while let Some((part, rest)) = bytes.split_at_checked(CHUNK - self.filling.bytes().len()) {
            self.filling.buffer.extend_from_slice(part);
            bytes = rest;
            let empty = self.wait()?.unwrap_or_else(|| {
                // A filesystem that has no direct writes takes the same calls through its cache.
                let _ = fcntl_setfl(&self.file, OFlags::DIRECT);
                Chunk::new()
            });
            let (file, mut full) = (self.file.clone(), std::mem::replace(&mut self.filling, empty));
            self.leaving = Some(runtime::handle().spawn_blocking(move || {
                (&*file).write_all(full.bytes())?;
                full.buffer.truncate(full.start);
                Ok(full)
            }));
        }
        self.filling.buffer.extend_from_slice(bytes);
        Ok(())
    }

    /// The file, once all is written to it. It is not synced.
    pub fn finish(mut self) -> io::Result<Arc<File>> {
        if self.wait()?.is_some() {
            // The rest is no whole number of blocks.
            fcntl_setfl(&self.file, OFlags::empty())?;
        }
        (&*self.file).write_all(self.filling.bytes())?;
        Ok(self.file)
    }

    fn wait(&mut self) -> io::Result<Option<Chunk>> {
        self.leaving.take().map(|leaving| futures::executor::block_on(leaving)?).transpose()
    }
}
