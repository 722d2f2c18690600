//! Finds the dates that a record spells out, for a small part of what parsing it costs.

use jiff::civil::Date;

use super::scan::find_pair;
use super::time::{TimeFormat, common_log_date, two_digits};

/// How a time format writes its date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// `14/Mar/2026`.
    CommonLog,
    /// `2026-03-14`.
    Iso,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    pub date: Date,
    /// A time of day follows it.
    pub has_time: bool,
}

impl Spelling {
    pub(super) fn of(format: &TimeFormat) -> Option<Self> {
        match format {
            TimeFormat::CommonLog => Some(Self::CommonLog),
            TimeFormat::Rfc3339 => Some(Self::Iso),
            TimeFormat::Strftime(format) if format.contains("%Y-%m-%d") || format.contains("%F") => {
                Some(Self::Iso)
            }
            TimeFormat::Strftime(_) | TimeFormat::Epoch(_) => None,
        }
    }

    /// Every date in `bytes`, whichever field it is in.
    #[inline]
    pub fn dates(self, bytes: &[u8]) -> impl Iterator<Item = Written> {
        let (separator, before, between) = if self == Self::Iso { (b'-', 4, 2) } else { (b'/', 2, 3) };
        let find = move |from| find_pair(separator, between + 1, bytes, from);
        std::iter::successors(find(before), move |at| find(at + 1)).filter_map(move |at| {
            let text = &bytes[at - before..];
            let (date, after) = match self {
                Self::CommonLog => (common_log_date(text.first_chunk()?)?, &text[11..]),
                Self::Iso => (iso_date(text.first_chunk()?)?, &text[10..]),
            };
            Some(Written { date, has_time: matches!(after, [_, b'0'..=b'9', b'0'..=b'9', b':', ..]) })
        })
    }
}

fn iso_date(text: &[u8; 10]) -> Option<Date> {
    let pair = |at: usize| two_digits(text[at], text[at + 1]);
    Date::new(i16::from(pair(0)?) * 100 + i16::from(pair(2)?), pair(5)?, pair(8)?).ok()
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
                let expected = Written { date: date(2026, 3, 14), has_time: false };
                assert_eq!(Vec::from_iter(spelling.dates(line.as_bytes())), [expected], "{line}");
                assert_eq!(spelling.dates(line.replace("14", "32").as_bytes()).count(), 0);
            }
        }
        assert_eq!(
            Spelling::Iso.dates(b"2026-03-14 2025-01-02T10:00").last(),
            Some(Written { date: date(2025, 1, 2), has_time: true })
        );
    }
}
