//! Cuts a log into blocks of whole records, and chains the hash over its lines.
//!
//! Positions depend on the bytes and the newline alone: not on block sizes, limits or joining.

use std::hash::Hasher;

use anyhow::Result;
use twox_hash::XxHash3_64;

use super::block::{Block, Cursor, Span};
use super::content::Content;
use super::window::{Edge, HOLE, Window};
use crate::position::{Position, hash, link};
use crate::record::{Framing, Newline};

/// Small enough that a block and its encoded rows stay in the CPU's cache.
const BLOCK: usize = 128 << 10;
const PIECE: usize = 1 << 20;

#[derive(Clone)]
pub struct Cutting {
    pub framing: Framing,
    pub max_line_bytes: usize,
}

impl Cutting {
    /// For those who want only positions, in little memory.
    pub fn lines(newline: Newline) -> Self {
        Self { framing: Framing { newline, joining: None }, max_line_bytes: PIECE }
    }
}

/// What the end of the content means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// More may follow at any moment: an unterminated line and an open record are held back.
    Open,
    /// The multiline timeout has passed: an open record goes out, an unterminated line does not.
    Paused,
    Finished,
}

pub struct Reader {
    window: Window,
    cutting: Cutting,
    ending: Ending,
    /// The chain through the last whole line before the window.
    chain: u64,
    spans: Vec<Span>,
    /// The size of the block last returned, which is still in the window.
    lent: usize,
    long_line: Option<LongLine>,
    holds_record: bool,
    is_done: bool,
}

/// A line over the limit, on its way out in pieces.
struct LongLine {
    start: Position,
    hasher: XxHash3_64,
}

/// Why splitting the window stopped.
enum Stop {
    Exhausted { open: bool },
    LongLine,
}

impl Reader {
    pub fn open(content: &Content, from: Position, cutting: &Cutting, ending: Ending) -> Result<Self> {
        let unit = if cutting.framing.newline == Newline::Byte { 1 } else { 2 };
        Ok(Self {
            window: Window::open(content, from.offset, unit)?,
            cutting: cutting.clone(),
            ending,
            chain: from.chain,
            spans: Vec::new(),
            lent: 0,
            long_line: None,
            holds_record: false,
            is_done: false,
        })
    }

    /// Whether a record waits at the end for its next line or its timeout.
    pub fn holds_record(&self) -> bool {
        self.holds_record
    }

    /// Goes on in the middle of a very long line, whose start would be dear to read again.
    /// Returns false if this reader is not in one.
    pub fn follow_long_line(&mut self, grown: &Content, ending: Ending) -> Result<bool> {
        if self.long_line.is_none() || self.is_done {
            return Ok(false);
        }
        self.window.consume(std::mem::take(&mut self.lent));
        self.window.follow(grown)?;
        self.ending = ending;
        Ok(true)
    }

    pub fn is_in_long_line(&self) -> bool {
        self.long_line.is_some()
    }

