//! Tells whether a position is a place in this log, by hashing ahead of whoever reads its rows.

use std::io::{Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result};
use tempfile::SpooledTempFile;

use super::block::{Cursor, End};
use super::content::Content;
use super::reader::{Cutting, Ending, Reader};
use crate::position::Position;
use crate::record::Newline;

const ENTRY: u64 = 16;
const INDEX_IN_MEMORY: usize = 2 << 20;

/// The cursor after the last byte of `content`, read from `from`.
pub fn end_of(content: &Content, from: Position, newline: Newline) -> Result<Cursor> {
    let mut reader = Reader::open(content, from, &Cutting::lines(newline), Ending::Finished)?;
    let mut last = Cursor::at(from);
    while let Some(block) = reader.next_block()? {
        last = block.cursor;
    }
    Ok(last)
}

pub fn holds(content: &Content, position: Position, newline: Newline) -> Result<bool> {
    Ok(position.offset <= content.length
        && end_of(&content.up_to(position.offset), Position::default(), newline)?.end == position)
}

/// Answers any number of questions, in any order, with one pass over the log.
pub struct Prover {
    content: Content,
    newline: Newline,
    start: Position,
    reader: Option<Reader>,
    /// The end of every line from `start` to `reached`. A compressed log cannot be sought in; this can.
    index: SpooledTempFile,
    entries: u64,
    reached: u64,
}

impl Prover {
    /// Knows the places after `start`, which is the start of a line.
    pub fn new(content: &Content, start: Position, newline: Newline) -> Self {
        let index = SpooledTempFile::new(INDEX_IN_MEMORY);
        Self {
            content: content.clone(),
            newline,
            start,
            reader: None,
            index,
            entries: 0,
            reached: start.offset,
        }
    }

    pub fn length(&self) -> u64 {
        self.content.length
    }

    pub fn holds(&mut self, end: End) -> Result<bool> {
        let offset = end.position.offset;
        if offset > self.content.length {
            return Ok(false);
        }
        self.reach(offset)?;
        let line_start = self.last_at_or_before(offset).context("reading a temporary index")?;
        if line_start.offset == offset || !end.mid_line {
            return Ok(line_start == end.position);
        }
        // From one line earlier: what ended that line may be a hole that was still a few NULs then.
        let from = self
            .last_at_or_before(line_start.offset.saturating_sub(1))
            .context("reading a temporary index")?;
        Ok(end_of(&self.content.up_to(offset), from, self.newline)?.end == end.position)
    }

    fn reach(&mut self, offset: u64) -> Result<()> {
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => none.insert(Reader::open(
                &self.content,
                self.start,
                &Cutting::lines(self.newline),
                Ending::Open,
            )?),
        };
        let mut entries = Vec::new();
        while self.reached < offset {
            let Some(block) = reader.next_block()? else { break };
            self.reached = block.cursor.end.offset;
            if block.cursor.resume != block.cursor.end {
                continue;
            }
            entries.clear();
            for End { position, .. } in block.ends() {
                entries.extend(position.offset.to_le_bytes());
                entries.extend(position.chain.to_le_bytes());
            }
            self.index
                .seek(SeekFrom::End(0))
                .and_then(|_| self.index.write_all(&entries))
                .context("writing a temporary index")?;
            self.entries += entries.len() as u64 / ENTRY;
        }
        Ok(())
    }

    fn last_at_or_before(&mut self, offset: u64) -> std::io::Result<Position> {
        let (mut low, mut high, mut last) = (0, self.entries, self.start);
        while low < high {
            let middle = low + (high - low) / 2;
            let mut entry = [[0; 8]; 2];
            self.index.seek(SeekFrom::Start(middle * ENTRY))?;
            self.index.read_exact(entry.as_flattened_mut())?;
            let found =
                Position { offset: u64::from_le_bytes(entry[0]), chain: u64::from_le_bytes(entry[1]) };
            if found.offset <= offset {
                (last, low) = (found, middle + 1);
            } else {
                high = middle;
            }
        }
        Ok(last)
    }
}
