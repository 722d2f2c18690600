//! Buffers for the rows of streaming segments, used again once their rows are packed.
//!
//! The allocator would hand them back to the kernel, which would have to clear them for the next rows.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

/// What a streaming segment gathers between writes.
pub const CHUNK: usize = 256 << 10;
/// Sizes are tested between blocks, so a buffer has room for a few more.
const CAPACITY: usize = 2 * CHUNK;

type Buffers = Mutex<Vec<Vec<u8>>>;

/// It holds no more than were in use at once, and frees them when it is dropped.
#[derive(Default)]
pub struct Shelf(Arc<Buffers>);

struct Lent {
    rows: Vec<u8>,
    shelf: Weak<Buffers>,
}

impl Shelf {
    pub fn take(&self) -> Vec<u8> {
        self.0.lock().pop().unwrap_or_else(|| Vec::with_capacity(CAPACITY))
    }

    /// The buffer comes back when the last of these bytes is dropped.
    pub fn lend(&self, rows: Vec<u8>) -> Bytes {
        match rows.capacity() {
            CAPACITY => Bytes::from_owner(Lent { rows, shelf: Arc::downgrade(&self.0) }),
            _ => rows.into(),
        }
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
        let shelf = Shelf::default();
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
}
