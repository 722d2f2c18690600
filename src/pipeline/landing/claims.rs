//! Tells which of a stream's segments are of this log, and not of another of its generations.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::position::Position;
use crate::record::Newline;
use crate::source::block::End;
use crate::source::content::Changed;
use crate::source::log::Log;
use crate::source::prover::Prover;

pub struct Claims {
    log: Arc<Log>,
    newline: Newline,
    /// No question is about a place before this.
    pub from: Position,
    prover: Option<Prover>,
    verdicts: HashMap<End, bool>,
}

impl Claims {
    pub fn new(log: &Arc<Log>, newline: Newline, from: Position) -> Self {
        Self { log: log.clone(), newline, from, prover: None, verdicts: HashMap::new() }
    }

    /// Whether a segment that was listed just now, and ends at `end`, is this log's.
    /// Where there is no proof, it is not: its rows are shipped again.
    pub fn is_ours(&mut self, end: End) -> Result<bool> {
        if let Some(verdict) = self.verdicts.get(&end) {
            return Ok(*verdict);
        }
        let verdict = self.prove(end).inspect_err(|_| self.rest());
        let verdict = verdict.with_context(|| format!("cannot read {}", self.log.path()))?;
        self.verdicts.insert(end, verdict);
        Ok(verdict)
    }

    /// Gives up the prover's file and buffers.
    pub fn rest(&mut self) {
        self.prover = None;
    }

    fn prove(&mut self, end: End) -> Result<bool> {
        if let Some(prover) = self.prover.as_mut().filter(|prover| prover.length() >= end.position.offset) {
            return prover.holds(end);
        }
        let (holder, original, is_published) = {
            let state = self.log.state();
            (state.holder.clone(), state.original.clone(), state.marks.is_published(end.position))
        };
        if holder.is_gone() {
            return Ok(is_published);
        }
        let mut content = holder.content()?;
        if let Some(file) = content.seekable() {
            // Whoever published the segment may have seen more of the file than our last look did.
            let length = file.metadata()?.len();
            anyhow::ensure!(holder.sketch.fits(file)?, Changed);
            content.length = length;
        }
        let mut witnesses = [content].into_iter().chain(original);
        let Some(content) = witnesses.find(|content| end.position.offset <= content.length) else {
            return Ok(is_published);
        };
        self.prover.insert(Prover::new(&content, self.from, self.newline)).holds(end)
    }
}

/// Byte ranges whose rows are in the warehouse, for asking about rising offsets.
#[derive(Default)]
pub struct Covered(Vec<std::ops::Range<u64>>);

impl Covered {
    pub fn add(&mut self, range: std::ops::Range<u64>) {
        if !self.0.contains(&range) {
            let index = self.0.partition_point(|known| known.start > range.start);
            self.0.insert(index, range);
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a range ends at or before `offset` that has not been forgotten yet.
    #[inline]
    pub fn has_passed_one(&self, offset: u64) -> bool {
        self.0.last().is_some_and(|range| range.end <= offset)
    }

    pub fn end_of_one_from(&self, start: u64) -> Option<u64> {
        self.0.iter().filter(|range| range.start == start).map(|range| range.end).max()
    }

    /// The end of a range that holds `offset`. Forgets the ranges before it.
    #[inline]
    pub fn end_of(&mut self, offset: u64) -> Option<u64> {
        while self.0.pop_if(|range| range.end <= offset).is_some() {}
        self.0.last().filter(|range| range.start <= offset).map(|range| range.end)
    }
}
