//! One report: segments, then the claim, then markers, in small steps that can each be repeated.
//!
//! The claim follows the segments, so a compaction that `wait` lets in finds them all listed. Each host
//! reads the board after writing to it, so the last one sees it full; and as only a `marked` note ends
//! that duty, any host's next round makes up for one that died.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::board::{Board, Kind, Note};
use super::desk::Desk;
use super::lookout::Word;
use super::markers;
use super::recorder::{self, Chore, Shelf};
use super::roster::Member;
use super::spans::{ALL_TIME, Span, Spans, common};
use crate::pipeline::run::Form;
use crate::pipeline::shipper::Shipper;

const FOLDERS_PER_STEP: usize = 48;

#[derive(Default)]
pub struct Round {
    /// Looks through the table for segments that an earlier process did not record.
    pub sweeps: bool,
    pub chores: BTreeMap<Shelf, Chore>,
    pub word: Option<Word>,
    /// The rows that this run's `--overwrite` deleted are back.
    pub has_replaced: bool,
    /// Folders that get a marker if they are complete. Those that are not registered yet stay.
    pub unmarked: BTreeSet<String>,
    /// When the next waiting segment can be listed.
    pub next_due: Option<Timestamp>,
    /// The end of what all hosts have delivered.
    pub complete_through: Option<Timestamp>,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Gathering,
    Recording,
    Claiming,
    Surveying,
    Marking {
        folders: Vec<String>,
        fresh: Spans,
    },
}

impl Round {
    /// Returns whether the round is over.
    pub fn step(&mut self, desk: &Desk, roster: &[Member], shipper: &Shipper) -> Result<bool> {
        match &mut self.stage {
            Stage::Gathering => self.gather(desk)?,
            Stage::Recording if self.chores.is_empty() => self.stage = Stage::Claiming,
            Stage::Recording => self.record_some(desk, roster)?,
            Stage::Claiming => self.claim(desk)?,
            Stage::Surveying => self.survey(desk, roster, shipper)?,
            Stage::Marking { folders, fresh } => {
                let Some(folder) = folders.last() else {
                    let note = |span| Note {
                        kind: Kind::Marked,
                        label: "all".to_owned(),
                        key: desk.markers_key,
                        span,
                    };
                    return fresh.iter().try_for_each(|span| desk.turn()?.extend(note(span))).map(|()| true);
                };
                markers::mark(desk, folder)?;
                folders.pop();
            }
        }
        Ok(false)
    }

    fn gather(&mut self, desk: &Desk) -> Result<()> {
        let board = Board::read(&*desk.store)?;
        for (shelf, day, due) in recorder::review(desk, &board)? {
            if due <= Timestamp::now() {
                self.chores.entry(shelf).or_default().days.insert(day);
            }
        }
        if self.sweeps {
            let span = unclaimed(desk, &board);
            for folder in markers::partitions(desk, &span.clone().into())? {
                let chore = self.chores.entry((desk.label(), folder)).or_default();
                chore.days_from = Some(desk.calendar.day_of(span.start));
            }
        }
        self.stage = Stage::Recording;
        Ok(())
    }

    pub fn record_some(&mut self, desk: &Desk, roster: &[Member]) -> Result<()> {
        recorder::record(desk, roster, &self.chores.iter().take(FOLDERS_PER_STEP).collect::<Vec<_>>())?;
        let recorded = std::iter::from_fn(|| self.chores.pop_first()).take(FOLDERS_PER_STEP);
        self.unmarked.extend(recorded.map(|((_, folder), _)| folder));
        crate::crash::point("complete.recorded");
        Ok(())
    }

    fn claim(&mut self, desk: &Desk) -> Result<()> {
        if self.word.is_some() || self.has_replaced {
            let (turn, board) = (desk.turn()?, Board::read(&*desk.store)?);
            if let Some(note) = self.word.as_ref().and_then(|word| claim(desk, &board, word)) {
                turn.extend(note)?;
            }
            let restored: Spans = backfilled_days(desk).into_iter().collect();
            let mut replaced =
                board.notes(Kind::Replacing, desk.key).filter(|note| restored.covers(&note.span));
            replaced.try_for_each(|note| turn.remove(note))?;
            crate::crash::point("complete.claimed");
        }
        self.stage = Stage::Surveying;
        Ok(())
    }

    fn survey(&mut self, desk: &Desk, roster: &[Member], shipper: &Shipper) -> Result<()> {
        let board = Board::read(&*desk.store)?;
        self.next_due = recorder::review(desk, &board)?.into_iter().map(|(.., due)| due).min();
        let complete = board.complete(roster);
        self.complete_through = complete.end();
        let fresh = complete.less(&board.spans(Kind::Marked, desk.markers_key));
        // A backfill puts back the markers that `--overwrite` or a compaction took.
        let again = complete.and(&backfilled_days(desk).into_iter().collect());
        self.unmarked.extend(markers::partitions(desk, &fresh.or(&again))?);
        self.unmarked
            .retain(|folder| desk.calendar.period(folder).is_some_and(|period| complete.covers(&period)));
        let unregistered: BTreeSet<_> =
            shipper.hive.iter().flat_map(|(waiting, _)| waiting.folders()).collect();
        let folders = self.unmarked.extract_if(.., |folder| !unregistered.contains(folder)).collect();
        self.stage = Stage::Marking { folders, fresh };
        Ok(())
    }
}

/// What `word` adds to the board.
fn claim(desk: &Desk, board: &Board, word: &Word) -> Option<Note> {
    let (followed, open) = (board.spans(Kind::Followed, desk.key), unclaimed(desk, board));
    let (kind, start) = if backfilled_days(desk).is_some() {
        (Kind::Backfilled, None)
    } else {
        // Only the first claim reaches back so far, and it needs a second for the next to go on from.
        let last_second = word.through.saturating_sub(SignedDuration::from_secs(1)).ok()?;
        let skipped_until = word.skipped_until.filter(|_| followed.end().is_none()).min(Some(last_second));
        (Kind::Followed, word.lost_at.map(round_up).max(skipped_until))
    };
    let span = common(&open, &(start.unwrap_or(ALL_TIME.start)..word.through));
    (!span.is_empty() && !followed.covers(&span)).then(|| desk.note(kind, span))
}

fn backfilled_days(desk: &Desk) -> Option<Span> {
    if let Form::Backfill(days) = &desk.run.form { Some(desk.calendar.days(days)) } else { None }
}

/// The time that this run may yet vouch for. The service goes on from its last claim, so a gap that a
/// loss or an earlier `since` left stays until a backfill fills it.
fn unclaimed(desk: &Desk, board: &Board) -> Span {
    let start = board.spans(Kind::Followed, desk.key).end().max(desk.run.plan.since.map(round_up));
    backfilled_days(desk).unwrap_or(start.unwrap_or(ALL_TIME.start).max(ALL_TIME.start)..ALL_TIME.end)
}

fn round_up(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second() + i64::from(time.subsec_nanosecond() > 0)).unwrap_or(ALL_TIME.end)
}
