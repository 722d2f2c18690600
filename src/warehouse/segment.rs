//! A segment's name, which makes the warehouse its own ledger. Names are stored data: see
//! `docs/formats.md`.

use std::ops::Range;

use jiff::civil::Date;

use crate::position::{Origin, Position};
use crate::record::Stream;
use crate::source::block::End;

const VERSION: &str = "lf1";
const LONGEST_LABEL: usize = 48;
pub const REJECTED: &str = "_rejected";
pub const REJECTS_EXTENSION: &str = ".jsonl";

/// One file: every row of its folder and `day` that begins in one byte range of one log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub host: String,
    pub origin: Origin,
    pub day: Option<Date>,
    pub start: u64,
    pub end: End,
    /// The file's length as published.
    pub size: u64,
    /// With its leading dot.
    pub extension: String,
}

/// Safe in any path, and free of the `_` that separates a name's parts.
fn label(text: &str) -> String {
    let safe =
        text.chars().map(|letter| if letter.is_ascii_alphanumeric() || letter == '.' { letter } else { '-' });
    let label: String = safe.skip_while(|letter| *letter == '.').take(LONGEST_LABEL).collect();
    if label.is_empty() { "-".to_owned() } else { label }
}

/// How `host` is spelt in names. A remote FILE has none.
pub fn host_label(host: &str) -> String {
    if host.is_empty() { "remote".to_owned() } else { label(host) }
}

/// What the names of all of a host's segments begin with.
pub fn prefix(host_label: &str) -> String {
    format!("{VERSION}_{host_label}_")
}

pub fn rejects_folder(stream: &Stream) -> String {
    let name = stream.name.rsplit('/').find(|part| !part.is_empty()).unwrap_or_default();
    format!("{REJECTED}/{}/{}-{}", host_label(&stream.host), label(name), stream.origin)
}

impl Segment {
    pub fn range(&self) -> Range<u64> {
        self.start..self.end.position.offset
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.start < other.range().end && other.start < self.range().end
    }

    pub fn name(&self) -> String {
        let Self {
            host,
            origin,
            start,
            end: End { position: Position { offset, chain }, mid_line },
            size,
            extension,
            ..
        } = self;
        let day = self.day.map_or("undated".to_owned(), |day| day.strftime("%Y%m%d").to_string());
        let partial = if *mid_line { "p" } else { "" };
        format!(
            "{}{origin}_{day}_{start:012}_{offset:012}{partial}_{chain:016x}_{size}{extension}",
            prefix(host)
        )
    }

    /// `None` for a file that logferry did not write.
    pub fn parse(name: &str) -> Option<Self> {
        let parts: Vec<_> = name.splitn(8, '_').collect();
        let [VERSION, host, origin, day, start, end, chain, rest] = parts[..] else { return None };
        let (size, extension) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
        let position = Position {
            offset: end.trim_end_matches('p').parse().ok()?,
            chain: u64::from_str_radix(chain, 16).ok()?,
        };
        Some(Self {
            host: host.to_owned(),
            origin: Origin(u64::from_str_radix(origin, 16).ok()?),
            day: if day == "undated" { None } else { Some(Date::strptime("%Y%m%d", day).ok()?) },
            start: start.parse().ok()?,
            end: End { position, mid_line: end.ends_with('p') },
            size: size.parse().ok()?,
            extension: extension.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_pinned() {
        let dated = Segment {
            host: host_label("web_01.example"),
            origin: Origin(0xab),
            day: Some(jiff::civil::date(2026, 3, 14)),
            start: 5,
            end: End { position: Position { offset: 1234, chain: 0xcd }, mid_line: false },
            size: 77,
            extension: ".tsv.gz".to_owned(),
        };
        let undated = Segment {
            host: host_label(""),
            day: None,
            end: End { mid_line: true, ..dated.end },
            ..dated.clone()
        };
        for (segment, name) in [
            (
                dated,
                "lf1_web-01.example_00000000000000ab_20260314_000000000005_000000001234_00000000000000cd_77.tsv.gz",
            ),
            (
                undated,
                "lf1_remote_00000000000000ab_undated_000000000005_000000001234p_00000000000000cd_77.tsv.gz",
            ),
        ] {
            assert_eq!(segment.name(), name);
            assert_eq!(Segment::parse(name), Some(segment));
        }
        assert_eq!(Segment::parse("part-00000_0"), None);
    }

    #[test]
    fn no_host_or_stream_can_leave_the_rejects_folder() {
        let stream = Stream {
            host: "../..".to_owned(),
            name: format!("/l/.{}", "é".repeat(300)),
            ..Stream::default()
        };
        assert_eq!(rejects_folder(&stream), format!("_rejected/-../{}-0000000000000000", "-".repeat(48)));
    }
}
