//! Takes each record through the transform, counts its outcome, and offers what this run ships.

use anyhow::Result;
use jiff::civil::Date;

use super::run::{Form, Run};
use crate::position::RowId;
use crate::record::{Record, Stream};
use crate::reject::Reject;
use crate::row::Row;
use crate::source::block::{End, remainder};
use crate::source::progress::Keep;
use crate::transform::{Outcome, Rejected, Rows};

/// Whoever a feed's rows are for. Either call may return an offset inside the record, up to which
/// the output has it already: the rest is then offered as a record of its own.
pub trait Taker {
    fn row(&mut self, row: &Row, end: End) -> Result<Option<u64>>;
    fn reject(&mut self, reject: &Reject, end: End) -> Result<Option<u64>>;

    /// What is offered at `offset` is the rest of a record, and no record of the log's own.
    fn note_cut(&mut self, _offset: u64) {}

    /// The next record was offered before, and has grown since.
    fn before_repeat(&mut self) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Tally {
    pub lines: u64,
    pub rows: u64,
    pub left_alone: u64,
    pub rejected: u64,
    pub filtered: u64,
}

/// What one block showed.
#[derive(Default)]
pub(super) struct Notes {
    /// Of the records that nobody had counted before, and of the others.
    pub new: Tally,
    pub old: Tally,
    pub days: Option<(Date, Date)>,
    pub keep: Option<Keep>,
}

pub(super) struct Sieve<'a> {
    pub run: &'a Run,
    pub stream: &'a Stream,
    pub rows: &'a mut Rows,
    /// Records before this offset have been counted.
    pub counted: u64,
    pub notes: Notes,
}

impl Sieve<'_> {
    /// The output has everything before `taken`, which lies inside a record that has grown since.
    #[inline]
    pub fn offer(&mut self, whole: Record, end: End, taken: u64, taker: &mut impl Taker) -> Result<()> {
        let mut record = whole;
        if taken > whole.offset {
            record = remainder(whole, taken);
            // Offered whole, as any later reader would offer it, so that all cut it at the same places.
            let has_grown = !record.bytes.iter().all(|byte| b"\r\n\0".contains(byte));
            if has_grown && !whole.oversize {
                taker.before_repeat()?;
                record = whole;
            }
        }
        let Notes { new, old, days, keep } = &mut self.notes;
        let mut uncounted = Tally::default();
        let mut tally = if whole.offset < self.counted { old } else { new };
        tally.lines += 1;
        loop {
            if record.offset != whole.offset {
                taker.note_cut(record.offset);
            }
            let has_up_to = match self.rows.apply(record) {
                Outcome::Row(ref row) => match reason_to_leave(self.run, row, days) {
                    None => {
                        tally.rows += 1;
                        taker.row(row, end)?
                    }
                    reason => {
                        (tally.left_alone, *keep) = (tally.left_alone + 1, reason.max(*keep));
                        None
                    }
                },
                Outcome::Rejected(Rejected { reason, text, is_whole, .. }) => {
                    tally.rejected += 1;
                    *keep = (!is_whole).then_some(Keep::RejectsNotWhole).max(*keep);
                    let id = RowId::new(self.stream.origin, record.offset, record.chain);
                    taker.reject(
                        &Reject { id: id.as_str(), reason, stream: self.stream, offset: record.offset, text },
                        end,
                    )?
                }
                Outcome::Filtered => {
                    tally.filtered += 1;
                    None
                }
                Outcome::Skipped => None,
            };
            let Some(offset) = has_up_to else { return Ok(()) };
            (record, tally) = (remainder(record, offset), &mut uncounted);
        }
    }
}

#[inline(always)]
fn reason_to_leave(run: &Run, row: &Row, days: &mut Option<(Date, Date)>) -> Option<Keep> {
    let time = row.time?;
    let day = time.day();
    match days {
        Some((_, last)) if *last == day => {}
        Some((first, last)) => (*first, *last) = (day.min(*first), day.max(*last)),
        None => *days = Some((day, day)),
    }
    match &run.form {
        Form::Backfill(days) => (!days.contains(&day)).then_some(Keep::OtherDays),
        Form::Audit(days) if !days.contains(&day) => Some(Keep::OtherDays),
        Form::Service | Form::Once | Form::Report | Form::Audit(_) => {
            run.plan.since.is_some_and(|since| time.instant < since).then_some(Keep::RowsBeforeSince)
        }
    }
}

pub struct Discard;

impl Taker for Discard {
    fn row(&mut self, _: &Row, _: End) -> Result<Option<u64>> {
        Ok(None)
    }

    fn reject(&mut self, _: &Reject, _: End) -> Result<Option<u64>> {
        Ok(None)
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.lines += other.lines;
        self.rows += other.rows;
        self.left_alone += other.left_alone;
        self.rejected += other.rejected;
        self.filtered += other.filtered;
    }
}
