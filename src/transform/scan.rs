//! Searches tuned for the short runs of bytes in a log line, where a library call costs more than the search.

use std::ops::Range;

use wide::bytemuck::cast;
use wide::{i8x32, u8x16, u8x32};

/// Counts the bytes that an encoder might have to escape; see [`crate::row::Row::plain`].
#[inline]
pub fn count_special(bytes: &[u8]) -> usize {
    /// The 32 lanes from `n` on end in `n` ones.
    const TAILS: [[u8; 32]; 2] = [[0; 32], [1; 32]];
    let special = |block: &[u8; 32]| -> u8x32 {
        let block: i8x32 = cast(*block);
        // Flipping one bit puts the quote just after the control characters, and the other makes them the least.
        let is_low = (block ^ i8x32::splat(i8::MIN | 2)).simd_lt(i8x32::splat(i8::MIN + 0x21));
        cast(is_low | block.simd_eq(i8x32::splat(b'\\' as i8)))
    };
    let (blocks, rest) = bytes.as_chunks();
    let (Some(last), Some(tail)) = (bytes.last_chunk(), TAILS.as_flattened()[rest.len()..].first_chunk())
    else {
        return bytes.iter().filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\')).count();
    };
    let (mut lanes, mut total) = (special(last) & u8x32::from_array(*tail), 0);
    for group in blocks.chunks(usize::from(u8::MAX) - 1) {
        // A match is minus one.
        lanes = group.iter().fold(lanes, |lanes, block| lanes - special(block));
        total += std::mem::take(&mut lanes).to_array().into_iter().map(u32::from).sum::<u32>() as usize;
    }
    total
}

/// The first `byte` at or after `from`.
#[inline(always)]
pub fn find(byte: u8, bytes: &[u8], from: usize) -> Option<usize> {
    find_any([byte], bytes, from)
}

/// The first of `wanted` at or after `from`.
#[inline(always)]
pub fn find_any<const N: usize>(wanted: [u8; N], bytes: &[u8], from: usize) -> Option<usize> {
    find_spread(wanted.map(u8x16::splat), bytes, from)
}

/// A byte that is looked for in every line, ready for comparing.
#[derive(Clone, Copy)]
pub struct Needle(u8x16);

impl Needle {
    pub fn new(byte: u8) -> Self {
        Self(u8x16::splat(byte))
    }

    /// As [`find`].
    #[inline(always)]
    pub fn find(self, bytes: &[u8], from: usize) -> Option<usize> {
        find_spread([self.0], bytes, from)
    }
}

#[inline(always)]
fn find_spread<const N: usize>(wanted: [u8x16; N], bytes: &[u8], from: usize) -> Option<usize> {
    let matches = |block: &[u8; 32]| {
        let equal = |lanes| u8x32::from_array(*block).simd_eq(cast::<_, u8x32>([lanes; 2]));
        wanted.into_iter().fold(u8x32::splat(0), |found, lanes| found | equal(lanes)).to_bitmask()
    };
    let Some((_, last)) = bytes.split_last_chunk() else {
        std::hint::cold_path();
        let is_wanted = |byte: &u8| wanted.iter().any(|lanes| lanes.to_array()[0] == *byte);
        return Some(from + bytes.get(from..)?.iter().position(is_wanted)?);
    };
    let (mut at, last_at) = (from, bytes.len() - 32);
    while at < last_at {
        if let found @ 1.. = matches(bytes[at..].first_chunk()?) {
            return Some(at + found.trailing_zeros() as usize);
        }
        at += 32;
    }
    let found = (at < bytes.len()).then(|| matches(last) >> (at - last_at))?;
    (found != 0).then(|| at + found.trailing_zeros() as usize)
}

/// The first `one` at or after `from` that has `other` `gap` bytes further on.
#[inline(always)]
pub fn find_pair([one, other]: [u8; 2], gap: usize, bytes: &[u8], from: usize) -> Option<usize> {
    let equal =
        |byte, at: usize| Some(u8x32::from_array(*bytes[at..].first_chunk()?).simd_eq(u8x32::splat(byte)));
    let Some(last_at) = bytes.len().checked_sub(32 + gap) else {
        return (from..bytes.len()).find(|at| bytes[*at] == one && bytes.get(at + gap) == Some(&other));
    };
    let mut at = from;
    while at < last_at + 32 {
        let block = at.min(last_at);
        if let found @ 1.. = (equal(one, block)? & equal(other, block + gap)?).to_bitmask() >> (at - block) {
            return Some(at + found.trailing_zeros() as usize);
        }
        at = block + 32;
    }
    None
}

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The value of `bytes[at]`, if that is one to eight digits. `None` says nothing.
#[inline(always)]
pub fn short_number(bytes: &[u8], at: &Range<u32>) -> Option<i64> {
    const ONES: u64 = u64::MAX / 255;
    let (length @ 1..=8, Some(first)) = (at.end - at.start, at.end.checked_sub(8)) else { return None };
    // The word ends where the digits do, and the bytes before them become leading zeros.
    let digits = (word_at(bytes, first as usize)? ^ (ONES * u64::from(b'0'))) & u64::MAX << (64 - 8 * length);
    if (digits | digits.wrapping_add(ONES * (0x80 - 10))) & (ONES << 7) != 0 {
        return None;
    }
    let twos = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64)
}

/// Whether two texts are the same, with no call for those as long as a time.
#[inline(always)]
pub fn is_same(one: &[u8], other: &[u8]) -> bool {
    match (one.len(), one.len() == other.len()) {
        (16..=32, true) => {
            one.first_chunk::<16>() == other.first_chunk() && one.last_chunk::<16>() == other.last_chunk()
        }
        _ => one == other,
    }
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

    #[cold]
    fn is_at_bytewise(&self, bytes: &[u8], at: usize) -> bool {
        bytes.get(at..at + self.bytes.len()).is_some_and(|there| there.iter().eq(&self.bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcuts_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut byte = || if random.u8(..12) == 0 { random.u8(..) } else { random.u8(b'0'..=b'9') };
            let bytes: Vec<u8> = (0..40).map(|_| byte()).collect();
            let start = random.u32(8..20);
            let at = start..start + random.u32(..10);
            let digits = &bytes[at.start as usize..at.end as usize];
            let is_short = digits.len() <= 8 && digits.iter().all(u8::is_ascii_digit);
            let number = str::from_utf8(digits).ok().and_then(|text| text.parse().ok());
            assert_eq!(short_number(&bytes, &at), number.filter(|_| is_short), "{digits:?}");

            let (one, mut other) = (&bytes[..random.usize(..40)], bytes.clone());
            other[random.usize(..40)] = b'x';
            let other = &other[..one.len() + random.usize(..2)];
            assert_eq!(is_same(one, other), one == other);
        }
    }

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
                let pair = (from..length).find(|at| bytes[*at] == b'"' && bytes.get(at + 3) == Some(&0));
                assert_eq!(find_pair(*b"\"\0", 3, &bytes, from), pair);
                let is_there = bytes.get(from..).is_some_and(|rest| rest.starts_with(literal.as_bytes()));
                assert_eq!(Literal::new(&literal).is_at(&bytes, from), is_there);
            }
        }
        assert_eq!(count_special(&[b'"'; 20_031]), 20_031, "more than a lane holds");
    }
}
