//! Reads one log for one output, a block at a time, and turns its records into rows and rejects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::run::{Form, Now, Run};
use super::sieve::{Discard, Notes, Sieve, Taker, Tally};
use crate::row::FieldId;
use crate::source::content::Content;
use crate::source::file::{has_writer, nanoseconds};
use crate::source::log::{Holder, Log};
use crate::source::progress::{Bookmark, Output};
use crate::source::reader::{Ending, Reader};
use crate::transform::{Mode, Rows};

pub struct Feed {
    run: Arc<Run>,
    pub log: Arc<Log>,
    output: Output,
    rows: Rows,
    /// Everything before this has been offered.
    pub head: Bookmark,
    reader: Option<Reader>,
    view: Option<View>,
    /// What this feed has seen, whether or not another had counted it.
    pub seen: Tally,
}

/// The log as it was when the reader was opened.
#[derive(Clone, Copy)]
struct View {
    version: u64,
    ending: Ending,
    taken_at: Now,
    /// When the record that is held back times out.
    timeout_at: Option<Instant>,
    is_exhausted: bool,
}

impl Feed {
    /// `is_used` tells which of the built-in fields the taker reads.
    pub fn new(
        run: &Arc<Run>,
        log: &Arc<Log>,
        output: Output,
        from: Bookmark,
        is_used: impl Fn(FieldId) -> bool,
    ) -> Self {
        let mode =
            if output == Output::Warehouse && run.plan.is_raw() { Mode::Verbatim } else { Mode::Parsed };
        let mut rows = run.plan.transform.rows(&log.stream, mode);
        rows.keep_built_ins(is_used);
        rows.restore_header(from.header.clone());
        Self {
            run: run.clone(),
            log: log.clone(),
            output,
            rows,
            head: from,
            reader: None,
            view: None,
            seen: Tally::default(),
        }
    }

    pub fn rewind(&mut self, to: Bookmark) {
        self.rows.restore_header(to.header.clone());
        (self.head, self.reader, self.view) = (to, None, None);
    }

    /// Whether all that can be read of the present view has been.
    pub fn is_exhausted(&self) -> bool {
        self.view.is_some_and(|view| view.is_exhausted)
    }

    /// When there will be more to read, even if the log does not change.
    pub fn due(&self, now: Now) -> Option<Instant> {
        match self.view {
            Some(View { is_exhausted: true, timeout_at, .. }) => timeout_at,
            _ => Some(now.instant),
        }
    }

    pub fn is_in_long_line(&self) -> bool {
        self.reader.as_ref().is_some_and(Reader::is_in_long_line)
    }

    /// Catches up with what the catalog knows of the log. Call before each run of blocks.
    pub fn refresh(&mut self, now: Now) -> Result<()> {
        let holder = self.log.holder();
        let (ending, timeout) = self.ending(&holder, now);
        if self.view.is_some_and(|view| (view.version, view.ending) == (holder.version, ending)) {
            return Ok(());
        }
        let reader = self.reader.take();
        self.view = None;
        if !holder.is_gone() && self.head.offset() < holder.length {
            self.reader = Some(
                self.open(&holder, reader, ending).with_context(|| format!("cannot read {}", holder.path))?,
            );
        }
        let timeout_at = timeout.filter(|_| self.reader.is_some()).map(|timeout| now.instant + timeout);
        self.view = Some(View {
            version: holder.version,
            ending,
            taken_at: now,
            timeout_at,
            is_exhausted: self.reader.is_none(),
        });
        Ok(())
    }

    fn open(&self, holder: &Holder, earlier: Option<Reader>, ending: Ending) -> Result<Reader> {
        let content = Content { spare_cache: !self.run.moves_cursors(), ..holder.content()? };
        if let Some(mut reader) = earlier
            && reader.follow_long_line(&content, ending)?
        {
            return Ok(reader);
        }
        Reader::open(&content, self.head.cursor.resume, &self.run.plan.cutting, ending)
    }

    /// What the log's end means, and how long until an open record times out.
    fn ending(&self, holder: &Holder, now: Now) -> (Ending, Option<Duration>) {
        let timeout = self.run.plan.cutting.framing.joining.as_ref().map(|joining| joining.timeout);
        let left = timeout.map(|timeout| {
            timeout.saturating_sub(holder.stamp.untouched_for(now.wall).max(holder.stamp.quiet_for(now.wall)))
        });
        match left {
            _ if holder.is_finished => (Ending::Finished, None),
            Some(left) if self.run.form == Form::Service && !left.is_zero() => (Ending::Open, Some(left)),
            // A one-shot run leaves a record that is being written to the next run.
            Some(left)
                if !left.is_zero() && holder.file().is_ok_and(|file| has_writer(&file) == Some(true)) =>
            {
                (Ending::Open, None)
            }
            _ => (Ending::Paused, None),
        }
    }

