//! Tells that a log holds no row of some days, from the dates written in it and with next to no parsing.
//!
//! Every record is looked at, since a line of any day can lie anywhere in a log.

use std::ops::RangeInclusive;

use anyhow::Result;
use jiff::ToSpan;
use jiff::civil::Date;

use super::run::Run;
use crate::row::Row;
use crate::source::content::Content;
use crate::source::log::Log;
use crate::source::progress::{Bookmark, Keep, Progress};
use crate::source::reader::{Ending, Reader};
use crate::transform::{Mode, Outcome, Spelling};

/// How far a row's day in the pipeline's zone can lie from the date that is written with its offset.
const SLACK_DAYS: i32 = 2;

/// Moves the cursors of an unread log over it, as reading would, if none of its rows is of `days`.
pub fn pass_over(run: &Run, log: &Log, days: &RangeInclusive<Date>) {
    let is_unread = log.state().progress.values().all(|progress| progress.delivered.offset() == 0);
    // Under `max_read_rate` the bytes are what is dear, and nothing paces a glance.
    let is_cheap = run.agent.limits.read_rate.is_none() && !log.holder().is_remote();
    let Some(spelling) = run.plan.transform.date_spelling().filter(|_| is_unread && is_cheap) else { return };
    // Whoever reads the log next meets any error again, and reports it.
    if let Ok(Some(passed)) = glance(run, log, spelling, days) {
        let mut state = log.state();
        state.counted = passed.delivered.offset();
        state.progress.values_mut().for_each(|progress| **progress = passed.clone());
    }
}

/// `None` as soon as a row may be of `days`, and for a log with no row, whose rejects no other day would ship.
fn glance(run: &Run, log: &Log, spelling: Spelling, days: &RangeInclusive<Date>) -> Result<Option<Progress>> {
    let holder = log.holder();
    let content = Content { spare_cache: true, ..holder.content()? };
    let ending = if holder.is_finished { Ending::Finished } else { Ending::Open };
    let mut reader = Reader::open(&content, Default::default(), &run.plan.cutting, ending)?;
    let mut rows = run.plan.transform.rows(&log.stream, Mode::Parsed);
    let mut progress = Progress { keep: Some(Keep::OtherDays), ..Progress::default() };
    let (mut first, mut last, mut has_rows) = (Date::MAX, Date::MIN, false);
    while let Some(block) = reader.next_block()? {
        for (record, _) in block.records() {
            let mut note = |date: Date| (first, last) = (first.min(date), last.max(date));
            let has_dates = spelling.dates(record.bytes).map(&mut note).count() > 0;
            if (!has_rows || !has_dates || spelling.may_hide_a_date(record.bytes))
                && let Outcome::Row(Row { time: Some(time), .. }) = rows.apply(record)
            {
                note(time.day());
                has_rows = true;
            }
        }
        progress.days = (first <= last)
            .then(|| (first.saturating_sub(SLACK_DAYS.days()), last.saturating_add(SLACK_DAYS.days())));
        if progress.days.is_some() && !progress.is_outside(days) {
            return Ok(None);
        }
        log.state().marks.note_block(&block);
        progress.delivered = Bookmark { cursor: block.cursor, header: None };
    }
    Ok(has_rows.then_some(progress))
}
