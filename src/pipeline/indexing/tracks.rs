//! One log's readers for the index: a main one, and one left behind for each index that is held.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::round::{Part, Round, Share};
use crate::pipeline::feed::Feed;
use crate::pipeline::run::{Now, Run};
use crate::retry::Backoff;
use crate::source::log::Log;
use crate::source::progress::{Bookmark, Output};

/// With more indices than this held, it is the cluster that is sick, and the whole log waits.
const MOST_GAPS: usize = 8;

#[derive(Default)]
pub struct Tracks {
    /// Boxed, since thousands of logs may be waiting for their first turn.
    main: Option<Box<Feed>>,
    /// The main reader passes over the rows of these indices.
    gaps: BTreeMap<Arc<str>, Gap>,
}

struct Gap {
    feed: Feed,
    backoff: Backoff,
    /// `None` once the index takes documents again.
    retry_at: Option<Instant>,
}

/// The index of a gap, or `None` for the main reader.
pub type Track = Option<Arc<str>>;

/// How much more a round may take.
pub struct Room {
    pub batch_bytes: usize,
    pub read_bytes: usize,
}

impl Room {
    pub fn is_left(&self, round: &Round) -> bool {
        self.read_bytes > 0 && round.bytes() < self.batch_bytes
    }
}

fn new_feed(run: &Arc<Run>, log: &Arc<Log>, from: Bookmark) -> Feed {
    let is_used = |field| run.plan.search.as_ref().is_some_and(|search| search.documents.uses(field));
    Feed::new(run, log, Output::Elasticsearch, from, is_used)
}

impl Tracks {
    /// Adds what there is room for. Parts that were added before an error are still good.
    pub fn fill(
        &mut self,
        run: &Arc<Run>,
        log: &Arc<Log>,
        round: &mut Round,
        room: &mut Room,
        parts: &mut Vec<(Track, Part)>,
        now: Now,
    ) -> Result<()> {
        let from = || log.state().progress(Output::Elasticsearch).delivered.clone();
        let main = &mut **self.main.get_or_insert_with(|| Box::new(new_feed(run, log, from())));
        log.state().progress(Output::Elasticsearch).is_holding = true;
        let held: Vec<_> = self.gaps.keys().cloned().collect();
        let due_gaps =
            self.gaps.iter_mut().filter(|(_, gap)| gap.retry_at.is_none_or(|at| at <= now.instant));
        let gaps = due_gaps.map(|(index, gap)| (Some(index), gap.retry_at.is_some(), &mut gap.feed));
        for (index, is_probe, feed) in gaps.chain([(None, false, main)]) {
            feed.refresh(now)?;
            while room.is_left(round) {
                let Some((part, size)) =
                    round.add_block(run, feed, index.map_or(Share::AllBut(&held), Share::Only))?
                else {
                    break;
                };
                room.read_bytes = room.read_bytes.saturating_sub(size);
                let has_documents = !part.documents.is_empty();
                parts.push((index.cloned(), part));
                if is_probe && has_documents {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Makes a track send everything from `to` again.
    pub fn rewind(&mut self, track: &Track, to: &Bookmark) {
        let feed = match track {
            Some(index) => self.gaps.get_mut(index).map(|gap| &mut gap.feed),
            None => self.main.as_deref_mut(),
        };
        feed.into_iter().for_each(|feed| feed.rewind(to.clone()));
    }

    /// Leaves the rows of `index` from `since` on for later. Returns false if there are too many such.
    pub fn hold(
        &mut self,
        run: &Arc<Run>,
        log: &Arc<Log>,
        index: &Arc<str>,
        since: &Bookmark,
        now: Now,
    ) -> bool {
        if !self.gaps.contains_key(index) && self.gaps.len() >= MOST_GAPS {
            return false;
        }
        let new_gap =
            || Gap { feed: new_feed(run, log, since.clone()), backoff: Backoff::default(), retry_at: None };
        let gap = self.gaps.entry(index.clone()).or_insert_with(new_gap);
        if since.offset() < gap.feed.head.offset() {
            gap.feed.rewind(since.clone());
        }
        if gap.retry_at.is_none_or(|at| at <= now.instant) {
            gap.retry_at = Some(now.instant.max(Instant::now()) + gap.backoff.next_delay());
        }
        true
    }

    /// The gap's index has taken documents again.
    pub fn release(&mut self, index: &Arc<str>) {
        self.gaps.get_mut(index).into_iter().for_each(|gap| gap.retry_at = None);
    }

    pub fn has_gaps(&self) -> bool {
        !self.gaps.is_empty()
    }

    pub fn is_waiting(&self) -> bool {
        self.main.as_deref().is_some_and(Feed::is_in_long_line)
    }

    /// Moves the cursor over what every track has delivered. Returns when the log next needs a turn.
    pub fn commit(&mut self, now: Now) -> Option<Instant> {
        let main = self.main.as_ref()?;
        let is_gone = main.log.state().holder.is_gone();
        self.gaps.retain(|_, gap| gap.feed.head.offset() < main.head.offset());
        main.commit(self.gaps.values().map(|gap| &gap.feed.head).min_by_key(|head| head.offset()), false);
        if is_gone {
            // If another file turns out to hold the log, it is read from the cursor.
            *self = Self::default();
            return None;
        }
        let gaps =
            self.gaps.values().filter_map(|gap| gap.feed.due(now).map(|due| gap.retry_at.unwrap_or(due)));
        gaps.chain(main.due(now)).min()
    }
}