    /// Offers the next block's rows and rejects. Returns its size, or `None` at the end of the view.
    /// After an error the head is just before the record that failed.
    pub fn next_block(&mut self, taker: &mut impl Taker) -> Result<Option<usize>> {
        let outcome = self.offer_block(taker);
        match (&outcome, &mut self.view) {
            // Only the first time: the reader that knew of a held record is then gone.
            (Ok(None), Some(view)) if !view.is_exhausted => {
                view.is_exhausted = true;
                view.timeout_at =
                    view.timeout_at.filter(|_| self.reader.as_ref().is_some_and(Reader::holds_record));
                self.reader.take_if(|reader| !reader.is_in_long_line());
            }
            (Err(_), _) => self.rewind(self.head.clone()),
            _ => {}
        }
        outcome
    }

    fn offer_block(&mut self, taker: &mut impl Taker) -> Result<Option<usize>> {
        let Self { run, log, output, rows, head, reader, .. } = self;
        let Some(reader) = reader else { return Ok(None) };
        let Some(block) = reader.next_block().with_context(|| format!("cannot read {}", log.path()))? else {
            return Ok(None);
        };
        // Beside a raw warehouse, which parses nothing, the index does the counting.
        let counts = !(run.plan.is_raw() && *output == Output::Warehouse && run.plan.search.is_some());
        let counted = {
            let mut state = log.state();
            state.marks.note_block(&block);
            let counted = if counts { state.counted } else { u64::MAX };
            state.counted = state.counted.max(if counts { block.cursor.end.offset } else { 0 });
            counted
        };
        let mut sieve = Sieve { run, stream: &log.stream, rows, counted, notes: Notes::default() };
        let mut failure = None;
        for (record, end) in block.records() {
            let taken = head.cursor.end.offset;
            if end.position.offset <= taken {
                continue;
            } else if failure.is_none() {
                match sieve.offer(record, end, taken, taker) {
                    Ok(()) => head.cursor.end = end.position,
                    Err(error) => (failure, head.header) = (Some(error), sieve.rows.header().cloned()),
                }
            } else if record.offset >= counted {
                // The block is booked as counted, so the rest of it must be.
                sieve.offer(record, end, taken, &mut Discard)?;
            }
        }
        let mut notes = sieve.notes;
        if block.continues_line {
            (notes.new, notes.old) = Default::default();
        }
        if failure.is_none() && block.cursor.end.offset >= head.cursor.end.offset {
            *head = Bookmark { cursor: block.cursor, header: rows.header().cloned() };
        }
        let (size, new_bytes) =
            (block.len(), block.cursor.end.offset.saturating_sub(counted).min(block.len() as u64));
        self.book(&notes, new_bytes);
        failure.map_or(Ok(Some(size)), Err)
    }

    fn book(&mut self, notes: &Notes, new_bytes: u64) {
        let (metrics, new, nulled) = (&self.run.metrics, notes.new, self.rows.take_nulled());
        metrics.bytes_read.inc_by(new_bytes);
        metrics.lines_read.inc_by(new.lines);
        metrics.rows_parsed.inc_by(new.rows);
        metrics.rows_left_alone.inc_by(new.left_alone);
        metrics.rows_rejected.inc_by(new.rejected);
        metrics.rows_filtered.inc_by(new.filtered);
        metrics.values_nulled.inc_by(if new.lines > 0 { nulled } else { 0 });
        self.seen += notes.new;
        self.seen += notes.old;
        let mut state = self.log.state();
        let progress = state.progress(self.output);
        progress.keep = progress.keep.max(notes.keep);
        if let Some((first, last)) = notes.days {
            progress.days =
                Some(progress.days.map_or((first, last), |known| (known.0.min(first), known.1.max(last))));
        }
    }

    /// Records that the output holds everything before `pending`, or before the head if nothing is.
    pub fn commit(&self, pending: Option<&Bookmark>, is_holding: bool) {
        let mut state = self.log.state();
        let version = state.holder.version;
        let progress = state.progress(self.output);
        (progress.delivered, progress.is_holding) = (pending.unwrap_or(&self.head).clone(), is_holding);
        progress.drained = None;
        if let (None, Some(view @ View { is_exhausted: true, timeout_at: None, .. })) = (pending, self.view) {
            progress.drained = Some(view.version);
            progress.waiting_since = (view.version != version).then(|| nanoseconds(view.taken_at.wall));
        }
        self.run.is_unsaved.raise();
    }
}
