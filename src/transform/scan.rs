//! Searches tuned for the short runs of bytes in a log line, where a library call costs more than the search.

use wide::{u8x32, u8x64};

/// Counts the bytes that an encoder might have to escape; see [`crate::row::Row::plain`].
#[inline]
pub fn count_special(bytes: &[u8]) -> usize {
    let special = |block: &[u8; 64]| {
        let block = u8x64::from_array(*block);
        let is_control = block.min(u8x64::splat(0x1f)).simd_eq(block);
        (is_control | block.simd_eq(u8x64::splat(b'"')) | block.simd_eq(u8x64::splat(b'\\'))).to_bitmask()
    };
    let (blocks, rest) = bytes.as_chunks();
    let in_rest = match bytes.last_chunk() {
        Some(last) => special(last).unbounded_shr(64 - rest.len() as u32).count_ones() as usize,
        None => rest.iter().filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\')).count(),
    };
    in_rest + blocks.iter().map(|block| special(block).count_ones() as usize).sum::<usize>()
}

/// The first `byte` at or after `from`.
#[inline(always)]
pub fn find(byte: u8, bytes: &[u8], from: usize) -> Option<usize> {
    find_any([byte], bytes, from)
}

/// The first of `wanted` at or after `from`.
#[inline(always)]
pub fn find_any<const N: usize>(wanted: [u8; N], bytes: &[u8], from: usize) -> Option<usize> {
    let matches = |block: &[u8; 32]| {
        let equal = |byte| u8x32::from_array(*block).simd_eq(u8x32::splat(byte));
        wanted.into_iter().fold(u8x32::splat(0), |found, byte| found | equal(byte)).to_bitmask()
    };
    let (mut at, mut rest) = (from, bytes.get(from..)?);
    while let Some((block, after)) = rest.split_first_chunk() {
        if let found @ 1.. = matches(block) {
            return Some(at + found.trailing_zeros() as usize);
        }
        (at, rest) = (at + 32, after);
    }
    let Some(last) = bytes.last_chunk() else {
        return Some(at + rest.iter().position(|byte| wanted.contains(byte))?);
    };
    let found = matches(last).unbounded_shr(32 - rest.len() as u32);
    (found != 0).then(|| at + found.trailing_zeros() as usize)
}

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// Text of a format's own, which is mostly short enough to compare as one word.
pub struct Literal {
    pub bytes: Vec<u8>,
    word: u64,
    mask: u64,
}

impl Literal {
    pub fn new(text: &str) -> Self {
        let word = |byte: fn(u8) -> u8| {
            text.bytes().take(8).rfold(0, |word, next| word << 8 | u64::from(byte(next)))
        };
        Self { bytes: text.into(), word: word(|byte| byte), mask: word(|_| 0xff) }
    }

    #[inline(always)]
    pub fn is_at(&self, bytes: &[u8], at: usize) -> bool {
        match word_at(bytes, at) {
            Some(word) if self.bytes.len() <= 8 => word & self.mask == self.word,
            _ => self.is_at_bytewise(bytes, at),
        }
    }

    #[inline(never)]
    fn is_at_bytewise(&self, bytes: &[u8], at: usize) -> bool {
        bytes.get(at..at + self.bytes.len()).is_some_and(|there| there.iter().eq(&self.bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_search_agrees_with_the_plain_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..300 {
            let alphabet = &b"\"\\\0\x1f!#\x80\xa2 abcdefghijklmnop"[..random.usize(1..=25)];
            let bytes: Vec<u8> = (0..length).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let special = bytes.iter().filter(|byte| matches!(byte, 0..0x20 | b'"' | b'\\'));
            assert_eq!(count_special(&bytes), special.count(), "{bytes:?}");
            let literal = "\"".repeat(random.usize(..11));
            for from in (0..length + 2).rev().take(80) {
                assert_eq!(find(b'"', &bytes, from), (from..length).find(|at| bytes[*at] == b'"'));
                let either = (from..length).find(|at| b"ab".contains(&bytes[*at]));
                assert_eq!(find_any(*b"ab", &bytes, from), either);
                let is_there = bytes.get(from..).is_some_and(|rest| rest.starts_with(literal.as_bytes()));
                assert_eq!(Literal::new(&literal).is_at(&bytes, from), is_there);
            }
        }
    }
}
