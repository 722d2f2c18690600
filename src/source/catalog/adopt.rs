//! Gives a log whose file has gone the new file that holds it: its `.gz`, or its copytruncate copy.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::Catalog;
use super::newcomer::Newcomer;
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
                // An unreadable newcomer is reported when it is admitted.
                let Some(index) =
                    alike.iter().position(|log| self.is_held_by(log, newcomer, claim).unwrap_or(false))
                else {
                    return true;
                };
                self.rehome(&alike.remove(index), newcomer);
                false
            });
        }
        self.newcomers = newcomers.into_iter().map(|newcomer| (newcomer.found.key, newcomer)).collect();
    }

    fn is_held_by(&self, log: &Log, newcomer: &mut Newcomer, claim: Claim) -> Result<bool> {
        let LogState { holder: old, marks, .. } = log.state().clone();
        let Some(new) = &newcomer.holder else { return Ok(false) };
        let is_twin = newcomer.twin.is_some_and(|(id, _)| id == log.id);
        let is_alike = new.sketch == old.sketch && new.length == old.length;
        match old.whereabouts {
            // Our descriptor is the better source for as long as it may have more.
            Whereabouts::Deleted
                if old.open_file().is_some_and(|file| !is_alike || has_writer(file) == Some(true)) =>
            {
                return Ok(false);
            }
            Whereabouts::Deleted if old.open_file().is_some() => {}
            _ if is_twin => return Ok(claim == Claim::Beginning || is_alike),
            Whereabouts::Pruned => return Ok(false),
            _ => {}
        }
        let (is_same_stream, has_other_fields) = newcomer.stream.as_ref().map_or((true, false), |stream| {
            (stream.name == log.stream.name, stream.path_fields != log.stream.path_fields)
        });
        // A shared header is too little to move a file out of the stream that its name gives it.
        let may_cross = is_alike
            || new.key == old.key
            || new.sketch.head == old.sketch.head
            || old.whereabouts == Whereabouts::Overwritten;
        if has_other_fields
            || !(is_same_stream || may_cross)
            || !new.sketch.begins_like(&old.sketch)
            || newcomer.ruled_out.contains(&log.id)
        {
            return Ok(false);
        }
        let fits = match claim {
            Claim::Whole => new.length >= old.length,
            Claim::Beginning => {
                new.key != old.key && (old.whereabouts == Whereabouts::Overwritten || new.damage.is_some())
            }
        };
        if !fits {
            return Ok(false);
        }
        let is_held = match marks.last_within(new.length) {
            _ if is_alike && new.stamp.modified == old.stamp.modified && new.key != old.key => true,
            Some(mark) => holds(&new.content()?, mark, self.scope.newline)?,
            None => marks.furthest_read() == 0,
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
