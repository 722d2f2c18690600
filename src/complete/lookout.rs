//! How far this host can vouch.
//!
//! A line is in its file by its own time plus `after`. So a full look at time L sees every line from
//! before L - `after`, and once the warehouse has all the bytes of that look, it has all those lines.

use std::sync::Arc;
use std::time::SystemTime;

use jiff::Timestamp;
use jiff::civil::Date;

use super::desk::Desk;
use super::spans::ALL_TIME;
use crate::pipeline::shipper::Shipper;
use crate::source::file::has_writer;
use crate::source::log::Log;
use crate::source::progress::{Keep, Output};

/// One full look, and the bytes of it that the warehouse may still lack.
pub struct Sighting {
    word: Word,
    /// Each with the offset that its cursor must reach.
    owed: Vec<(Arc<Log>, u64)>,
}

/// What a host can say.
#[derive(Clone)]
pub struct Word {
    /// Every line from before this is delivered and registered,
    pub through: Timestamp,
    /// unless it was destroyed by this time.
    pub lost_at: Option<Timestamp>,
    /// The cursors have passed over rows up to here, under a `since` that has been taken out.
    pub skipped_until: Option<Timestamp>,
    /// Why `through` is earlier than the clock allows.
    pub held_by: Option<String>,
}

/// Why a look proves nothing.
pub enum Doubt {
    /// Files are on the move. A later look will do.
    Unsettled,
    Obstacle(String),
}

/// The moment through which a look at `now` could vouch.
pub fn horizon(desk: &Desk, now: SystemTime) -> Timestamp {
    let graced = now.checked_sub(desk.settings.after.0).and_then(|time| Timestamp::try_from(time).ok());
    desk.calendar.floor(graced.unwrap_or(ALL_TIME.start))
}

impl Sighting {
    pub fn take(desk: &Desk, shipper: &Shipper) -> Result<Self, Doubt> {
        let now = SystemTime::now();
        let is_unsettled = shipper.look(now);
        // Under the catalog's lock, a log that has been dropped has had its loss noted.
        let catalog = shipper.catalog.lock();
        if let Some(obstacle) = catalog.obstacles().first() {
            return Err(Doubt::Obstacle(format!("{}: {}", obstacle.path, obstacle.reason)));
        }
        if is_unsettled || catalog.has_unread_newcomers() {
            shipper.run.wants_look.raise();
            return Err(Doubt::Unsettled);
        }
        let lost_at = shipper.run.journal.as_ref().and_then(|journal| journal.lost_at());
        let owed = catalog.logs().map(|log| (log.clone(), log.state().holder.greatest_length)).collect();
        let skipped =
            catalog.logs().filter(|_| desk.run.plan.since.is_none()).filter_map(|log| last_skipped_day(log));
        let skipped_until = skipped.max().map(|day| desk.calendar.day(day).end);
        let word = Word { through: horizon(desk, now), lost_at, skipped_until, held_by: None };
        drop(catalog);
        let mut sighting = Self { word, owed };
        sighting.allow_for_files_dated_by_path(desk, now);
        Ok(sighting)
    }

    /// All of such a file's rows have one time, however long its writer goes on.
    fn allow_for_files_dated_by_path(&mut self, desk: &Desk, now: SystemTime) {
        for (log, _) in &self.owed {
            let holder = log.holder();
            if holder.stamp.quiet_for(now) < desk.settings.after.0
                && let Some(time) = desk.run.plan.transform.time_from_path(&log.stream.path_fields)
                && time.instant < self.word.through
                && holder.file().is_ok_and(|file| has_writer(&file) == Some(true))
            {
                self.word.hold(desk, time.instant, format!("{} is still being written", holder.path));
            }
        }
    }

    /// `None` while the warehouse or the metastore is still at work on what was seen.
    pub fn word(&mut self, desk: &Desk, shipper: &Shipper) -> Result<Option<Word>, Doubt> {
        let mut word = self.word.clone();
        for index in (0..self.owed.len()).rev() {
            let (log, length) = &self.owed[index];
            match debt(desk, log, *length)? {
                Debt::InTransit => return Ok(None),
                Debt::UnfinishedLine(time) if time < self.word.through => {
                    word.hold(desk, time, format!("the last line of {} is unfinished", log.path()));
                }
                _ => drop(self.owed.swap_remove(index)),
            }
        }
        // In this order: a folder is noted before any cursor passes its rows.
        let mut unregistered = shipper.hive.iter().flat_map(|(unregistered, _)| unregistered.folders());
        let is_waiting = unregistered.any(|folder| desk.calendar.period_under(&folder).start < word.through);
        Ok((!is_waiting).then_some(word))
    }

    /// Whether its word will be no better later. Behind a buffered writer every look ends in half a
    /// line, so a new look cannot take the place of one that waits for its line to end.
    pub fn is_spent(&self) -> bool {
        self.owed.is_empty()
    }
}

enum Debt {
    Paid,
    InTransit,
    /// With the earliest time that it is taken to have.
    UnfinishedLine(Timestamp),
}

/// What the warehouse lacks of the log's first `length` bytes.
fn debt(desk: &Desk, log: &Log, length: u64) -> Result<Debt, Doubt> {
    let mut state = log.state();
    let progress = state.progress(Output::Warehouse);
    let (delivered, days) = (progress.delivered.offset(), progress.days);
    if delivered >= length {
        Ok(Debt::Paid)
    } else if !state.is_drained_by(Output::Warehouse) {
        Ok(Debt::InTransit)
    } else if state.holder.is_gone() || state.holder.length < length {
        Err(Doubt::Unsettled)
    } else if state.holder.is_finished {
        Ok(Debt::Paid)
    } else {
        Ok(Debt::UnfinishedLine(earliest_next_line(desk, log, days)))
    }
}

fn last_skipped_day(log: &Log) -> Option<Date> {
    let mut state = log.state();
    let progress = state.progress(Output::Warehouse);
    progress.days.filter(|_| progress.keep == Some(Keep::RowsBeforeSince)).map(|(_, last)| last)
}

/// A line that cannot be read yet is taken to be of the day of the log's latest row, or later.
fn earliest_next_line(desk: &Desk, log: &Log, days: Option<(Date, Date)>) -> Timestamp {
    let by_path = desk.run.plan.transform.time_from_path(&log.stream.path_fields).map(|time| time.instant);
    let last_day = days.map(|(_, last)| last).filter(|last| *last != Date::MAX);
    by_path.or(last_day.map(|day| desk.calendar.day(day).start)).unwrap_or(ALL_TIME.start)
}

impl Word {
    fn hold(&mut self, desk: &Desk, time: Timestamp, reason: String) {
        if time < self.through {
            (self.through, self.held_by) = (desk.calendar.floor(time), Some(reason));
        }
    }
}
