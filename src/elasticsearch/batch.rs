//! Documents laid out as the body of a bulk request, so that any run of them is sent with no copy.

use std::sync::Arc;

use bytes::Bytes;

/// What a document does to one that already has its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OnConflict {
    Keep,
    /// The one there is the same record, perhaps cut shorter.
    Complete,
    /// The one there is an earlier row.
    Supersede,
}

#[derive(Clone, Copy)]
struct Entry {
    /// In the body: the action line begins at the previous entry's `end`, and the document at `document`.
    document: usize,
    end: usize,
    /// In `ids`.
    id_end: usize,
    /// In `indices`.
    index: u32,
    on_conflict: OnConflict,
}

#[derive(Default)]
pub struct Batch {
    body: Vec<u8>,
    entries: Vec<Entry>,
    ids: Vec<u8>,
    /// One for each run of documents with the same index.
    indices: Vec<Arc<str>>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.entries.last().map_or(0, |last| last.end)
    }

    pub fn clear(&mut self) {
        // A giant line must not keep its memory for good.
        let is_oversized = self.bytes() > super::throttle::LARGEST_BATCH * 3 / 2;
        self.body.clear();
        self.body.shrink_to(if is_oversized { 0 } else { usize::MAX });
        self.entries.clear();
        self.ids.clear();
        self.indices.clear();
    }

    #[expect(clippy::should_implement_trait, reason = "a search index, not a subscript")]
    pub fn index(&self, at: usize) -> &Arc<str> {
        &self.indices[self.entries[at].index as usize]
    }

    pub fn id(&self, at: usize) -> &str {
        let start = at.checked_sub(1).map_or(0, |before| self.entries[before].id_end);
        str::from_utf8(&self.ids[start..self.entries[at].id_end]).expect("ids are pushed as whole strings")
    }

    /// The JSON source, with no line ending.
    pub fn document(&self, at: usize) -> &[u8] {
        &self.body[self.entries[at].document..self.entries[at].end - 1]
    }

    /// `write` appends the action line and the document's line, and returns where the latter begins.
    #[inline]
    pub(super) fn push(
        &mut self,
        index: &Arc<str>,
        id: &[u8],
        on_conflict: OnConflict,
        write: impl FnOnce(&mut Vec<u8>) -> usize,
    ) {
        if !self.indices.last().is_some_and(|last| Arc::ptr_eq(last, index)) {
            self.indices.push(index.clone());
        }
        self.ids.extend_from_slice(id);
        let document = write(&mut self.body);
        let index = (self.indices.len() - 1) as u32;
        self.entries.push(Entry {
            document,
            end: self.body.len(),
            id_end: self.ids.len(),
            index,
            on_conflict,
        });
    }

    /// Every index of the batch, some perhaps more than once.
    pub(super) fn indices(&self) -> &[Arc<str>] {
        &self.indices
    }

    pub(super) fn on_conflict(&self, at: usize) -> OnConflict {
        self.entries[at].on_conflict
    }

    /// What the document adds to a request.
    pub(super) fn size(&self, at: usize) -> usize {
        self.entries[at].end - self.start(at)
    }

    /// Lets `send` share the body with its requests. One that timed out may hold it longer, and we then go on with a copy.
    pub(super) fn lend<T>(&mut self, send: impl FnOnce(&Self, &Bytes) -> T) -> T {
        let body = Bytes::from(std::mem::take(&mut self.body));
        let outcome = send(self, &body);
        self.body = body.into();
        outcome
    }

    /// The part of the lent `body` for `chosen`, which rises and is not empty. Only a choice with gaps is copied.
    pub(super) fn request(&self, body: &Bytes, chosen: &[usize]) -> Bytes {
        let span = |run: &[usize]| self.start(run[0])..self.entries[run[run.len() - 1]].end;
        if chosen[chosen.len() - 1] - chosen[0] < chosen.len() {
            return body.slice(span(chosen));
        }
        let runs: Vec<_> = chosen.chunk_by(|a, b| a + 1 == *b).map(|run| &body[span(run)]).collect();
        runs.concat().into()
    }

    fn start(&self, at: usize) -> usize {
        at.checked_sub(1).map_or(0, |before| self.entries[before].end)
    }
}
