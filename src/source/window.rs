//! A sliding buffer over a log that never holds a hole.
//!
//! A hole is a run of at least `HOLE` NULs, as copytruncate and power cuts leave. It depends on the
//! bytes alone, so every reader of a log cuts it alike.

use anyhow::Result;

use super::content::{Content, Input};

pub const HOLE: usize = 512;

/// What follows the bytes in the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    More,
    /// A hole, and text again at this offset.
    Hole(u64),
    /// Nothing, or only a hole.
    End,
}

pub struct Window {
    input: Input,
    /// `buffer[start..end]` is unconsumed, and lies at `offset` in the log.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    offset: u64,
    edge: Edge,
    /// Read from beyond the hole at the edge.
    after_hole: Vec<u8>,
    /// The bytes in a code unit, which a hole never splits.
    unit: u64,
}

impl Window {
    pub fn open(content: &Content, offset: u64, unit: u64) -> Result<Self> {
        let input = content.open(offset)?;
        Ok(Self {
            input,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            offset,
            edge: Edge::More,
            after_hole: Vec::new(),
            unit,
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn edge(&self) -> Edge {
        self.edge
    }

    pub fn consume(&mut self, count: usize) {
        self.start += count;
        self.offset += count as u64;
    }

    /// Forgets what is unconsumed, which may have been NULs, and goes on in the grown `content`.
    pub fn follow(&mut self, content: &Content) -> Result<()> {
        *self = Self::open(content, self.offset, self.unit)?;
        Ok(())
    }

    /// Reads until the window holds `wanted` bytes or reaches an edge. An empty window crosses holes.
    pub fn fill(&mut self, wanted: usize) -> Result<()> {
        loop {
            if let (Edge::Hole(text), true) = (self.edge, self.start == self.end) {
                self.buffer = std::mem::take(&mut self.after_hole);
                (self.start, self.end, self.offset, self.edge) = (0, self.buffer.len(), text, Edge::More);
                self.cut_at_hole(0)?;
            } else if self.edge == Edge::More && self.end - self.start < wanted {
                self.read(wanted)?;
            } else {
                return Ok(());
            }
        }
    }

    fn read(&mut self, wanted: usize) -> Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let size = (self.end as u64).saturating_add(self.input.remaining()).min(wanted as u64) as usize;
        if self.buffer.len() < size || self.buffer.len() > 4 * wanted {
            self.buffer.reserve_exact(size.saturating_sub(self.buffer.len()));
            self.buffer.resize(size, 0);
            self.buffer.shrink_to_fit();
        }
        let known = self.end;
        let count = self.input.read(&mut self.buffer[known..size])?;
        self.end += count;
        if count == 0 {
            self.edge = Edge::End;
        }
        self.cut_at_hole(known.saturating_sub(HOLE + 1))
    }

    /// Ends the window at the first hole that shows at or after index `from`. Needs `start == 0`.
    fn cut_at_hole(&mut self, from: usize) -> Result<()> {
        let bytes = &self.buffer[..self.end];
        // Any hole covers one of these probes, so text is passed over almost for free.
        let hole =
            (from..bytes.len()).step_by(HOLE / 2).filter(|probe| bytes[*probe] == 0).find_map(|probe| {
                let first = probe - bytes[..probe].iter().rev().take_while(|byte| **byte == 0).count();
                let first = ((self.offset + first as u64).next_multiple_of(self.unit) - self.offset) as usize;
                (probe + leading_nuls(&bytes[probe..]) >= first + HOLE).then_some(first)
            });
        let Some(first) = hole else { return Ok(()) };
        let mut rest = self.buffer[first..self.end].to_vec();
        self.end = first;
        loop {
            let nuls = leading_nuls(&rest);
            if nuls < rest.len() {
                let text = self.input.offset() - (rest.len() - nuls) as u64;
                let lead = (text % self.unit) as usize;
                self.after_hole = [&[0; 2][..lead], &rest[nuls..]].concat();
                self.edge = Edge::Hole(text - lead as u64);
                return Ok(());
            }
            self.input.skip_sparse();
            rest.resize(256 << 10, 0);
            let count = self.input.read(&mut rest)?;
            rest.truncate(count);
            if count == 0 {
                self.edge = Edge::End;
                return Ok(());
            }
        }
    }
}

fn leading_nuls(bytes: &[u8]) -> usize {
    let whole = bytes.as_chunks().0.iter().take_while(|chunk| **chunk == [0; HOLE]).count() * HOLE;
    whole + bytes[whole..].iter().take_while(|byte| **byte == 0).count()
}
