//! Turns the remaining newcomers into logs, except those that only repeat a log's beginning.
//!
//! Such a twin, a copy for instance, must not be shipped by itself: it would end inside a published
//! range, could not prove that range its own, and would double its rows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;

use super::Catalog;
use super::newcomer::{Newcomer, YOUTH};
use super::track::is_race;
use crate::position::{Origin, Position};
use crate::source::content::Codec;
use crate::source::file::nanoseconds;
use crate::source::log::{Holder, Log, LogId, LogState};
use crate::source::progress::Progress;
use crate::source::prover::{end_of, holds};

/// Thousands of a stream's files can share a header. A copy is near its original in time.
const NEIGHBOURS_TRIED: usize = 4;

/// Plain logs by origin, opening and modification time.
type Originals = BTreeMap<(Origin, u64, u64, LogId), Arc<Log>>;

fn index(originals: &mut Originals, log: &Arc<Log>) {
    let holder = &log.state().holder;
    if !holder.is_gone() && !holder.is_remote() && holder.codec == Codec::Plain {
        originals
            .insert((log.stream.origin, holder.sketch.opening, holder.stamp.modified, log.id), log.clone());
    }
}

impl Catalog {
    pub(super) fn admit(&mut self) {
        let mut newcomers: Vec<_> = self
            .newcomers
            .extract_if(|_, new| new.stream.is_some() && new.holder.is_some())
            .map(|(_, new)| new)
            .collect();
        if newcomers.is_empty() {
            return;
        }
        // An original before its twins.
        newcomers.sort_by_cached_key(|new| {
            new.holder
                .as_ref()
                .map(|new| (Reverse(new.length), new.codec, new.stamp.modified, new.path.clone()))
        });
        let mut originals = Originals::new();
        let mut followed_since = HashMap::new();
        for log in self.logs() {
            index(&mut originals, log);
            followed_since.entry(log.stream.name.clone()).or_insert(log.state().holder.followed_since);
        }
        for mut newcomer in newcomers {
            let state = match self.first_state(&mut newcomer, &originals) {
                Ok(state) => state,
                Err(error) if is_race(&error) => {
                    self.report.look_again = true;
                    None
                }
                Err(error) => {
                    self.report_obstacle(&newcomer.found.path, error);
                    None
                }
            };
            match (state, newcomer.stream.clone()) {
                (Some(mut state), Some(stream)) => {
                    state.holder.followed_since =
                        followed_since.get(&stream.name).copied().unwrap_or(nanoseconds(self.now));
                    index(&mut originals, &self.insert(stream, state).log);
                }
                _ => drop(self.newcomers.insert(newcomer.found.key, newcomer)),
            }
        }
    }

    /// The state that the newcomer's log starts with, or `None` while it is another log's twin.
    fn first_state(&mut self, newcomer: &mut Newcomer, originals: &Originals) -> Result<Option<LogState>> {
        let (Some(stream), Some(holder)) = (&newcomer.stream, &newcomer.holder) else { return Ok(None) };
        if newcomer.twin.is_none_or(|(id, _)| !self.logs.contains_key(&id)) {
            newcomer.twin = None;
            for original in
                near(originals, stream.origin, holder).filter(|log| !newcomer.ruled_out.contains(&log.id))
            {
                let theirs = original.holder();
                if holder.length == 0
                    || holder.length > theirs.length
                    || !holder.sketch.fits(&*theirs.file()?)?
                {
                    continue;
                }
                if self.scope.is_patient && holder.stamp.untouched_for(self.now) < YOUTH {
                    self.report.look_again = true;
                    return Ok(None);
                }
                let end = end_of(&holder.content()?, Position::default(), self.scope.newline)?;
                if holds(&theirs.content()?, end.end, self.scope.newline)? {
                    newcomer.twin = Some((original.id, end));
                    break;
                }
            }
        }
        let Some((id, end)) = newcomer.twin else {
            return Ok(Some(LogState { holder: holder.clone(), ..LogState::default() }));
        };
        let original = self.logs[&id].log.state().clone();
        // One that is newer than its original may be the next generation, with only its header so far.
        let is_old_copy = holder.stamp.quiet_for(self.now) >= self.scope.settle
            && holder.stamp.modified <= original.holder.stamp.modified;
        if !is_old_copy || original.delivered() < holder.length {
            return Ok(None);
        }
        let mut progress = original.progress;
        for progress in progress.values_mut() {
            progress.delivered.cursor = end;
            *progress =
                Progress { drained: None, is_holding: false, waiting_since: None, ..progress.clone() };
        }
        Ok(Some(LogState { holder: holder.clone(), marks: original.marks, progress, counted: 0 }))
    }
}

fn near<'a>(
    originals: &'a Originals,
    origin: Origin,
    holder: &Holder,
) -> impl Iterator<Item = &'a Arc<Log>> + use<'a> {
    let at = |modified| (origin, holder.sketch.opening, modified, 0);
    let later = originals.range(at(holder.stamp.modified)..at(u64::MAX)).take(NEIGHBOURS_TRIED);
    let earlier = originals.range(at(0)..at(holder.stamp.modified)).rev().take(NEIGHBOURS_TRIED);
    later.chain(earlier).map(|(_, log)| log)
}
