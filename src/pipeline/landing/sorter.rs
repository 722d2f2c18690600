//! One log's open segments: sorts its rows into them, skips the rows that the warehouse has, and
//! publishes them.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::claims::{Claims, Covered};
use super::dock::Dock;
use super::router::{Place, Router};
use crate::pipeline::queue::Overtaken;
use crate::pipeline::sieve::Taker;
use crate::reject::Reject;
use crate::row::{FieldId, Row};
use crate::source::block::End;
use crate::source::log::Log;
use crate::source::progress::{Bookmark, Output};
use crate::warehouse::draft::Draft;
use crate::warehouse::format::{Encoder, Packer, extension};
use crate::warehouse::layout::Layout;
use crate::warehouse::segment::{self, Segment};

/// What a streaming segment gathers between writes.
const CHUNK: usize = 256 << 10;

pub struct Sorter {
    log: Arc<Log>,
    layout: Arc<Layout>,
    encoder: Encoder,
    router: Router,
    /// One for each of the router's places.
    slots: Vec<Slot>,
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

/// A segment that is not published yet. It has every row of its place between `start` and `end`.
pub struct Open {
    /// Reading from here would make it again.
    pub since: Bookmark,
    pub start: u64,
    pub end: End,
    pub rows: Vec<u8>,
    /// The size of the rows that have gone to `draft`.
    pub written: u64,
    pub draft: Option<Draft>,
    /// A range that begins inside the last record has only what was written after a timeout.
    last_start: u64,
    count: u64,
    ripe_at: usize,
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

    /// Hours interleave, so the cursor may only move to the earliest segment that is still open.
    pub fn pending(&self) -> Option<&Bookmark> {
        self.all_open().map(|(_, open)| &open.since).min_by_key(|since| since.offset())
    }

    pub fn book(&mut self, dock: &Dock) {
        dock.metrics.rows_already_there.inc_by(std::mem::take(&mut self.already_there));
        dock.metrics.values_altered.inc_by(self.encoder.take_altered());
    }

    /// Gives back what the open segments took of the dock.
    pub fn discard(self, dock: &mut Dock) {
        for (_, open) in self.all_open() {
            dock.buffered -= open.rows.len();
            dock.uploads -= usize::from(open.draft.is_some());
        }
    }

    /// Moves a segment's gathered rows into its hidden file, which it starts if need be.
    pub fn stream(&mut self, dock: &mut Dock, slot: usize) -> Result<()> {
        if self.open(slot).is_some_and(|open| open.draft.is_none()) {
            self.learn(dock, slot, 0)?;
            let place = &self.router.places[slot];
            let packer =
                Packer::new(&self.layout, dock.plan.settings.compression(), dock.run.agent.limits.threads);
            let packer = if place.is_rejects { None } else { Some(packer?) };
            let upload = dock.ledger.create(&place.folder)?;
            dock.uploads += 1;
            if let Some(open) = &mut self.slots[slot].open {
                open.draft = Some(Draft::new(upload, packer));
            }
        }
        let Some(Open { draft: Some(draft), rows, written, ripe_at, .. }) = &mut self.slots[slot].open else {
            return Ok(());
        };
        let rows = std::mem::replace(rows, Vec::with_capacity(2 * CHUNK));
        (dock.buffered, *written, *ripe_at) =
            (dock.buffered - rows.len(), *written + rows.len() as u64, CHUNK);
        draft.write(rows).inspect_err(|_| {
            self.is_spoiled = true;
            dock.ledger.forget(&self.router.places[slot].folder);
        })
    }

    /// Lets a segment that cannot stream yet gather another chunk.
    pub fn defer(&mut self, slot: usize) {
        self.slots[slot].open.iter_mut().for_each(|open| open.ripe_at = open.rows.len() + CHUNK);
    }

