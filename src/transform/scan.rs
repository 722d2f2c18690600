//! Searches tuned for the short runs of bytes in a log line, where a library call costs more than the search.

/// Counts the bytes that an encoder might have to escape; see [`crate::row::Row::plain`].
#[inline]
pub fn count_special(bytes: &[u8]) -> usize {
    let is_special = |byte: &u8| u8::from((*byte < 0x20) | (*byte == b'"') | (*byte == b'\\'));
    // Sums that fit a byte let the compiler count sixteen at a time.
    bytes.chunks(240).map(|chunk| usize::from(chunk.iter().map(is_special).fold(0, u8::wrapping_add))).sum()
}

/// The first `byte` at or after `from`.
#[inline(always)]
pub fn find(byte: u8, bytes: &[u8], from: usize) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let mut at = from;
    for _ in 0..2 {
        let Some(word) = word_at(bytes, at) else { break };
        let differences = word ^ (ONES * u64::from(byte));
        // The lowest high bit that is set marks the first zero byte.
        let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        if zeros != 0 {
            return Some(at + zeros.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    Some(at + memchr::memchr(byte, bytes.get(at..)?)?)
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
            _ => bytes.get(at..at + self.bytes.len()).is_some_and(|there| there.iter().eq(&self.bytes)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_search_agrees_with_the_plain_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..600 {
            let alphabet = &b"\"\\\0\x1f!#\x80\xa2 abcdefghijklmnop"[..random.usize(1..=25)];
            let bytes: Vec<u8> = (0..length).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let special = bytes.iter().filter(|byte| matches!(byte, 0..0x20 | b'"' | b'\\'));
            assert_eq!(count_special(&bytes), special.count(), "{bytes:?}");
            let literal = "\"".repeat(random.usize(..11));
            for from in (0..length + 2).rev().take(40) {
                assert_eq!(find(b'"', &bytes, from), (from..length).find(|at| bytes[*at] == b'"'));
                let is_there = bytes.get(from..).is_some_and(|rest| rest.starts_with(literal.as_bytes()));
                assert_eq!(Literal::new(&literal).is_at(&bytes, from), is_there);
            }
        }
    }
}
