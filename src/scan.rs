//! Searches tuned for the short runs of bytes in a log line, where a library call costs more than the search.

use std::ops::{Deref, Range};

use wide::bytemuck::cast;
use wide::{i8x16, u8x16, u8x32};

/// Flags the bytes that an encoder might have to escape; see [`crate::row::Row::plain`].
#[inline(always)]
fn special(block: u8x16) -> u8x16 {
    // Flipping one bit puts the quote just after the control characters, and the rest makes them the greatest.
    let is_low = (cast::<_, i8x16>(block) ^ i8x16::splat(0x7d)).simd_gt(i8x16::splat(0x5e));
    cast::<_, u8x16>(is_low) | block.simd_eq(u8x16::splat(b'\\'))
}

#[inline(always)]
fn halves(block: &[u8; 32], flag: impl Fn(u8x16) -> u8x16) -> u8x32 {
    let [low, high] = cast::<_, [u8x16; 2]>(*block);
    cast([flag(low), flag(high)])
}

#[inline]
pub fn count_special(bytes: &[u8]) -> usize {
    /// The 32 lanes from `n` on end in `n` ones.
    const TAILS: [[u8; 32]; 2] = [[0; 32], [1; 32]];
    let (blocks, rest) = bytes.as_chunks();
    let (Some(last), Some(tail)) = (bytes.last_chunk(), TAILS.as_flattened()[rest.len()..].first_chunk())
    else {
        return flags_of_short(bytes, special).count_ones() as usize;
    };
    let (mut lanes, mut total) = (halves(last, special) & u8x32::from_array(*tail), 0);
    for group in blocks.chunks(usize::from(u8::MAX) - 1) {
        // A match is minus one.
        lanes = group.iter().fold(lanes, |lanes, block| lanes - halves(block, special));
        total += std::mem::take(&mut lanes).to_array().into_iter().map(u32::from).sum::<u32>() as usize;
    }
    total
}

/// The first control character, quote or backslash at or after `from`.
#[inline(always)]
pub fn find_special(bytes: &[u8], from: usize) -> Option<usize> {
    find_flagged(bytes, from, special)
}

/// The first `byte` at or after `from`.
#[inline(always)]
pub fn find(byte: u8, bytes: &[u8], from: usize) -> Option<usize> {
    find_any([byte], bytes, from)
}

/// The first of `wanted` at or after `from`.
#[inline(always)]
pub fn find_any<const N: usize>(wanted: [u8; N], bytes: &[u8], from: usize) -> Option<usize> {
    let equal = |block: u8x16, byte| block.simd_eq(u8x16::splat(byte));
    find_flagged(bytes, from, |block| wanted.iter().fold(u8x16::ZERO, |any, byte| any | equal(block, *byte)))
}

/// A byte that is looked for in every line, ready for comparing.
#[derive(Clone, Copy)]
pub struct Needle {
    lanes: u8x16,
    usual_distance: usize,
}

impl Needle {
    pub fn new(byte: u8) -> Self {
        Self { lanes: u8x16::splat(byte), usual_distance: 0 }
    }

    /// A guess at how far away it is, of less than 16 bytes. 0 is none.
    pub fn mostly_after(self, usual_distance: usize) -> Self {
        assert!(usual_distance < 16);
        Self { usual_distance, ..self }
    }

    /// As [`find`].
    #[inline(always)]
    pub fn find(&self, bytes: &[u8], from: usize) -> Option<usize> {
        find_flagged(bytes, from, |block| block.simd_eq(self.lanes))
    }

    /// The first of this byte and the special ones, which is mostly near.
    #[inline(always)]
    pub fn find_or_special(&self, bytes: &[u8], from: usize) -> Option<usize> {
        let flag = |block: u8x16| block.simd_eq(self.lanes) | special(block);
        let usual = self.usual_distance;
        match block_at(bytes, from).map(|near| flag(u8x16::from_array(*near)).to_bitmask()) {
            // The CPU goes on from a guess without waiting for the search, which then only confirms it.
            Some(found) if usual > 0 && found << (31 - usual) == 1 << 31 => Some(from + usual),
            Some(found @ 1..) => Some(from + found.trailing_zeros() as usize),
            _ => find_flagged(bytes, from, flag),
        }
    }
}

#[inline(always)]
fn find_flagged(bytes: &[u8], from: usize, flag: impl Fn(u8x16) -> u8x16 + Copy) -> Option<usize> {
    let mut at = from;
    while let Some(block) = block_at(bytes, at) {
        if let found @ 1.. = halves(block, flag).to_bitmask() {
            return Some(at + found.trailing_zeros() as usize);
        }
        at += 32;
    }
    if at >= bytes.len() {
        return None;
    }
    let found = match bytes.last_chunk() {
        Some(last) => halves(last, flag).to_bitmask() >> (at + 32 - bytes.len()),
        None => flags_of_short(bytes, flag) >> at,
    };
    (found != 0).then(|| at + found.trailing_zeros() as usize)
}

