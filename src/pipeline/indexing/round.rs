//! One batch of documents from many logs, with the block that each came from.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use jiff::civil::Date;

use crate::elasticsearch::{Batch, Documents};
use crate::json;
use crate::pipeline::feed::Feed;
use crate::pipeline::run::Run;
use crate::pipeline::sieve::Taker;
use crate::position::{Position, RowId};
use crate::record::Stream;
use crate::reject::Reject;
use crate::row::{Moment, Row, Schema};
use crate::source::block::End;
use crate::source::progress::{Bookmark, Output};

pub struct Round {
    pub batch: Batch,
    /// Of each document's record: its offset, and the chain through its first line.
    starts: Vec<Position>,
    documents: Documents,
    /// Whether lines that cannot become rows are this output's to keep.
    keeps_rejects: bool,
    reject_bytes: usize,
}

/// What one block added to the round.
pub struct Part {
    pub before: Bookmark,
    pub documents: Range<usize>,
    /// JSON lines for the local rejects.
    pub rejects: Vec<u8>,
    /// How many of those are rows that could not become documents.
    pub refused: u64,
}

/// Which of a log's rows one reader of it sends.
#[derive(Clone, Copy)]
pub enum Share<'a> {
    AllBut(&'a [Arc<str>]),
    Only(&'a Arc<str>),
}

impl Round {
    pub fn new(run: &Run, documents: &Documents) -> Self {
        Self {
            batch: Batch::default(),
            starts: Vec::new(),
            documents: documents.clone(),
            keeps_rejects: run.plan.keeps_rejects_locally(),
            reject_bytes: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.batch.bytes() + self.reject_bytes
    }

    pub fn clear(&mut self) {
        self.batch.clear();
        self.starts.clear();
        self.reject_bytes = 0;
    }

    /// Adds the feed's next block, and returns it with its size in the log.
    pub fn add_block(&mut self, run: &Run, feed: &mut Feed, share: Share) -> Result<Option<(Part, usize)>> {
        let (log, first) = (feed.log.clone(), self.batch.len());
        let part =
            Part { before: feed.head.clone(), documents: first..first, rejects: Vec::new(), refused: 0 };
        let mut filling = Filling { round: self, run, stream: &log.stream, share, part, day: None };
        let size = feed.next_block(&mut filling)?;
        let mut part = filling.part;
        part.documents.end = self.batch.len();
        self.reject_bytes += part.rejects.len();
        Ok(size.map(|size| (part, size)))
    }

    /// Appends the reject for a document that the cluster refused.
    pub fn refuse(&self, document: usize, reason: &str, stream: &Stream, out: &mut Vec<u8>) {
        let Position { offset, chain } = self.starts[document];
        let (id, text) = (
            RowId::new(stream.origin, offset, chain),
            String::from_utf8_lossy(self.batch.document(document)),
        );
        Reject { id: id.as_str(), reason, stream, offset, text: &text }.append_to(out);
    }
}

struct Filling<'a> {
    round: &'a mut Round,
    run: &'a Run,
    stream: &'a Stream,
    share: Share<'a>,
    part: Part,
    /// The last row's day, whose placement has been noted.
    day: Option<Option<Date>>,
}

impl Taker for Filling<'_> {
    #[inline]
    fn row(&mut self, row: &Row, _: End) -> Result<Option<u64>> {
        let Round { batch, starts, documents, .. } = self.round;
        let index = documents.index_of(row);
        match self.share {
            Share::AllBut(held) if held.contains(index) => return Ok(None),
            Share::Only(own) if own != index => return Ok(None),
            _ => {}
        }
        let day = row.time.map(Moment::day);
        if self.day.replace(day) != Some(day) && !self.run.plan.is_rebuild() {
            self.run.placements.note(self.run.placement(Output::Elasticsearch, self.stream, day));
        }
        let (offset, chain) = (row.record.offset, row.record.chain);
        match documents.append(row, batch) {
            Ok(()) => starts.push(Position { offset, chain }),
            Err(reason) => {
                let text = as_json(row, self.run.plan.transform.schema());
                Reject { id: row.id().as_str(), reason: &reason, stream: self.stream, offset, text: &text }
                    .append_to(&mut self.part.rejects);
                self.part.refused += 1;
            }
        }
        Ok(None)
    }

    fn reject(&mut self, reject: &Reject, _: End) -> Result<Option<u64>> {
        if self.round.keeps_rejects && matches!(self.share, Share::AllBut(_)) {
            reject.append_to(&mut self.part.rejects);
        }
        Ok(None)
    }
}

/// The row's fields, which unlike its line hold nothing that `redact` hides.
fn as_json(row: &Row, schema: &Schema) -> String {
    let mut text = vec![b'{'];
    for (id, field) in schema.data_fields() {
        if text.len() > 1 {
            text.push(b',');
        }
        json::push_string(&mut text, &field.name);
        text.push(b':');
        json::push_value(&mut text, row.get(id));
    }
    text.push(b'}');
    String::from_utf8_lossy_owned(text)
}
