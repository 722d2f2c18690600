//! The unit of work: a run of whole records, with the position after each.

use serde::{Deserialize, Serialize};

use crate::position::Position;
use crate::record::Record;

/// How far a log has been taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// Everything before this has been taken.
    pub end: Position,
    /// Where to read on from. It is before `end` when the last record taken may still grow, so that
    /// the chain stays what a reader of the whole log would find.
    pub resume: Position,
}

impl Cursor {
    pub fn at(position: Position) -> Self {
        Self { end: position, resume: position }
    }
}

/// The end of a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct End {
    pub position: Position,
    /// No newline had been seen here, so a later reader may find this place inside a line.
    pub mid_line: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    /// An index into the block's bytes. The record starts where the one before it ends.
    pub end: usize,
    pub first_chain: u64,
    pub last_chain: u64,
}

pub struct Block<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) offset: u64,
    pub(super) spans: &'a [Span],
    pub(super) ends_mid_line: bool,
    pub(super) oversize: bool,
    /// It is a further piece of a line over the limit.
    pub continues_line: bool,
    /// The cursor of one who has taken this block.
    pub cursor: Cursor,
}

impl<'a> Block<'a> {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    pub fn records(&self) -> impl Iterator<Item = (Record<'a>, End)> + use<'a> {
        let Self { bytes, offset, spans, oversize, .. } = *self;
        let (utf8, mut start) = (simdutf8::basic::from_utf8(bytes).ok(), 0);
        spans.iter().zip(self.ends()).map(move |(span, end)| {
            let from = std::mem::replace(&mut start, span.end);
            let record = Record {
                bytes: &bytes[from..span.end],
                utf8: utf8.and_then(|text| text.get(from..span.end)),
                offset: offset + from as u64,
                chain: span.first_chain,
                oversize,
            };
            (record, end)
        })
    }

    /// Where each record ends.
    #[inline]
    pub fn ends(&self) -> impl Iterator<Item = End> + use<'a> {
        let Self { bytes, offset, spans, ends_mid_line, .. } = *self;
        spans.iter().map(move |span| End {
            position: Position { offset: offset + span.end as u64, chain: span.last_chain },
            mid_line: ends_mid_line && span.end == bytes.len(),
        })
    }
}

/// The part of `record` from `offset` on, for when its beginning went out before it had grown.
pub fn remainder(record: Record<'_>, offset: u64) -> Record<'_> {
    let taken = offset.saturating_sub(record.offset).min(record.bytes.len() as u64);
    Record { bytes: &record.bytes[taken as usize..], utf8: None, offset: record.offset + taken, ..record }
}