/// A bit for each of fewer than 32 bytes, from two reads that overlap.
#[inline(never)]
fn flags_of_short(bytes: &[u8], flag: impl Fn(u8x16) -> u8x16) -> u32 {
    let bits = |block: [u8; 16]| flag(u8x16::from_array(block)).to_bitmask();
    if let Some((first, last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        bits(*first) | bits(*last) << (bytes.len() - 16)
    } else if let Some((first, last)) = bytes.first_chunk::<8>().zip(bytes.last_chunk()) {
        let both = bits(cast([*first, *last]));
        both & 0xff | (both >> 8) << (bytes.len() - 8)
    } else {
        let word = bytes.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte));
        bits(cast([word.to_le(), 0])) & !(u32::MAX << bytes.len())
    }
}

/// The `N` bytes from `at` on.
#[inline(always)]
fn block_at<const N: usize>(bytes: &[u8], at: usize) -> Option<&[u8; N]> {
    // This way, all but one comparison is shared among the calls on one slice.
    if at > bytes.len().checked_sub(N)? {
        return None;
    }
    bytes[at..].first_chunk()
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

/// Whether `bytes[at]` is a number of up to eight digits, spelled as we would. False says nothing.
#[inline(always)]
pub fn is_short_number(bytes: &[u8], at: &Range<u32>) -> bool {
    short_digits(bytes, at).is_some_and(|digits| {
        let are_digits = (digits | digits.wrapping_add(ONES * (0x80 - 10))) & (ONES << 7) == 0;
        are_digits && (bytes[at.start as usize] != b'0' || at.len() == 1)
    })
}

/// The value of what [`is_short_number`] accepts.
#[inline(always)]
pub fn short_number(bytes: &[u8], at: &Range<u32>) -> i64 {
    let digits = short_digits(bytes, at).unwrap_or(0);
    let twos = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64
}

const ONES: u64 = u64::MAX / 255;

/// One to eight bytes, each less `'0'`, at the end of a word that begins with zeros.
#[inline(always)]
fn short_digits(bytes: &[u8], at: &Range<u32>) -> Option<u64> {
    let (length @ 1..=8, Some(first)) = (at.end - at.start, at.end.checked_sub(8)) else { return None };
    let word = u64::from_le_bytes(*block_at(bytes, first as usize)?);
    Some((word ^ (ONES * u64::from(b'0'))) & u64::MAX << (64 - 8 * length))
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
    bytes: Box<[u8]>,
    word: u64,
    mask: u64,
}

impl Literal {
    pub fn new(text: &str) -> Self {
        let word = |byte: fn(u8) -> u8| text.bytes().rfold(0, |word, next| word << 8 | u64::from(byte(next)));
        // No word fits the latter, so a longer text goes on to the slow comparison.
        let (word, mask) = if text.len() <= 8 { (word(|byte| byte), word(|_| 0xff)) } else { (1, 0) };
        Self { bytes: text.as_bytes().into(), word, mask }
    }

    #[inline(always)]
    pub fn is_at(&self, bytes: &[u8], at: usize) -> bool {
        if let [only] = self.bytes[..] {
            return bytes.get(at) == Some(&only);
        }
        block_at(bytes, at).is_some_and(|word| u64::from_le_bytes(*word) & self.mask == self.word)
            || self.is_at_bytewise(bytes, at)
    }

    #[cold]
    fn is_at_bytewise(&self, bytes: &[u8], at: usize) -> bool {
        bytes.get(at..at + self.bytes.len()).is_some_and(|there| there.iter().eq(&self[..]))
    }
}

impl Deref for Literal {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.bytes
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
            let number = str::from_utf8(digits).ok().and_then(|text| text.parse::<u32>().ok());
            let number = number.filter(|number| digits.len() <= 8 && number.to_string().as_bytes() == digits);
            let found = is_short_number(&bytes, &at).then(|| short_number(&bytes, &at));
            assert_eq!(found, number.map(i64::from), "{digits:?}");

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
            let is_special = |at: &usize| matches!(bytes[*at], 0..0x20 | b'"' | b'\\');
            assert_eq!(count_special(&bytes), (0..length).filter(is_special).count(), "{bytes:?}");
            let literal = "\"".repeat(random.usize(..11));
            for from in (0..length + 2).rev().take(80) {
                assert_eq!(find(b'"', &bytes, from), (from..length).find(|at| bytes[*at] == b'"'));
                assert_eq!(find_special(&bytes, from), (from..length).find(is_special));
                let stop = (from..length).find(|at| is_special(at) || bytes[*at] == b' ');
                assert_eq!(Needle::new(b' ').mostly_after(from % 4).find_or_special(&bytes, from), stop);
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
