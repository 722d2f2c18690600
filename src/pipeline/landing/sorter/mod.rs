//! One log's unpublished segments: sorts its rows into them, and skips the rows that the warehouse has.

mod publish;

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;

use self::publish::Leaving;
use super::claims::{Claims, Covered};
use super::dock::Dock;
use super::router::Router;
use super::shelf::CHUNK;
use crate::pipeline::queue::Overtaken;
use crate::pipeline::sieve::Taker;
use crate::reject::Reject;
use crate::row::{FieldId, Row};
use crate::source::block::End;
use crate::source::log::Log;
use crate::source::progress::Bookmark;
use crate::warehouse::draft::Draft;
use crate::warehouse::format::Encoder;
use crate::warehouse::layout::Layout;

pub struct Sorter {
    log: Arc<Log>,
    layout: Arc<Layout>,
    encoder: Encoder,
    router: Router,
    /// One for each of the router's places.
    slots: Vec<Slot>,
    /// Oldest first, which is the order that they land in.
    leaving: VecDeque<Leaving>,
    pub claims: Claims,
    /// The feed's head before the present block.
    pub block_start: Bookmark,
    /// Slots whose segments have gathered a chunk.
    pub ripe: Vec<usize>,
    /// Rows have left memory without being published, so the log must be read again.
    pub is_spoiled: bool,
    already_there: u64,
    /// Where a record was last cut. Whoever published a range around it may not have cut there, so the
    /// rest is a segment by itself, and only a range that begins there is taken to hold it.
    cut: Option<u64>,
}

#[derive(Default)]
struct Slot {
    covered: Covered,
    open: Option<Open>,
    is_announced: bool,
}

/// A segment that still takes rows.
pub struct Open {
    pub extent: Extent,
    /// Earlier rows that are still in memory. One buffer that grew instead would leave holes in the heap.
    chunks: Vec<Bytes>,
    rows: Vec<u8>,
    /// The size of the rows that have gone to `draft`.
    pub written: u64,
    pub draft: Option<Draft>,
    ripe_at: usize,
}

impl Open {
    /// The size of the rows in memory.
    pub fn buffered(&self) -> usize {
        self.chunks.iter().map(Bytes::len).sum::<usize>() + self.rows.len()
    }
}

/// An unpublished segment has every row of its place between `start` and `end`.
#[derive(Clone)]
pub struct Extent {
    /// Reading from here would make it again.
    since: Bookmark,
    pub start: u64,
    pub end: End,
    /// A range that begins inside the last record has only what was written after a timeout.
    last_start: u64,
    count: u64,
}

impl Sorter {
    pub fn new(dock: &Dock, log: &Arc<Log>, layout: Arc<Layout>, from: &Bookmark) -> Self {
        let transform = &dock.run.plan.transform;
        Self {
            log: log.clone(),
            encoder: Encoder::new(&layout, transform.schema()).in_zone(transform.zone().clone()),
            layout,
            router: Router::new(&dock.plan.partitioning),
            slots: Vec::new(),
            leaving: VecDeque::new(),
            claims: Claims::new(log, dock.run.plan.cutting.framing.newline, from.cursor.resume),
            block_start: from.clone(),
            ripe: Vec::new(),
            is_spoiled: false,
            already_there: 0,
            cut: None,
        }
    }

    pub fn uses(&self, dock: &Dock, field: FieldId) -> bool {
        let name = &dock.run.plan.transform.schema().fields[field].name;
        let is_column = self.layout.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        is_column || dock.plan.partitioning.uses(field)
    }

    pub fn places(&self) -> usize {
        self.slots.len()
    }

    pub fn open(&self, slot: usize) -> Option<&Open> {
        self.slots[slot].open.as_ref()
    }

    pub fn all_open(&self) -> impl Iterator<Item = (usize, &Open)> {
        self.slots.iter().enumerate().filter_map(|(index, slot)| Some((index, slot.open.as_ref()?)))
    }

    pub fn has_sealed(&self) -> bool {
        !self.leaving.is_empty()
    }

    /// The segments that are open or sealed.
    pub fn unpublished(&self) -> impl Iterator<Item = &Extent> {
        self.all_open()
            .map(|(_, open)| &open.extent)
            .chain(self.leaving.iter().map(|leaving| &leaving.extent))
    }

    /// Hours interleave, so the cursor may only move to the earliest segment that is unpublished.
    pub fn pending(&self) -> Option<&Bookmark> {
        self.unpublished().map(|extent| &extent.since).min_by_key(|since| since.offset())
    }

    pub fn book(&mut self, dock: &Dock) {
        dock.metrics.rows_already_there.inc_by(std::mem::take(&mut self.already_there));
        dock.metrics.values_altered.inc_by(self.encoder.take_altered());
    }

    /// Gives back what the unpublished segments took of the dock.
    pub fn discard(self, dock: &mut Dock) {
        dock.sealed -= self.leaving.len();
        for (_, open) in self.all_open() {
            dock.buffered -= open.buffered();
            dock.uploads -= usize::from(open.draft.is_some());
        }
    }

