//! Gives a log whose file has gone the new file that holds it: its `.gz`, or its copytruncate copy.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::Catalog;
use super::newcomer::Newcomer;
use crate::source::content::Codec;
use crate::source::file::has_writer;
use crate::source::log::{Holder, Log, LogState, Whereabouts};
use crate::source::prover::holds;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    /// The file holds all that was read of the log.
    Whole,
    /// It may stop short. That is weaker evidence, so these get what is left.
    Beginning,
}

impl Catalog {
    pub(super) fn adopt(&mut self) {
        let mut orphans = HashMap::<u64, Vec<Arc<Log>>>::new();
        for log in self.logs() {
            let holder = &log.state().holder;
            if holder.whereabouts != Whereabouts::Present && holder.length > 0 {
                orphans.entry(holder.sketch.opening).or_default().push(log.clone());
            }
        }
        if orphans.is_empty() {
            return;
        }
        let mut newcomers: Vec<_> = std::mem::take(&mut self.newcomers).into_values().collect();
        newcomers.sort_by(|a, b| {
            (a.found.stamp.modified, &b.found.path).cmp(&(b.found.stamp.modified, &a.found.path))
        });
        for claim in [Claim::Whole, Claim::Beginning] {
            newcomers.retain_mut(|newcomer| {
                let alike =
                    newcomer.holder.as_ref().and_then(|holder| orphans.get_mut(&holder.sketch.opening));
                let Some(alike) = alike else { return true };
                for index in 0..alike.len() {
                    match self.is_held_by(&alike[index], newcomer, claim) {
                        Ok(false) => continue,
                        Ok(true) => {
                            self.rehome(&alike.remove(index), newcomer);
                            return false;
                        }
                        // It may just have been renamed. Unjudged, it must not become a log of its own.
                        Err(_) => (newcomer.holder, self.report.look_again) = (None, true),
                    }
                }
                true
            });
        }
        self.newcomers = newcomers.into_iter().map(|newcomer| (newcomer.found.key, newcomer)).collect();
    }

    fn is_held_by(&self, log: &Log, newcomer: &mut Newcomer, claim: Claim) -> Result<bool> {
        let LogState { holder: old, marks, .. } = log.state().clone();
        let Some(new) = &newcomer.holder else { return Ok(false) };
        let is_twin = newcomer.twin.is_some_and(|(id, _)| id == log.id);
        let is_alike = new.sketch == old.sketch && new.length == old.length;
        // Our descriptor is the better source for as long as it may have more.
        let is_better_read_there = |file| !is_alike || has_writer(file) == Some(true);
        if old.open_file().is_some_and(|file| is_better_read_there(file))
            || (old.whereabouts == Whereabouts::Pruned && !is_twin)
        {
            return Ok(false);
        }
        let is_its_archive = new.codec != Codec::Plain && Codec::split(&new.path).0 == old.path;
        let fits = match claim {
            Claim::Whole => is_alike || new.length >= old.length.max(marks.furthest_read()),
            Claim::Beginning if new.key == old.key => false,
            Claim::Beginning if new.damage.is_some() => true,
            // A copy lacks only what was written after it. A later generation may begin as the log did.
            Claim::Beginning => {
                (is_twin || is_its_archive || old.whereabouts == Whereabouts::Overwritten)
                    && (new.stamp.modified <= old.stamp.modified || new.length >= marks.furthest_read())
            }
        };
        if is_twin || !fits {
            return Ok(fits);
        }
        if !could_be_of(log, &old, newcomer) || newcomer.ruled_out.contains(&log.id) {
            return Ok(false);
        }
        let content = new.content()?;
        let is_held = match (content.seekable(), marks.last_within(new.length)) {
            _ if is_alike && new.stamp.modified == old.stamp.modified && new.key != old.key => true,
            (Some(file), _) if claim == Claim::Whole && !old.sketch.fits(file)? => false,
            (_, Some(mark)) => holds(&content, mark, self.scope.newline)?,
            (_, None) => marks.furthest_read() == 0,
        };
        if !is_held {
            newcomer.ruled_out.insert(log.id);
        }
        Ok(is_held)
    }

    fn rehome(&mut self, log: &Arc<Log>, newcomer: &mut Newcomer) {
        let Some(new) = newcomer.holder.take() else { return };
        self.obstacles.retain(|obstacle| obstacle.path != new.path);
        self.logs.entry(log.id).and_modify(|entry| (entry.gone_since, entry.is_restored) = (None, false));
        self.announce(log, |old| {
            let Holder { greatest_length, followed_since, version, .. } = *old;
            *old = Holder { greatest_length, followed_since, version, ..new };
        });
    }
}

/// Whether the newcomer's name and first bytes allow it to hold `log`, which `old` held.
fn could_be_of(log: &Log, old: &Holder, newcomer: &Newcomer) -> bool {
    let Some(new) = &newcomer.holder else { return false };
    // A shared header is too little to move a live file out of the stream that its name gives it.
    let may_cross = new.codec != Codec::Plain
        || new.key == old.key
        || new.sketch.head == old.sketch.head
        || old.whereabouts == Whereabouts::Overwritten;
    let is_named_for_it = newcomer.stream.as_ref().is_none_or(|stream| {
        stream.path_fields == log.stream.path_fields && (stream.name == log.stream.name || may_cross)
    });
    is_named_for_it && new.sketch.begins_like(&old.sketch)
}
