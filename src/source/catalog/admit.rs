//! Turns the remaining newcomers into logs, except those that only repeat a log's beginning.
//!
//! Such a twin, a copy for instance, must not be shipped by itself: it would end inside a published
//! range, could not prove that range its own, and would double its rows.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::Catalog;
use super::newcomer::{Newcomer, YOUTH};
use super::originals::Originals;
use super::track::is_race;
use crate::position::Position;
use crate::record::Stream;
use crate::source::content::{Changed, Codec, Content};
use crate::source::file::{has_writer, nanoseconds};
use crate::source::log::{Holder, Log, LogState};
use crate::source::naming::is_rotated;
use crate::source::patterns::split_path;
use crate::source::prover::{end_of, holds};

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
        let mut originals = Originals::default();
        let mut followed_since = HashMap::new();
        for log in self.logs() {
            originals.add(log);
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
                    originals.add(&self.insert(stream, state).log);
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
            if self.may_be_a_copy_in_the_making(stream, holder, originals)? {
                self.report.look_again = true;
                return Ok(None);
            }
            for original in originals.kin(stream, holder).filter(|log| !newcomer.ruled_out.contains(&log.id))
            {
                if let Some(theirs) = content_if_begun_by(original, holder)? {
                    let end = end_of(&holder.content()?, Position::default(), self.scope.newline)?;
                    if holds(&theirs, end.end, self.scope.newline)? {
                        newcomer.twin = Some((original.id, end));
                        break;
                    }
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
            (progress.drained, progress.is_holding, progress.waiting_since) = (None, false, None);
        }
        Ok(Some(LogState { holder: holder.clone(), marks: original.marks, progress, ..LogState::default() }))
    }

    /// Such a file waits: it may grow, or its original may be truncated and leave the log to it.
    fn may_be_a_copy_in_the_making(
        &self,
        stream: &Stream,
        new: &Holder,
        originals: &Originals,
    ) -> Result<bool> {
        let is_young = self.scope.is_patient && new.stamp.untouched_for(self.now) < YOUTH;
        let has_writer = || new.file().is_ok_and(|file| has_writer(&file) == Some(true));
        if new.length == 0 {
            return Ok(is_young && is_rotated(split_path(&new.path).1));
        }
        let kin = originals.kin(stream, new).filter(|_| is_young);
        for original in kin.chain(originals.namesakes(stream, new).filter(|_| is_young || has_writer())) {
            // Only reading tells whether it is like a compressed log, and then there is no need to wait.
            if content_if_begun_by(original, new)?.is_some_and(|theirs| theirs.codec == Codec::Plain) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The original's bytes, unless a glance shows that `new` is not their beginning.
fn content_if_begun_by(original: &Log, new: &Holder) -> Result<Option<Content>> {
    let theirs = original.holder();
    // An archive cannot be glanced at, so it is read only for what may be its unfinished copy.
    let may_be_unfinished = new.codec == Codec::Plain || new.damage.is_some();
    let is_worth_reading =
        may_be_unfinished && new.length <= theirs.length && new.sketch.begins_like(&theirs.sketch);
    if new.length == 0 || (theirs.codec != Codec::Plain && !is_worth_reading) {
        return Ok(None);
    }
    let content = match theirs.content() {
        // A file that cannot be read holds back no other.
        Err(error) if !is_race(&error) => return Ok(None),
        content => content?,
    };
    let Some(file) = content.seekable() else { return Ok(Some(content)) };
    if !new.sketch.fits(file)? {
        // It may have been truncated since we looked, just after this copy was made.
        ensure!(theirs.sketch.fits(file)?, Changed);
        return Ok(None);
    }
    // A copy may have more of a live log than our last look saw.
    let length = file.metadata()?.len();
    Ok(Some(Content { length, ..content }))
}
