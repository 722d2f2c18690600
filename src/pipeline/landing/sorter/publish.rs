//! Takes a sorter's segments into the warehouse: each streams, is sealed, and lands, in that order.
//!
//! Sealing is slow and changes nothing that readers see, so it goes on beside the parsing. Until a
//! segment has landed, it holds the cursor and the lock as an open one does.

use anyhow::{Context, Result, bail};

use super::{CHUNK, Extent, Open, Sorter};
use crate::pipeline::landing::dock::Dock;
use crate::pipeline::landing::router::Place;
use crate::pipeline::queue::Overtaken;
use crate::pool::Task;
use crate::source::progress::Output;
use crate::warehouse::draft::{Draft, HiddenFile};
use crate::warehouse::format::{Packer, Threads, extension};
use crate::warehouse::segment::{self, Segment};

/// A segment that takes no more rows.
pub struct Leaving {
    slot: usize,
    pub extent: Extent,
    file: Task<HiddenFile>,
}

impl Sorter {
    /// Moves a segment's gathered rows into its hidden file, which it starts if need be.
    pub fn stream(&mut self, dock: &mut Dock, slot: usize) -> Result<()> {
        self.begin_draft(dock, slot, dock.run.agent.limits.threads)?;
        self.write_out(dock, slot)?;
        self.slots[slot].open.iter_mut().for_each(|open| open.rows = dock.shelf.take());
        Ok(())
    }

    fn begin_draft(&mut self, dock: &mut Dock, slot: usize, threads: usize) -> Result<()> {
        let Some(open @ Open { draft: None, extent, .. }) = self.open(slot) else { return Ok(()) };
        // Threads of its own cost megabytes, so they are for a file that takes most of the log.
        let takes_most = extent.end.position.offset - extent.start < 2 * open.buffered() as u64;
        let threads = Threads { shared: threads, own: if takes_most { threads } else { 1 } };
        self.check_unpublished(dock, slot, &extent.clone())?;
        let place = &self.router.places[slot];
        let packer = Packer::new(&self.layout, dock.plan.settings.compression(), threads);
        let packer = if place.is_rejects { None } else { Some(packer?) };
        let upload = dock.ledger.create(&place.folder)?;
        dock.uploads += 1;
        if let Some(open) = &mut self.slots[slot].open {
            open.draft = Some(Draft::new(upload, packer));
        }
        Ok(())
    }

    fn write_out(&mut self, dock: &mut Dock, slot: usize) -> Result<()> {
        let Some(open) = &mut self.slots[slot].open else { return Ok(()) };
        let size = open.buffered();
        let Open { draft: Some(draft), chunks, rows, written, ripe_at, .. } = open else { return Ok(()) };
        chunks.push(dock.shelf.lend(std::mem::take(rows)));
        (dock.buffered, *written, *ripe_at) = (dock.buffered - size, *written + size as u64, CHUNK);
        chunks.drain(..).try_for_each(|rows| draft.write(rows)).inspect_err(|_| {
            self.is_spoiled = true;
            dock.ledger.forget(&self.router.places[slot].folder);
        })
    }

    /// Lands the sealed segments until only `waiting` are left, and closes the slot's. In the other
    /// order, the small syncs of landing would wait behind this one's large one.
    pub fn seal(&mut self, dock: &mut Dock, slot: usize, waiting: usize) -> Result<()> {
        self.land(dock, waiting)?;
        self.begin_draft(dock, slot, 1)?;
        self.write_out(dock, slot)?;
        if let Some(Open { draft: Some(draft), extent, .. }) = self.slots[slot].open.take() {
            (dock.uploads, dock.sealed) = (dock.uploads - 1, dock.sealed + 1);
            self.leaving.push_back(Leaving { slot, extent, file: draft.seal(dock.sealers.as_ref()) });
        }
        Ok(())
    }

    pub(super) fn publish(&mut self, dock: &mut Dock, slot: usize) -> Result<()> {
        self.seal(dock, slot, 0)?;
        self.land(dock, 0)
    }

    /// Gives the oldest sealed segments their names, until only `waiting` are left.
    pub fn land(&mut self, dock: &mut Dock, waiting: usize) -> Result<()> {
        while self.leaving.len() > waiting
            && let Some(leaving) = self.leaving.pop_front()
        {
            dock.sealed -= 1;
            self.name(dock, leaving).inspect_err(|_| self.is_spoiled = true)?;
        }
        Ok(())
    }

    /// Lands what it need not wait for. A disk has just emptied its cache for that file, so the syncs
    /// of landing are quicker now than they will be.
    pub fn land_finished(&mut self, dock: &mut Dock) -> Result<()> {
        let finished = self.leaving.iter().take_while(|leaving| leaving.file.is_finished()).count();
        self.land(dock, self.leaving.len() - finished)
    }

    fn name(&mut self, dock: &mut Dock, Leaving { slot, extent, file }: Leaving) -> Result<()> {
        // Another log of ours with the same bytes may have published since this one began.
        self.check_unpublished(dock, slot, &extent)?;
        let (Place { folder, day, is_rejects }, Extent { start, end, count, .. }) =
            (self.router.places[slot].clone(), extent);
        let HiddenFile { upload, size } = file.wait().inspect_err(|_| dock.ledger.forget(&folder))?;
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
        dock.published(&folder, (!is_rejects).then_some(count));
        Ok(())
    }

    /// Fails, and spoils the sorter, if a published range overlaps `extent`.
    fn check_unpublished(&mut self, dock: &mut Dock, slot: usize, extent: &Extent) -> Result<()> {
        let is_rest = self.cut == Some(extent.start);
        self.learn(dock, slot, extent.start, |start| {
            if is_rest { start == extent.start } else { start <= extent.last_start }
        })
    }

    /// Under the lock, finds the published ranges of this log in the slot's place that reach past
    /// `after`. `overlaps` tells by its start whether one has rows that we were about to publish.
    pub(super) fn learn(
        &mut self,
        dock: &mut Dock,
        slot: usize,
        after: u64,
        overlaps: impl Fn(u64) -> bool,
    ) -> Result<()> {
        let place = &self.router.places[slot];
        let listed = dock.ledger.segments(&self.log.stream, &place.folder, place.day);
        let listed =
            listed.with_context(|| format!("cannot publish in {}", dock.plan.store.url(&place.folder)))?;
        for segment in listed.iter().filter(|segment| segment.day == place.day && segment.range().end > after)
        {
            if self.claims.is_ours(segment.end)? {
                if overlaps(segment.start) {
                    self.is_spoiled = true;
                    bail!(Overtaken);
                }
                self.slots[slot].covered.add(segment.range());
                self.log.state().marks.note_published(segment.end.position);
            }
        }
        Ok(())
    }
}