    /// Lets a segment that cannot stream yet gather another chunk.
    pub fn defer(&mut self, dock: &mut Dock, slot: usize) {
        if let Some(Open { chunks, rows, ripe_at, .. }) = &mut self.slots[slot].open {
            chunks.push(dock.shelf.lend(std::mem::take(rows)));
            (*rows, *ripe_at) = (dock.shelf.take(), CHUNK);
        }
    }

    /// Adds a record to the segment of `slot`, unless the warehouse has it.
    #[inline(always)]
    fn add(
        &mut self,
        dock: &mut Dock,
        slot: usize,
        start: u64,
        end: End,
        encode: impl FnOnce(&mut Encoder, &mut Vec<u8>),
    ) -> Result<Option<u64>> {
        let is_rest = self.cut == Some(start);
        let is_ready = |slot: &Slot| slot.open.is_some() && slot.covered.is_empty();
        if (is_rest || !self.slots.get(slot).is_some_and(is_ready))
            && let Some(covered_to) = self.open_unless_covered(dock, slot, start, end)?
        {
            return self.skip(dock, slot, covered_to, end);
        }
        let open = self.slots[slot].open.as_mut().expect("the slot was found open, or opened");
        let before = open.rows.len();
        encode(&mut self.encoder, &mut open.rows);
        dock.buffered += open.rows.len() - before;
        (open.extent.last_start, open.extent.end, open.extent.count) = (start, end, open.extent.count + 1);
        if is_rest {
            // If this fails, the feed offers the record again.
            self.publish(dock, slot).inspect_err(|_| self.is_spoiled = true)?;
        } else if open.rows.len() >= open.ripe_at {
            open.ripe_at = usize::MAX;
            self.ripe.push(slot);
        }
        Ok(None)
    }

    /// Returns the end of a published range that holds the record, or else sees that `slot` can take it.
    #[inline(never)]
    fn open_unless_covered(
        &mut self,
        dock: &mut Dock,
        slot: usize,
        start: u64,
        end: End,
    ) -> Result<Option<u64>> {
        while self.slots.len() <= slot {
            self.slots.push(Slot::default());
            self.learn(dock, self.slots.len() - 1, start, |_| false)
                .inspect_err(|_| drop(self.slots.pop()))?;
        }
        let is_rest = self.cut == Some(start);
        // A segment's range must not reach over another's, even one that has no row now.
        if (is_rest || self.slots[slot].covered.has_passed_one(start)) && self.slots[slot].open.is_some() {
            self.publish(dock, slot)?;
        }
        let Slot { covered, open, .. } = &mut self.slots[slot];
        let covered_to = if is_rest { covered.end_of_one_from(start) } else { covered.end_of(start) };
        if covered_to.is_none() && open.is_none() {
            let ripe_at = CHUNK.min(dock.run.agent.limits.stream_after_bytes).min(dock.full_size() as usize);
            let extent = Extent { since: self.block_start.clone(), start, end, last_start: start, count: 0 };
            *open =
                Some(Open { extent, chunks: Vec::new(), rows: Vec::new(), written: 0, draft: None, ripe_at });
        }
        Ok(covered_to)
    }

    fn skip(&mut self, dock: &mut Dock, slot: usize, covered_to: u64, end: End) -> Result<Option<u64>> {
        // A segment's range must not reach over rows that it does not have.
        if self.slots[slot].open.is_some() {
            self.publish(dock, slot)?;
        }
        let place = &self.router.places[slot];
        if !place.is_rejects {
            self.already_there += 1;
            // Whoever published them may have died before registering.
            if !std::mem::replace(&mut self.slots[slot].is_announced, true) {
                dock.found(&place.folder);
                dock.run.journal.iter().for_each(|journal| journal.note_found(&self.log.stream, place));
            }
        }
        Ok(Some(covered_to).filter(|covered_to| *covered_to < end.position.offset))
    }
}

/// A sorter with the dock that it publishes through.
pub struct Sorting<'a>(pub &'a mut Sorter, pub &'a mut Dock);

impl Taker for Sorting<'_> {
    #[inline]
    fn row(&mut self, row: &Row, end: End) -> Result<Option<u64>> {
        let slot = self.0.router.route(row);
        self.0.add(self.1, slot, row.record.offset, end, |encoder, out| encoder.append(row, out))
    }

    fn reject(&mut self, reject: &Reject, end: End) -> Result<Option<u64>> {
        let slot = self.0.router.route_reject(reject.stream);
        self.0.add(self.1, slot, reject.offset, end, |_, out| reject.append_to(out))
    }

    fn note_cut(&mut self, offset: u64) {
        self.0.cut = Some(offset);
    }

    /// Its beginning may be in an open segment, which can still be made again with all of it.
    fn before_repeat(&mut self) -> Result<()> {
        self.0.is_spoiled |= !self.0.slots.is_empty();
        ensure!(!self.0.is_spoiled, Overtaken);
        Ok(())
    }
}
