//! Finds the dates that a record spells out, for a small part of what parsing it costs.

use jiff::civil::Date;

use super::time::{TimeFormat, common_log_date, two_digits};
use crate::scan::{find, find_pair};

/// How a time format writes its date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// `14/Mar/2026`.
    CommonLog,
    /// `2026-03-14`.
    Iso,
}

impl Spelling {
    pub(super) fn of(format: &TimeFormat) -> Option<Self> {
        match format {
            TimeFormat::CommonLog => Some(Self::CommonLog),
            TimeFormat::Rfc3339 => Some(Self::Iso),
            // A count of seconds overrules the date beside it.
            TimeFormat::Strftime(format) if format.contains("%s") => None,
            TimeFormat::Strftime(format) if format.contains("%Y-%m-%d") || format.contains("%F") => {
                Some(Self::Iso)
            }
            TimeFormat::Strftime(_) | TimeFormat::Epoch(_) => None,
        }
    }

    /// Every date in `bytes` that is spelled as usual, whichever field it is in.
    #[inline]
    pub fn dates(self, bytes: &[u8]) -> impl Iterator<Item = Date> {
        let (separator, before, gap) = if self == Self::Iso { (b'-', 4, 3) } else { (b'/', 2, 4) };
        pairs([separator; 2], gap, bytes, before).filter_map(move |at| match self {
            Self::CommonLog => common_log_date(bytes[at - before..].first_chunk()?),
            Self::Iso => iso_date(bytes[at - before..].first_chunk()?),
        })
    }

    /// Whether a parser could find a date that [`Self::dates`] does not: behind an escape, or as
    /// `20260314` or `2026-3-14`, which are looked for in this century.
    #[inline]
    pub fn may_hide_a_date(self, bytes: &[u8]) -> bool {
        let is_unusual = |at: usize| {
            matches!(bytes[at + 2..], [b'0'..=b'9', b'0'..=b'9', b'-' | b'0' | b'1', ..])
                && bytes[at..].first_chunk().and_then(iso_date).is_none()
        };
        find(b'\\', bytes, 0).is_some() || (self == Self::Iso && pairs(*b"20", 1, bytes, 0).any(is_unusual))
    }
}

#[inline(always)]
fn pairs(pair: [u8; 2], gap: usize, bytes: &[u8], mut from: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || find_pair(pair, gap, bytes, from).inspect(|at| from = at + 1))
}

fn iso_date(text: &[u8; 10]) -> Option<Date> {
    let pair = |at: usize| two_digits(text[at], text[at + 1]);
    let date = Date::new(i16::from(pair(0)?) * 100 + i16::from(pair(2)?), pair(5)?, pair(8)?);
    date.ok().filter(|_| [text[4], text[7]] == *b"--")
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn a_date_is_found_at_any_place_among_its_own_separators() {
        for (spelling, written, filler) in
            [(Spelling::CommonLog, "14/mAR/2026", "/abc"), (Spelling::Iso, "2026-03-14", "-ab")]
        {
            for (before, after) in (0..70).flat_map(|before| (0..70).map(move |after| (before, after))) {
                let filler = |length| filler.chars().cycle().take(length).collect::<String>();
                let line = format!("{}{written}{}", filler(before), filler(after));
                assert_eq!(Vec::from_iter(spelling.dates(line.as_bytes())), [date(2026, 3, 14)], "{line}");
                assert!(!spelling.may_hide_a_date(line.as_bytes()), "{line}");
                assert_eq!(spelling.dates(line.replace("14", "32").as_bytes()).count(), 0);
            }
        }
        assert_eq!(Spelling::Iso.dates(b"2026-03-14 2025-01-02").last(), Some(date(2025, 1, 2)));
    }
}
