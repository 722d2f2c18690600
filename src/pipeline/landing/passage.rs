//! One log's way into the warehouse: when its segments stream, and when they are published.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::dock::Dock;
use super::sorter::{Open, Sorter, Sorting};
use super::table::Table;
use crate::pipeline::feed::Feed;
use crate::pipeline::run::{Form, Now};
use crate::retry::jittered;
use crate::source::log::{Log, Whereabouts};
use crate::source::progress::Output;

/// Of files that still take rows. Each holds a socket and a few MiB.
const MOST_UPLOADS: usize = 4;
/// A streaming segment that has had no row in this much of its log is over, like yesterday's hour.
const STALE_AFTER: u64 = 4 << 20;
const MOST_PLACES: usize = 10_000;
/// So one forbidden folder does not keep the others waiting, and an outage is not waited out for each.
const FAILURES_PER_FLUSH: usize = 3;
/// A log whose file has gone may turn up in another, and only with a file can its claims be judged.
const WAIT_FOR_NEW_HOME: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Passage {
    /// Boxed, since thousands of logs may be waiting for their first turn.
    reading: Option<Box<(Feed, Sorter)>>,
    flush_at: Option<Instant>,
    /// Segments that start before this offset are overdue. It outlives a failure, and they do not.
    overdue: u64,
    gone_since: Option<Instant>,
    /// Its rows in memory were given up, and have not been read again yet.
    pub was_spoiled: bool,
}

impl Passage {
    /// Reads on for one turn, or until memory is short. Returns the bytes read.
    pub fn read(&mut self, dock: &mut Dock, table: &Table, log: &Arc<Log>, now: Now) -> Result<usize> {
        let (feed, sorter) = match &mut self.reading {
            Some(reading) => &mut **reading,
            none => {
                let from = log.state().progress(Output::Warehouse).delivered.clone();
                let sorter = Sorter::new(dock, log, table.layout()?, &from);
                &mut **none.insert(Box::new((
                    Feed::new(&dock.run, log, Output::Warehouse, from, |field| sorter.uses(dock, field)),
                    sorter,
                )))
            }
        };
        feed.refresh(now)?;
        log.state().progress(Output::Warehouse).is_holding = true;
        let (limits, mut total) = (dock.run.agent.limits, 0);
        while total < limits.turn_bytes
            && sorter.places() < MOST_PLACES
            && (total == 0 || dock.buffered <= dock.budget())
        {
            tend(sorter, dock, feed.head.offset())?;
            sorter.block_start = feed.head.clone();
            let Some(size) = feed.next_block(&mut Sorting(sorter, dock))? else { break };
            total += size;
        }
        tend(sorter, dock, feed.head.offset())?;
        Ok(total)
    }

    /// Marks the open segments as overdue if their time has come. Returns whether any should land now.
    pub fn check_time(&mut self, dock: &Dock, is_retry: bool, now: Now) -> bool {
        let Some((feed, sorter)) = self.reading.as_deref() else { return false };
        if sorter.pending().is_none() {
            self.flush_at = None;
            return false;
        }
        let period = || jittered(dock.plan.settings.flush_every.0);
        let flush_at = *self.flush_at.get_or_insert_with(|| now.instant + period());
        let holder = &feed.log.state().holder;
        self.gone_since = holder.is_gone().then(|| self.gone_since.unwrap_or(now.instant));
        let is_over = feed.is_exhausted()
            && (dock.run.form != Form::Service || holder.whereabouts == Whereabouts::Deleted);
        let has_overdue = sorter.unpublished().any(|extent| extent.start < self.overdue);
        // Reading the rows into memory again would pass for a recovery, and end the back-off.
        let needs_proof = is_retry && !has_overdue;
        let is_time = match self.gone_since {
            Some(since) => now.instant >= since + WAIT_FOR_NEW_HOME,
            None => {
                is_over
                    || needs_proof
                    || (now.instant >= flush_at && dock.run.form == Form::Service)
                    || sorter.places() >= MOST_PLACES
            }
        };
        if is_time {
            (self.overdue, self.flush_at) = (feed.head.offset(), None);
        }
        let has_no_successor = feed.is_exhausted() && self.gone_since.is_none();
        is_time || has_overdue || (sorter.has_sealed() && has_no_successor)
    }

    /// Notes where the overdue segments will end, so that the state can vouch for them if we die.
    pub fn note_intentions(&self) {
        let Some((feed, sorter)) = self.reading.as_deref() else { return };
        let mut state = feed.log.state();
        let overdue = sorter.unpublished().filter(|extent| extent.start < self.overdue);
        overdue.for_each(|extent| state.marks.note_published(extent.end.position));
    }