    pub fn publish(&mut self, dock: &mut Dock, slot: usize) -> Result<()> {
        if self.open(slot).is_some_and(|open| open.draft.is_some()) {
            // Another log of ours with the same bytes may have published since this one began.
            self.learn(dock, slot, 0)?;
        }
        self.stream(dock, slot)?;
        let Some(Open { draft: Some(draft), start, end, count, .. }) = self.slots[slot].open.take() else {
            return Ok(());
        };
        dock.uploads -= 1;
        let Place { folder, day, is_rejects } = self.router.places[slot].clone();
        let was_spoiled = std::mem::replace(&mut self.is_spoiled, true);
        let (upload, size) = draft.finish().inspect_err(|_| dock.ledger.forget(&folder))?;
        let extension = if is_rejects {
            segment::REJECTS_EXTENSION
        } else {
            extension(self.layout.format, dock.plan.settings.compression())
        };
        let stream = &self.log.stream;
        let host = segment::host_label(&stream.host);
        let segment =
            Segment { host, origin: stream.origin, day, start, end, size, extension: extension.to_owned() };
        self.log.state().marks.note_published(end.position);
        if !is_rejects {
            dock.run.placements.note(dock.run.placement(Output::Warehouse, stream, day));
        }
        dock.ledger.publish(&folder, upload, segment.clone())?;
        dock.run.journal.iter().for_each(|journal| journal.note_published(&folder, &segment, count));
        self.is_spoiled = was_spoiled;
        dock.published(&folder, (!is_rejects).then_some(count));
        Ok(())
    }

    /// Under the lock, finds the published ranges of this log in the slot's place that reach past
    /// `offset`, or past the start of its open segment, which none of them may overlap.
    fn learn(&mut self, dock: &mut Dock, slot: usize, offset: u64) -> Result<()> {
        let (place, Slot { covered, open, .. }) = (&self.router.places[slot], &mut self.slots[slot]);
        let after = open.as_ref().map_or(offset, |open| open.start);
        let listed = dock.ledger.segments(&self.log.stream, &place.folder, place.day);
        let listed =
            listed.with_context(|| format!("cannot publish in {}", dock.plan.store.url(&place.folder)))?;
        for segment in listed.iter().filter(|segment| segment.day == place.day && segment.range().end > after)
        {
            if self.claims.is_ours(segment.end)? {
                let overlaps = open.as_ref().is_some_and(|open| match self.cut {
                    Some(cut) if cut == open.start => segment.start == cut,
                    _ => segment.start <= open.last_start,
                });
                self.is_spoiled |= overlaps;
                ensure!(!overlaps, Overtaken);
                covered.add(segment.range());
                self.log.state().marks.note_published(segment.end.position);
            }
        }
        Ok(())
    }

    /// Adds a record to the segment of `slot`, unless the warehouse has it.
    #[inline]
    fn add(
        &mut self,
        dock: &mut Dock,
        slot: usize,
        start: u64,
        end: End,
        encode: impl FnOnce(&mut Encoder, &mut Vec<u8>),
    ) -> Result<Option<u64>> {
        while self.slots.len() <= slot {
            self.slots.push(Slot::default());
            self.learn(dock, self.slots.len() - 1, start).inspect_err(|_| drop(self.slots.pop()))?;
        }
        let is_rest = self.cut == Some(start);
        // A segment's range must not reach over another's, even one that has no row now.
        if (is_rest || self.slots[slot].covered.has_passed_one(start)) && self.slots[slot].open.is_some() {
            self.publish(dock, slot)?;
        }
        let covered = &mut self.slots[slot].covered;
        if let Some(covered_to) = if is_rest { covered.end_of_one_from(start) } else { covered.end_of(start) }
        {
            return self.skip(dock, slot, covered_to, end);
        }
        let open = self.slots[slot].open.get_or_insert_with(|| {
            let ripe_at = CHUNK
                .min(dock.run.agent.limits.stream_after_bytes)
                .min(dock.plan.settings.segment_size.0 as usize);
            Open {
                since: self.block_start.clone(),
                start,
                end,
                rows: Vec::new(),
                written: 0,
                draft: None,
                last_start: start,
                count: 0,
                ripe_at,
            }
        });
        let before = open.rows.len();
        encode(&mut self.encoder, &mut open.rows);
        dock.buffered += open.rows.len() - before;
        (open.last_start, open.end, open.count) = (start, end, open.count + 1);
        if is_rest {
            // If this fails, the feed offers the record again.
            self.publish(dock, slot).inspect_err(|_| self.is_spoiled = true)?;
        } else if open.rows.len() >= open.ripe_at {
            open.ripe_at = usize::MAX;
            self.ripe.push(slot);
        }
        Ok(None)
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
