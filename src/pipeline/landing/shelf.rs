//! Buffers for the rows of large segments, used again once their rows are packed.
//!
//! The allocator would hand them back to the kernel, which would have to clear them for the next rows.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

/// What a large segment gathers in one buffer.
pub const CHUNK: usize = 256 << 10;
/// Sizes are tested between blocks, so a buffer has room for a few more.
const CAPACITY: usize = 2 * CHUNK;

type Buffers = Mutex<Vec<Vec<u8>>>;

/// It holds no more than were in use at once, and frees them when it is dropped.
#[derive(Default)]
pub struct Shelf {
    buffers: Arc<Buffers>,
    /// Only as many come back. A segment that never streamed may have a buffer just like ours.
    taken: usize,
}

struct Lent {
    rows: Vec<u8>,
    shelf: Weak<Buffers>,
}

impl Shelf {
    pub fn take(&mut self) -> Vec<u8> {
        self.taken += 1;
        self.buffers.lock().pop().unwrap_or_else(|| Vec::with_capacity(CAPACITY))
    }

    /// The buffer comes back when the last of these bytes is dropped.
    pub fn lend(&mut self, rows: Vec<u8>) -> Bytes {
        if rows.capacity() != CAPACITY || self.taken == 0 {
            return rows.into();
        }
        self.taken -= 1;
        Bytes::from_owner(Lent { rows, shelf: Arc::downgrade(&self.buffers) })
    }
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.rows
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if let Some(shelf) = self.shelf.upgrade() {
            self.rows.clear();
            shelf.lock().push(std::mem::take(&mut self.rows));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_comes_back_empty_and_only_when_nobody_reads_it() {
        let mut shelf = Shelf::default();
        let mut rows = shelf.take();
        rows.extend_from_slice(b"one\ntwo\n");
        let address = rows.as_ptr();
        let second = shelf.lend(rows).slice(4..);
        let other = shelf.take();
        assert_ne!(other.as_ptr(), address);
        assert_eq!(second, "two\n");
        drop(second);
        let again = shelf.take();
        assert_eq!((again.as_ptr(), again.len()), (address, 0));
    }

    #[test]
    fn it_keeps_no_more_than_it_gave_out() {
        let mut shelf = Shelf::default();
        let _streaming = shelf.take();
        (0..10).for_each(|_| drop(shelf.lend(Vec::with_capacity(CAPACITY))));
        assert_eq!(shelf.buffers.lock().len(), 1);
    }
}