    pub fn seal_overdue(&mut self, dock: &mut Dock) -> Result<()> {
        let overdue = self.overdue;
        self.seal_where(dock, |open| open.extent.start < overdue)
    }

    pub fn seal_where(&mut self, dock: &mut Dock, is_chosen: impl Fn(&Open) -> bool) -> Result<()> {
        let Some((_, sorter)) = self.reading.as_deref_mut() else { return Ok(()) };
        let mut chosen: Vec<_> = sorter
            .all_open()
            .filter(|(_, open)| is_chosen(open))
            .map(|(slot, open)| (open.draft.is_none(), slot))
            .collect();
        chosen.sort_unstable();
        let mut failures = Vec::new();
        // The rows of a file that has gone cannot be read again, so no segment shares the next one's risk.
        let waiting = if self.gone_since.is_some() { 0 } else { dock.most_sealed };
        for (_, slot) in chosen {
            if sorter.is_spoiled || failures.len() == FAILURES_PER_FLUSH {
                break;
            }
            failures.extend(sorter.seal(dock, slot, waiting).err());
        }
        failures.into_iter().next().map_or(Ok(()), Err)
    }

    /// Publishes all that is sealed.
    pub fn land(&mut self, dock: &mut Dock) -> Result<()> {
        match self.reading.as_deref_mut() {
            Some((_, sorter)) if !sorter.is_spoiled => sorter.land(dock, 0),
            _ => Ok(()),
        }
    }

    /// The sizes of the segments in memory.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        self.reading.iter().flat_map(|reading| reading.1.all_open()).map(|(_, open)| open.buffered())
    }

    pub fn has_hidden_files(&self) -> bool {
        let Some((_, sorter)) = self.reading.as_deref() else { return false };
        sorter.has_sealed() || sorter.all_open().any(|(_, open)| open.draft.is_some())
    }

    /// Gives up the unpublished segments. The log is the queue: their rows are read again from the cursor.
    pub fn discard(&mut self, dock: &mut Dock) {
        if let Some((feed, sorter)) = self.reading.take().map(|reading| *reading) {
            sorter.discard(dock);
            feed.log.state().progress(Output::Warehouse).is_holding = false;
        }
    }

    /// Moves the cursor over what is published. Returns when the log next needs a turn.
    pub fn commit(&mut self, dock: &mut Dock, now: Now) -> Option<Instant> {
        let Some((feed, sorter)) = self.reading.as_deref_mut() else { return Some(now.instant) };
        sorter.book(dock);
        self.was_spoiled = sorter.is_spoiled;
        if sorter.is_spoiled {
            self.discard(dock);
            return Some(now.instant);
        }
        let pending = sorter.pending().cloned();
        feed.commit(pending.as_ref(), pending.is_some());
        sorter.claims.from = pending.as_ref().unwrap_or(&feed.head).cursor.resume;
        if feed.is_exhausted() {
            sorter.claims.rest();
        }
        let flush_at = self
            .gone_since
            .map(|since| since + WAIT_FOR_NEW_HOME)
            .or(self.flush_at)
            .filter(|_| pending.is_some());
        let due = feed.due(now).into_iter().chain(flush_at).min();
        if pending.is_none() && ((due.is_none() && !feed.is_in_long_line()) || sorter.places() >= MOST_PLACES)
        {
            self.reading = None;
        }
        due
    }

    pub fn is_reading(&self) -> bool {
        self.reading.is_some()
    }
}

/// Lands the segments that are sealed, seals those that are stale or full, and streams those that have grown large.
fn tend(sorter: &mut Sorter, dock: &mut Dock, head: u64) -> Result<()> {
    sorter.land_finished(dock)?;
    let waiting = dock.most_sealed - 1;
    let is_stale = |open: &Open| open.draft.is_some() && open.extent.end.position.offset + STALE_AFTER < head;
    // Alone, a stale one is in nobody's way.
    let stale = (dock.uploads > 1).then(|| sorter.all_open().find(|(_, open)| is_stale(open))).flatten();
    if let Some((slot, _)) = stale {
        sorter.seal(dock, slot, waiting)?;
    }
    while let Some(&slot) = sorter.ripe.last() {
        if let Some(open) = sorter.open(slot) {
            let is_large = open.buffered() >= dock.run.agent.limits.stream_after_bytes;
            // One upload is kept for publishing the segments that never stream.
            let has_room = dock.uploads + 1 < MOST_UPLOADS;
            if open.written + open.buffered() as u64 >= dock.full_size() {
                sorter.seal(dock, slot, waiting)?;
            } else if open.draft.is_some() || (is_large && has_room) {
                sorter.stream(dock, slot)?;
            } else {
                sorter.defer(dock, slot);
            }
        }
        sorter.ripe.pop();
    }
    Ok(())
}
