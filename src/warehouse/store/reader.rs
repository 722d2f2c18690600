//! A remote file as a blocking reader that holds one chunk at a time.

use std::io::{self, Read};

use anyhow::Result;
use bytes::Bytes;

pub struct ChunkReader<F> {
    /// Gives some of the bytes from an offset on. It is never asked for the end of the file.
    fetch: F,
    length: u64,
    fetched: u64,
    chunk: Bytes,
}

impl<F: FnMut(u64) -> Result<Bytes>> ChunkReader<F> {
    pub fn new(length: u64, fetch: F) -> Self {
        Self { fetch, length, fetched: 0, chunk: Bytes::new() }
    }
}

impl<F: FnMut(u64) -> Result<Bytes>> Read for ChunkReader<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.is_empty() && self.fetched < self.length {
            self.chunk =
                (self.fetch)(self.fetched).map_err(|error| io::Error::other(format!("{error:#}")))?;
            if self.chunk.is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.fetched += self.chunk.len() as u64;
        }
        let part = self.chunk.split_to(buffer.len().min(self.chunk.len()));
        buffer[..part.len()].copy_from_slice(&part);
        Ok(part.len())
    }
}
