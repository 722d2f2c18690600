//! Writes a large file while its next rows are being made, and past the page cache.
//!
//! Nobody on this machine is about to read it, and caching it would cost a quarter of a row's CPU time
//! and displace the web server's files.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Weak};

use anyhow::Result;
use bytes::Bytes;
use memmap2::{Advice, MmapMut};
use parking_lot::Mutex;
use rustix::fs::{OFlags, fcntl_setfl};
use tokio::sync::Semaphore;

use crate::pool::{Pool, Task};

/// A file up to this size is written at once, through the cache.
const SMALL: usize = 1 << 20;
/// One huge page, which the kernel pins and hands to the disk whole: a third of the CPU of small ones.
const CHUNK: usize = 2 << 20;
/// What a direct write asks of its address, its offset and its length.
const PAGE: usize = 4096;
/// The chunks of all files that may be on their way, as they are while the disk syncs one.
const UNDER_WAY: usize = 2;

/// What a store's large files share.
pub struct Spooler {
    /// Of one thread, since a disk takes a file fastest in order.
    writer: Pool,
    seats: Arc<Semaphore>,
    /// They go with the last large file.
    spare: Mutex<Weak<Spare>>,
}

/// Buffers that have been written out. The kernel would have to clear a new one.
type Spare = Mutex<Vec<MmapMut>>;

pub struct Spool {
    spooler: Arc<Spooler>,
    file: Arc<File>,
    /// All of a file that is still small.
    opening: Vec<Bytes>,
    large: Option<Large>,
}

struct Large {
    spare: Arc<Spare>,
    chunk: Option<MmapMut>,
    length: u64,
    under_way: VecDeque<Task<()>>,
}

impl Spooler {
    pub fn new() -> Arc<Self> {
        let seats = Arc::new(Semaphore::new(UNDER_WAY));
        Arc::new(Self { writer: Pool::new("spool", 1), seats, spare: Mutex::default() })
    }

    pub fn spool(self: &Arc<Self>, file: File) -> Spool {
        Spool { spooler: self.clone(), file: Arc::new(file), opening: Vec::new(), large: None }
    }

    fn begin_large(&self, file: &File) -> Large {
        // A filesystem that has no direct writes takes the same calls through its cache.
        let _ = fcntl_setfl(file, OFlags::DIRECT);
        let mut shared = self.spare.lock();
        let spare = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&spare);
        Large { spare, chunk: None, length: 0, under_way: VecDeque::new() }
    }
}

impl Spool {
    /// An error may be that of an earlier write.
    pub fn write(mut self, bytes: Bytes) -> Result<Self> {
        self.opening.push(bytes);
        if self.large.is_some() || self.opening.iter().map(Bytes::len).sum::<usize>() > SMALL {
            let large = self.large.get_or_insert_with(|| self.spooler.begin_large(&self.file));
            for bytes in self.opening.drain(..) {
                large.append(&bytes, &self.file, &self.spooler)?;
            }
        }
        Ok(self)
    }

    /// The file, once all is written to it. It is not synced.
    pub fn finish(self) -> Result<Arc<File>> {
        self.opening.iter().try_for_each(|bytes| (&*self.file).write_all(bytes))?;
        if let Some(mut large) = self.large {
            large.send(&self.file, &self.spooler)?;
            large.under_way.into_iter().try_for_each(Task::wait)?;
        }
        Ok(self.file)
    }
}

impl Large {
    fn append(&mut self, mut rest: &[u8], file: &Arc<File>, spooler: &Spooler) -> Result<()> {
        while !rest.is_empty() {
            let chunk = match &mut self.chunk {
                Some(chunk) => chunk,
                none => none.insert(self.spare.lock().pop().map_or_else(new_chunk, Ok)?),
            };
            let count = (&mut chunk[self.length as usize % CHUNK..]).write(rest)?;
            (rest, self.length) = (&rest[count..], self.length + count as u64);
            if self.length.is_multiple_of(CHUNK as u64) {
                self.send(file, spooler)?;
            }
        }
        Ok(())
    }

    fn send(&mut self, file: &Arc<File>, spooler: &Spooler) -> Result<()> {
        let Some(chunk) = self.chunk.take() else { return Ok(()) };
        let offset = (self.length - 1) / CHUNK as u64 * CHUNK as u64;
        let (file, spare, size) = (file.clone(), self.spare.clone(), (self.length - offset) as usize);
        let write = move || {
            write_chunk(&file, &chunk[..size], offset)?;
            let mut spare = spare.lock();
            spare.push(chunk);
            spare.truncate(UNDER_WAY);
            Ok(())
        };
        let is_full = || spooler.seats.available_permits() == 0;
        while let Some(oldest) = self.under_way.pop_front_if(|oldest| oldest.is_finished() || is_full()) {
            oldest.wait()?;
        }
        // Other files have the seats.
        let Ok(seat) = spooler.seats.clone().try_acquire_owned() else { return write() };
        self.under_way.push_back(spooler.writer.start(move || {
            let _seat = seat;
            write()
        }));
        Ok(())
    }
}

fn new_chunk() -> io::Result<MmapMut> {
    let chunk = MmapMut::map_anon(CHUNK)?;
    // Only a hint.
    let _ = chunk.advise(Advice::HugePage);
    Ok(chunk)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_holds_no_chunk_in_waiting_while_others_have_the_seats() {
        let (spooler, target) = (Spooler::new(), tempfile::NamedTempFile::new().unwrap());
        let _others = spooler.seats.try_acquire_many(UNDER_WAY as u32).unwrap();
        let content: Bytes = (0..3 * CHUNK + 5).map(|at| (at % 251) as u8).collect();
        let spool = spooler.spool(target.reopen().unwrap()).write(content.clone()).unwrap();
        assert!(spool.large.as_ref().unwrap().under_way.is_empty());
        assert_eq!(target.as_file().metadata().unwrap().len(), 3 * CHUNK as u64);
        spool.finish().unwrap();
        assert!(std::fs::read(&target).unwrap() == content);
    }
}