    pub fn next_block(&mut self) -> Result<Option<Block<'_>>> {
        self.window.consume(std::mem::take(&mut self.lent));
        let mut wanted = BLOCK;
        while !self.is_done {
            if self.long_line.is_some() {
                return self.next_piece();
            }
            self.window.fill(wanted)?;
            let edge = self.window.edge();
            let takes_fragment = self.takes_fragment();
            let stop = self.split(takes_fragment);
            let mid_line =
                takes_fragment && matches!(stop, Stop::Exhausted { .. }) && !self.ends_in_newline();
            let may_grow = match (&stop, edge) {
                (Stop::LongLine, _) | (_, Edge::Hole(_)) => false,
                (Stop::Exhausted { open }, _) => *open || mid_line,
            };
            let is_last = edge == Edge::End && self.ending != Ending::Open;
            if may_grow && !is_last {
                self.holds_record = self.spans.pop().is_some() && edge == Edge::End;
            }
            if !self.spans.is_empty() {
                self.is_done = may_grow && is_last;
                return Ok(Some(self.lend(mid_line)));
            }
            match (stop, edge) {
                (Stop::LongLine, _) => {
                    let start = Position { offset: self.window.offset(), chain: self.chain };
                    self.long_line = Some(LongLine { start, hasher: XxHash3_64::new() });
                }
                (_, Edge::More) => {
                    wanted = self.window.bytes().len() + (self.window.bytes().len() / 2).max(BLOCK)
                }
                _ => break,
            }
        }
        Ok(None)
    }

    fn takes_fragment(&self) -> bool {
        match self.window.edge() {
            Edge::More => false,
            Edge::Hole(_) => true,
            Edge::End => self.ending == Ending::Finished,
        }
    }

    fn ends_in_newline(&self) -> bool {
        let bytes = self.window.bytes();
        bytes.is_empty() || bytes.ends_with(endings(self.cutting.framing.newline).0)
    }

    /// Fills `spans` from the window. The last of them may be a record that is still open.
    fn split(&mut self, takes_fragment: bool) -> Stop {
        let Cutting { framing: Framing { newline, joining }, max_line_bytes } = &self.cutting;
        let (bytes, offset) = (self.window.bytes(), self.window.offset());
        let (mut start, mut record_start, mut chain, mut open) = (0, 0, self.chain, false);
        self.spans.clear();
        while start < bytes.len() {
            let end = line_length(&bytes[start..], *newline).map(|length| start + length);
            let text = less_ending(&bytes[start..end.unwrap_or(bytes.len())], *newline);
            // Unterminated, the excess could be NULs that belong to a hole.
            if text.len() > max_line_bytes + if end.is_some() || takes_fragment { 0 } else { HOLE } {
                return Stop::LongLine;
            }
            let Some(end) = end.or(takes_fragment.then_some(bytes.len())) else { break };
            // A blank line leaves the chain alone, so a line's late newline changes no position.
            if !text.is_empty() {
                chain = link(chain, offset + start as u64, hash(text));
            }
            let joins = joining.as_ref().is_some_and(|joining| {
                open &= end - record_start <= joining.max_bytes;
                let could_join = open;
                !joining.rule.begins_record(text, &mut open) && could_join
            });
            match self.spans.last_mut() {
                Some(span) if joins => (span.end, span.last_chain) = (end, chain),
                _ => {
                    record_start = start;
                    self.spans.push(Span { end, first_chain: chain, last_chain: chain });
                }
            }
            start = end;
        }
        Stop::Exhausted { open }
    }

    /// Hands out `spans`, which is not empty. If the reader is done, the last of them may grow.
    fn lend(&mut self, ends_mid_line: bool) -> Block<'_> {
        let offset = self.window.offset();
        let start = Position { offset, chain: self.chain };
        let mut ends = self
            .spans
            .iter()
            .rev()
            .map(|span| Position { offset: offset + span.end as u64, chain: span.last_chain });
        let end = ends.next().unwrap_or(start);
        let resume = if self.is_done { ends.next().unwrap_or(start) } else { end };
        self.chain = end.chain;
        self.lent = (end.offset - offset) as usize;
        let bytes = &self.window.bytes()[..self.lent];
        Block {
            bytes,
            offset,
            spans: &self.spans,
            ends_mid_line,
            oversize: false,
            continues_line: false,
            cursor: Cursor { end, resume },
        }
    }

    fn next_piece(&mut self) -> Result<Option<Block<'_>>> {
        // A piece is followed by this much of its line, so it ends neither at the CR nor in a hole.
        const REACH: usize = PIECE + 2 * HOLE;
        self.window.fill(REACH + 1)?;
        let newline = self.cutting.framing.newline;
        let takes_fragment = self.takes_fragment();
        let (bytes, offset) = (self.window.bytes(), self.window.offset());
        let whole = line_length(&bytes[..bytes.len().min(REACH)], newline);
        let (length, ends_line) = match whole {
            Some(length) => (length, true),
            None if bytes.len() > REACH => (piece_length(bytes, newline), false),
            None if takes_fragment => (bytes.len(), self.window.edge() != Edge::End),
            None => return Ok(None),
        };
        let Some(line) = &mut self.long_line else { return Ok(None) };
        let (bytes, continues_line) = (&bytes[..length], offset > line.start.offset);
        let text = less_ending(bytes, newline);
        line.hasher.write(text);
        let chain = link(line.start.chain, line.start.offset, line.hasher.finish());
        line.hasher.write(&bytes[text.len()..]);
        let end = Position { offset: offset + length as u64, chain };
        let cursor = Cursor { end, resume: if ends_line { end } else { line.start } };
        if ends_line {
            (self.chain, self.long_line) = (chain, None);
        }
        self.is_done = !ends_line && length == self.window.bytes().len();
        self.lent = length;
        self.spans.clear();
        self.spans.push(Span { end: length, first_chain: chain, last_chain: chain });
        Ok(Some(Block {
            bytes,
            offset,
            spans: &self.spans,
            ends_mid_line: whole.is_none(),
            oversize: true,
            continues_line,
            cursor,
        }))
    }
}

/// Cuts between UTF-8 characters where there are any.
fn piece_length(bytes: &[u8], newline: Newline) -> usize {
    let between_characters = |at: &usize| newline != Newline::Byte || bytes[*at] & 0xc0 != 0x80;
    (PIECE - 3..=PIECE).rev().find(between_characters).unwrap_or(PIECE)
}

/// The bytes of LF and of CR.
#[inline]
pub fn endings(newline: Newline) -> (&'static [u8], &'static [u8]) {
    match newline {
        Newline::Byte => (b"\n", b"\r"),
        Newline::Utf16Le => (b"\n\0", b"\r\0"),
        Newline::Utf16Be => (b"\0\n", b"\0\r"),
    }
}

/// The length of the first line, with its ending, if it has one.
#[inline]
fn line_length(bytes: &[u8], newline: Newline) -> Option<usize> {
    if newline == Newline::Byte {
        return memchr::memchr(b'\n', bytes).map(|at| at + 1);
    }
    let unit_ends = memchr::memchr_iter(b'\n', bytes).map(|at| (at & !1) + 2);
    unit_ends.take_while(|end| *end <= bytes.len()).find(|end| &bytes[end - 2..*end] == endings(newline).0)
}

#[inline]
pub fn less_ending(line: &[u8], newline: Newline) -> &[u8] {
    if newline == Newline::Byte {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        return line.strip_suffix(b"\r").unwrap_or(line);
    }
    let (lf, cr) = endings(newline);
    let line = line.strip_suffix(lf).unwrap_or(line);
    line.strip_suffix(cr).unwrap_or(line)
}

#[cfg(test)]
mod tests;
