//! Enters a host's segments in its manifests, so that they stay delivered once they are compacted.
//!
//! A listed segment must be one that any compaction has read. That holds for a segment that was there
//! before its partition was complete. Any other is listed only when it has stood for
//! `compaction_takes`, by which time a compaction that began without it has destroyed it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;

use super::board::{Board, Kind, Note};
use super::desk::Desk;
use super::roster::Member;
use super::spans::{ALL_TIME, Spans};
use crate::warehouse::listing::Listing;
use crate::warehouse::manifest::{Manifest, Page};
use crate::warehouse::segment::Segment;

/// A host's label, and a folder.
pub type Shelf = (String, String);

/// What to record of one shelf.
#[derive(Default)]
pub struct Chore {
    pub days: BTreeSet<Date>,
    /// This day and every later one, too.
    pub days_from: Option<Date>,
    /// The rows of the segments that this run published, by name.
    pub rows: HashMap<String, u64>,
}

/// One shelf's segments of one day.
struct Entering<'a> {
    folder: &'a str,
    day: Date,
    listing: &'a Listing,
    rows: &'a HashMap<String, u64>,
}

pub fn record(desk: &Desk, roster: &[Member], chores: &[(&Shelf, &Chore)]) -> Result<()> {
    // In this order: what the listings show was there by the time that the board was read.
    let (turn, listed_at) = (desk.turn()?, Timestamp::now());
    let list = |((host, folder), _): &(&Shelf, _)| Listing::take(&*desk.store, host, folder);
    let listings: Vec<_> = chores.iter().map(list).collect::<Result<_>>()?;
    let board = Board::read(&*desk.store)?;
    let announced = board.vouched_by_all(roster).or(&board.spans(Kind::Marked, desk.markers_key));

    let mut by_manifest = BTreeMap::<_, Vec<_>>::new();
    for (((host, folder), chore), listing) in chores.iter().zip(&listings) {
        let found = listing.present.iter().filter_map(|(segment, _)| segment.day);
        let swept = found.filter(|day| chore.days_from.is_some_and(|first| *day >= first));
        for day in swept.chain(chore.days.iter().copied()).collect::<BTreeSet<_>>() {
            by_manifest.entry((host, day)).or_default().push(Entering {
                folder,
                day,
                listing,
                rows: &chore.rows,
            });
        }
    }
    for ((host, day), shelves) in by_manifest {
        let late_rows = turn.amend(host, day, |manifest| {
            let enter = |shelf: &Entering| {
                shelf.enter(
                    desk,
                    &announced,
                    listed_at,
                    manifest.folders.entry(shelf.folder.to_owned()).or_default(),
                )
            };
            let late_rows = shelves.iter().map(enter).sum();
            if manifest.folders.values().any(|page| !page.waiting.is_empty()) {
                turn.post(&Note { label: host.clone(), ..desk.note(Kind::Waiting, desk.calendar.day(day)) })?;
            }
            Ok(late_rows)
        })?;
        desk.run.metrics.rows_late.inc_by(late_rows);
    }
    Ok(())
}

impl Entering<'_> {
    /// Returns how many rows it newly found to be late.
    fn enter(&self, desk: &Desk, announced: &Spans, listed_at: Timestamp, page: &mut Page) -> u64 {
        let of_the_day = self.listing.present.iter().filter(|(segment, _)| segment.day == Some(self.day));
        let present: BTreeSet<_> = of_the_day.map(|(segment, _)| segment.name()).collect();
        self.drop_lost(&present, page);
        let slice = desk.calendar.slice(self.folder, self.day);
        let period = desk.calendar.period(self.folder).unwrap_or(ALL_TIME);
        // `wait` lets a job at a month's partition after each of its days.
        let is_exposed = announced.covers(&period) || (period != slice && period.end > listed_at);
        let (now, mut late_rows) = (Timestamp::now(), 0);
        for name in present {
            let is_new = !page.listed.contains_key(&name) && !page.waiting.contains_key(&name);
            if is_new && announced.covers(&slice) {
                page.late.entry(name.clone()).or_default();
            }
            if let (Some(unknown @ None), Some(rows)) = (page.late.get_mut(&name), self.rows.get(&name)) {
                (*unknown, late_rows) = (Some(*rows), late_rows + rows);
            }
            if is_new && is_exposed && !desk.settings.compaction_takes.0.is_zero() {
                page.waiting.insert(name, now);
            } else if is_new || page.waiting.get(&name).is_some_and(|seen| due(desk, *seen) <= listed_at) {
                page.waiting.remove(&name);
                page.listed.insert(name, self.listing.foreign.clone());
            }
        }
        late_rows
    }

    /// An engine deletes the old files before it moves the new ones in, so a listed segment that is
    /// gone is given up only when this run has shipped its rows again.
    fn drop_lost(&self, present: &BTreeSet<String>, page: &mut Page) {
        page.waiting.retain(|name, _| present.contains(name));
        let is_replaced = |lost: Segment| {
            let mut published = self.rows.keys().filter_map(|name| Segment::parse(name));
            published.any(|new| new.origin == lost.origin && new.overlaps(&lost))
        };
        let gone = page.listed.keys().filter(|name| !present.contains(*name));
        let lost = gone.filter(|name| !page.is_compacted(name, &self.listing.foreign));
        let replaced: Vec<_> =
            lost.filter(|name| Segment::parse(name).is_some_and(is_replaced)).cloned().collect();
        replaced.iter().for_each(|name| page.forget(name));
    }
}

fn due(desk: &Desk, seen: Timestamp) -> Timestamp {
    seen.saturating_add(desk.settings.compaction_takes.0).unwrap_or(Timestamp::MAX)
}

/// This host's shelves with waiting segments, each with their day and when the first of them is due.
/// Removes the notes of days that have none left.
pub fn review(desk: &Desk, board: &Board) -> Result<Vec<(Shelf, Date, Timestamp)>> {
    let mut waiting = Vec::new();
    for note in board.notes(Kind::Waiting, desk.key) {
        let (turn, day, known) = (desk.turn()?, desk.calendar.day_of(note.span.start), waiting.len());
        for (folder, page) in Manifest::read(&*desk.store, &note.label, day)?.folders {
            let first = page.waiting.values().min();
            waiting.extend(first.map(|seen| ((note.label.clone(), folder), day, due(desk, *seen))));
        }
        if waiting.len() == known {
            turn.remove(note)?;
        }
    }
    Ok(waiting)
}
