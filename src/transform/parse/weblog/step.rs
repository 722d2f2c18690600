//! One variable of a log format: where its value ends, and which cells it fills.

use std::ops::Range;

use crate::row::{Cell, FieldId};
use crate::scan::{Literal, Needle, find_special};
use crate::transform::time::COMMON_LOG_LENGTH;

pub struct Step {
    pub target: Target,
    pub extent: Extent,
    /// The literal after the value. Only the last step's can be empty.
    pub until: Literal,
    /// The byte to look for: the first of `until`, or else what would come before an extra field.
    pub stop: Needle,
    pub complaint: String,
}

pub enum Target {
    Field(FieldId),
    Request([FieldId; 3]),
}

/// Which occurrence of the literal ends a value.
#[repr(u8)]
pub enum Extent {
    First,
    /// The first that is not escaped. In the last field it must not run into a word or a quote either.
    Quoted {
        is_last: bool,
    },
    /// The first that is not inside a list such as `192.0.2.1, 192.0.2.2 : 192.0.2.3`.
    List,
    /// The first, after a number. Without that test, `%v:%p` would take an IPv6 address apart.
    Port,
    /// The one after a common log time.
    Time,
    /// The first after this many that are part of the value, as in a time with spaces.
    Spanning(usize),
    /// The first that a time and then `after_time` follow, since a user name may hold spaces and brackets.
    /// After an ident that is not `-`, a space is rather the sign of a format with one more field.
    User {
        after_time: Literal,
        follows_ident: bool,
    },
    /// No literal follows, and the value is text, which may hold spaces.
    Rest,
}

impl Step {
    /// Stores the value that begins at `start`, and returns where the next does.
    #[inline(always)]
    pub fn take(&self, bytes: &[u8], start: usize, cells: &mut [Cell], is_plain: &mut bool) -> Option<usize> {
        let end = match self.plain_end(bytes, start) {
            Some(end) => end,
            None => {
                let (end, has_special) = self.careful_end(bytes, start)?;
                *is_plain &= !has_special;
                end
            }
        };
        match self.target {
            Target::Field(field) => store(&mut cells[field], bytes, start..end),
            Target::Request(fields) => {
                for (field, at) in fields.iter().zip(&split_request(&bytes[start..end])) {
                    if !at.is_empty() {
                        store(&mut cells[*field], bytes, start + at.start..start + at.end);
                    }
                }
            }
        }
        Some(end + self.until.len())
    }

    /// The end of any value, and whether it holds a special byte.
    #[cold]
    fn careful_end(&self, bytes: &[u8], start: usize) -> Option<(usize, bool)> {
        let end = self.search(bytes, start)?;
        Some((end, find_special(&bytes[..end], start).is_some()))
    }

    /// What [`Self::search`] gives for a value with no stop and no special byte in it, as nearly all are.
    #[inline(always)]
    fn plain_end(&self, bytes: &[u8], start: usize) -> Option<usize> {
        let end = match self.extent {
            Extent::Quoted { is_last } => {
                let end = find_special(bytes, start)?;
                return (self.until.is_at(bytes, end) && !(is_last && self.runs_on(bytes, end)))
                    .then_some(end);
            }
            Extent::Time => {
                let end = self.end_of_time(bytes, start)?;
                return find_special(bytes, start).is_none_or(|special| special >= end).then_some(end);
            }
            _ => self.stop.find_or_special(bytes, start),
        };
        let Some(end) = end else { return self.until.is_empty().then_some(bytes.len()) };
        let is_end = matches!(self.extent, Extent::First) || self.is_end(bytes, start..end, 0)?;
        (is_end && !self.until.is_empty() && self.until.is_at(bytes, end)).then_some(end)
    }

    #[inline(always)]
    fn end_of_time(&self, bytes: &[u8], start: usize) -> Option<usize> {
        let end = start + COMMON_LOG_LENGTH;
        (bytes.get(end - 1)?.is_ascii() && self.until.is_at(bytes, end)).then_some(end)
    }

    /// Whether a word or a quote follows the literal at `end`.
    #[inline(always)]
    fn runs_on(&self, bytes: &[u8], end: usize) -> bool {
        bytes.get(end + self.until.len()).is_some_and(|byte| byte.is_ascii_alphabetic() || *byte == b'"')
    }

    /// Where the value that begins at `start` ends.
    pub fn search(&self, bytes: &[u8], start: usize) -> Option<usize> {
        match self.extent {
            Extent::Rest => return Some(bytes.len()),
            Extent::Time => return self.end_of_time(bytes, start),
            _ => {}
        }
        let (mut from, mut passed) = (start, 0);
        while let Some(end) = self.stop.find(bytes, from) {
            from = end + 1;
            if self.until.is_at(bytes, end) {
                if self.is_end(bytes, start..end, passed)? {
                    return Some(end);
                }
                passed += 1;
            }
        }
        self.until.is_empty().then_some(bytes.len())
    }

    /// Whether the literal after `at` ends the value, which holds `passed` others. `None` if none can.
    #[inline(always)]
    fn is_end(&self, bytes: &[u8], at: Range<usize>, passed: usize) -> Option<bool> {
        let Range { start, end } = at;
        let (value, after) = (&bytes[start..end], end + self.until.len());
        Some(match &self.extent {
            Extent::Quoted { is_last } => {
                value.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0
                    && !(*is_last && self.runs_on(bytes, end))
            }
            Extent::List => {
                !(value.ends_with(b",") || value.ends_with(b" :") || bytes[end..].starts_with(b" : "))
            }
            Extent::User { after_time, follows_ident } => {
                let is_end = after_time.is_at(bytes, after + COMMON_LOG_LENGTH);
                if is_end && *follows_ident && !bytes[..start].ends_with(b"- ") && value.contains(&b' ') {
                    return None;
                }
                is_end
            }
            Extent::Port if value != b"-" && !value.iter().all(u8::is_ascii_digit) => return None,
            Extent::Spanning(count) => passed == *count,
            Extent::First | Extent::Port | Extent::Time | Extent::Rest => true,
        })
    }
}

/// `-` leaves the cell null.
#[inline(always)]
fn store(cell: &mut Cell, bytes: &[u8], at: Range<usize>) {
    if !(at.end == at.start + 1 && bytes[at.start] == b'-') {
        *cell = Cell::Text(at.start as u32..at.end as u32);
    }
}

/// The method, path and protocol. What is not a request, such as a TLS hello, is all path.
#[inline(always)]
fn split_request(request: &[u8]) -> [Range<usize>; 3] {
    let is_in_method = |byte: &&u8| byte.is_ascii_alphabetic() || matches!(byte, b'-' | b'_');
    let method =
        if request.starts_with(b"GET ") { 3 } else { request.iter().take_while(is_in_method).count() };
    if method == 0 || request.get(method) != Some(&b' ') {
        return [0..0, 0..request.len(), 0..0];
    }
    let last_space = match request.split_last_chunk::<9>() {
        Some((before, usual)) if usual == b" HTTP/1.1" || usual == b" HTTP/2.0" => before.len(),
        _ => request.iter().rposition(|byte| *byte == b' ').unwrap_or(method),
    };
    if request[last_space + 1..].starts_with(b"HTTP/") {
        [0..method, method + 1..last_space, last_space + 1..request.len()]
    } else {
        [0..method, method + 1..request.len(), 0..0]
    }
}
