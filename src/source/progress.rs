//! What the outputs have taken of one log.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::block::{Block, Cursor};
use crate::position::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Output {
    Warehouse,
    Elasticsearch,
}

impl Output {
    pub fn name(self) -> &'static str {
        match self {
            Output::Warehouse => "warehouse",
            Output::Elasticsearch => "elasticsearch",
        }
    }
}

/// A cursor, with what a parser needs to go on from it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    pub cursor: Cursor,
    /// The CSV header or W3C `#Fields:` in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header: Option<Arc<str>>,
}

impl Bookmark {
    pub fn offset(&self) -> u64 {
        self.cursor.end.offset
    }
}

/// Why a log's file may be the only home of some of its lines, from the weakest reason up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keep {
    /// A backfill passed over rows of other days, which the output may or may not have.
    OtherDays,
    RowsBeforeSince,
    RejectsNotWhole,
    RejectsNotStored,
}

/// One output's progress in one log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The output holds everything before this.
    pub delivered: Bookmark,
    /// The first and last event days among the rows read so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub days: Option<(Date, Date)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<Keep>,
    /// The indices that its documents went to, where no warehouse has them too.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub indices: BTreeSet<Arc<str>>,
    /// The version of the log of which the output has all that can be had.
    #[serde(skip)]
    pub drained: Option<u64>,
    /// The output's worker has rows of this log in memory, which survive the file.
    #[serde(skip)]
    pub is_holding: bool,
    /// Since when, in nanoseconds since 1970, the oldest undelivered bytes have waited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_since: Option<u64>,
}

impl Progress {
    /// Whether the rows read so far are known to lie all before `days`, or all after.
    pub fn is_outside(&self, days: &RangeInclusive<Date>) -> bool {
        self.days.is_some_and(|(first, last)| last < *days.start() || first > *days.end())
    }
}

/// Positions known to lie in one log, in rising order. They recognise it in another file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    /// The end of the first record, and of the last few blocks read.
    read: Vec<Position>,
    /// The ends of the last segments. A copytruncate copy may stop short of them.
    published: Vec<Position>,
}

impl Marks {
    const READ: usize = 8;
    const PUBLISHED: usize = 64;

    pub fn note_block(&mut self, block: &Block) {
        block.ends().take(1).for_each(|end| self.note_read(end.position));
        self.note_read(block.cursor.end);
    }

    fn note_read(&mut self, position: Position) {
        if position.offset > self.furthest_read() {
            self.read.push(position);
        }
        if self.read.len() > Self::READ {
            self.read.remove(1);
        }
    }

    pub fn note_published(&mut self, position: Position) {
        if let Err(index) = self.published.binary_search(&position) {
            self.published.insert(index, position);
        }
        if self.published.len() > Self::PUBLISHED {
            self.published.remove(0);
        }
    }

    pub fn is_published(&self, position: Position) -> bool {
        self.published.binary_search(&position).is_ok()
    }

    pub fn furthest_read(&self) -> u64 {
        self.read.last().map_or(0, |position| position.offset)
    }

    /// The strongest evidence that a file of `length` bytes can be tested against.
    pub fn last_within(&self, length: u64) -> Option<Position> {
        self.read.iter().chain(&self.published).filter(|position| position.offset <= length).max().copied()
    }
}
