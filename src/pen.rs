//! Appends the many short pieces of one row to a buffer.
//!
//! A `Vec` stores and reloads its length around every write, and copies by a call. A [`Pen`] keeps its
//! place in a register, and copies a short piece as one block of fixed size.

use std::hint::cold_path;
use std::ops::Range;
use std::ptr;

const BLOCK: usize = 32;

/// What it wrote is in the buffer once it is dropped. Hand it only to functions that are inlined.
pub struct Pen<'a> {
    out: &'a mut Vec<u8>,
    /// The unwritten part of `out`'s allocation. All before it is initialised.
    spare: Range<*mut u8>,
}

/// Text that goes into many rows, such as a key.
#[derive(Clone, Debug, Default)]
pub struct Snippet {
    head: [u8; BLOCK],
    whole: Box<[u8]>,
}

impl Snippet {
    pub fn new(text: &[u8]) -> Self {
        Self { head: std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)), whole: text.into() }
    }
}

impl<'a> Pen<'a> {
    #[inline(always)]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { spare: spare_of(out), out }
    }

    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        self.extend(&[byte]);
    }

    #[inline(always)]
    pub fn extend(&mut self, bytes: &[u8]) {
        self.extend_part(bytes, bytes.len());
    }

    /// Appends the first `count` bytes of `block`, by copying all of it.
    #[inline(always)]
    pub fn extend_part(&mut self, block: &[u8], count: usize) {
        assert!(count <= block.len());
        self.reserve(block.len());
        // SAFETY: `spare` has room for `block`, which cannot lie in a buffer that we borrow mutably.
        unsafe {
            ptr::copy_nonoverlapping(block.as_ptr(), self.spare.start, block.len());
            self.spare.start = self.spare.start.add(count);
        }
    }

    /// Appends `text[at]`. Up to a few hundred bytes it makes no call, around which the caller would
    /// have to save its registers.
    #[inline(always)]
    pub fn extend_range(&mut self, text: &[u8], at: &Range<u32>) {
        let (start, end) = (at.start as usize, at.end as usize);
        let length = end.wrapping_sub(start);
        if length <= BLOCK
            && let Some(block) = text.get(start..start + BLOCK)
        {
            return self.extend_part(block, length);
        }
        let piece = &text[start..end];
        if !(BLOCK..=16 * BLOCK).contains(&length) {
            cold_path();
            return self.extend(piece);
        }
        // The first block ends where the rest is whole blocks.
        let (odd, blocks) = piece.as_rchunks::<BLOCK>();
        self.extend_part(&piece[..BLOCK], odd.len());
        blocks.iter().for_each(|block| self.extend(block));
    }

    #[inline(always)]
    pub fn extend_snippet(&mut self, Snippet { head, whole }: &Snippet) {
        if whole.len() > BLOCK {
            cold_path();
            return self.extend(whole);
        }
        self.extend_part(head, whole.len())
    }

    #[inline(always)]
    fn reserve(&mut self, count: usize) {
        if self.spare.end.addr() - self.spare.start.addr() < count {
            cold_path();
            self.lend(|out| out.reserve(count));
        }
    }

    /// Lets `write` have the buffer itself, with all that was written so far.
    #[inline(always)]
    pub fn lend(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.settle();
        // If `write` panics, `drop` must not set the length from a place in a former allocation.
        self.spare = ptr::null_mut()..ptr::null_mut();
        write(self.out);
        self.spare = spare_of(self.out);
    }

    #[inline(always)]
    fn settle(&mut self) {
        if !self.spare.start.is_null() {
            // SAFETY: `spare` lies in the allocation, and all before it is initialised.
            unsafe { self.out.set_len(self.spare.start.addr() - self.out.as_ptr().addr()) }
        }
    }
}

impl Drop for Pen<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.settle();
    }
}

#[inline(always)]
fn spare_of(out: &mut Vec<u8>) -> Range<*mut u8> {
    let Range { start, end } = out.spare_capacity_mut().as_mut_ptr_range();
    start.cast()..end.cast()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_appends_what_a_vec_would() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let text: Vec<u8> = (0..random.usize(..700)).map(|_| random.u8(..)).collect();
            let (mut out, mut expected) = (Vec::with_capacity(random.usize(..70)), Vec::new());
            for _ in 0..3 {
                let mut pen = Pen::new(&mut out);
                for _ in 0..random.usize(..8) {
                    let start = random.usize(..=text.len());
                    let end = random.usize(start..=text.len());
                    let piece = &text[start..end];
                    match random.u8(..5) {
                        0 => piece.iter().for_each(|byte| pen.push(*byte)),
                        1 => pen.extend_part(&text[start..], piece.len()),
                        2 => pen.extend_range(&text, &(start as u32..end as u32)),
                        3 => pen.extend_snippet(&Snippet::new(piece)),
                        _ => pen.lend(|out| out.extend_from_slice(piece)),
                    }
                    expected.extend_from_slice(piece);
                }
            }
            assert_eq!(out, expected);
        }
    }

    #[test]
    fn a_borrower_that_panics_leaves_the_buffer_sound() {
        let mut out = b"kept".to_vec();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let mut pen = Pen::new(&mut out);
            pen.extend(&[b'x'; 100]);
            pen.lend(|out| {
                *out = b"other".to_vec();
                panic!("on purpose");
            });
        }));
        assert!(outcome.is_err());
        assert_eq!(out, b"other");
    }
}
