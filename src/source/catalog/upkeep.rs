//! Ends each look: which files are finished, which stay open, and what is lost for good.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::{Catalog, Loss};
use crate::source::content::{Codec, Medium};
use crate::source::file::{has_writer, is_disk_nearly_full};
use crate::source::log::{Holder, Log, Whereabouts};
use crate::source::patterns::split_path;

/// How long a log whose file has gone waits for the file that holds it now.
const GRACE: Duration = Duration::from_secs(3);
/// And how long while a compressor is still at work.
const LONG_GRACE: Duration = Duration::from_secs(3600);
/// How long the compressors must have been seen to rest.
const CALM: Duration = Duration::from_secs(1);

impl Catalog {
    pub(super) fn keep_up(&mut self) {
        self.by_path.clear();
        let is_calm = self.newcomers.values().all(|newcomer| newcomer.holder.is_some());
        self.calm_since = is_calm.then(|| self.calm_since.unwrap_or(self.now));
        let logs: Vec<_> = self.logs().cloned().collect();
        for log in &logs {
            let holder = log.holder();
            if holder.is_remote() {
                continue;
            }
            if !holder.is_gone() {
                self.keep_up_readable(log, &holder);
            }
            self.count_loss(log);
        }
        self.choose_open_files(&logs);
        self.spare_the_disk(&logs);
    }

    /// Whether the file has been quiet for `settle` and nobody can still be writing it.
    pub fn is_finished(&self, log: &Log, now: SystemTime) -> bool {
        let holder = log.holder();
        let is_quiet = holder.stamp.quiet_for(now) >= self.scope.settle;
        let is_listed = self.scope.listed.is_some();
        let is_deleted = holder.whereabouts == Whereabouts::Deleted;
        if holder.damage.is_some() || !(is_quiet || is_listed || is_deleted) {
            return false;
        }
        let Ok(file) = holder.file() else { return false };
        let has_successor = || {
            let mut others =
                self.logs().filter(|other| other.id != log.id && other.stream.name == log.stream.name);
            others.any(|other| other.state().holder.stamp.modified > holder.stamp.modified)
        };
        match has_writer(&file) {
            Some(has_writer) => !has_writer,
            None if holder.codec != Codec::Plain => true,
            None if is_listed => {
                !self.scope.patterns.matches(&holder.path)
                    || holder.stamp.quiet_for(now) >= self.scope.settle && has_successor()
            }
            None => is_quiet && (is_deleted || has_successor()),
        }
    }

    fn keep_up_readable(&mut self, log: &Arc<Log>, holder: &Holder) {
        if let Some(damage) = &holder.damage {
            self.report_obstacle(&holder.path, damage);
        }
        let is_deleted = holder.whereabouts == Whereabouts::Deleted;
        let has_fragment =
            holder.length > 0 && !(holder.sketch.ends_in_newline && holder.sketch.anchor == holder.length);
        if !holder.is_finished && (has_fragment || is_deleted) && self.is_finished(log, self.now) {
            // The writer may have had a last word between our look and its leaving.
            let is_as_seen = holder
                .file()
                .is_ok_and(|file| file.metadata().is_ok_and(|now| now.len() == holder.stamp.size));
            if is_as_seen {
                self.announce(log, |holder| holder.is_finished = true);
            }
            self.report.look_again |= is_deleted;
        } else if is_deleted && holder.is_finished && log.state().is_drained() {
            return self.set_gone(log.id, Whereabouts::Missing);
        }
        if !is_deleted {
            for path in holder.known_paths() {
                self.by_path.insert(path.clone(), log.id);
                if !self.folders.contains(split_path(path).0) {
                    self.folders.insert(split_path(path).0.to_owned());
                }
            }
        }
    }

    /// Counts the destroyed bytes that no output can have in memory, and forgets a log that is gone.
    fn count_loss(&mut self, log: &Arc<Log>) {
        let mut state = log.state();
        let is_gone = state.holder.is_gone();
        let readable = if is_gone { 0 } else { state.holder.length };
        if !is_gone && state.holder.greatest_length <= readable {
            return;
        }
        if is_gone && self.scope.is_patient {
            // One look proves no calm: its listing can miss an archive that is being renamed.
            let is_compressing = self
                .calm_since
                .is_none_or(|since| self.now.duration_since(since).is_ok_and(|calm| calm < CALM));
            let Some(entry) = self.logs.get_mut(&log.id) else { return };
            let waited =
                self.now.duration_since(*entry.gone_since.get_or_insert(self.now)).unwrap_or_default();
            if waited < if is_compressing { LONG_GRACE } else { GRACE } {
                self.report.look_again = true;
                return;
            }
        }
        if state.progress.values().any(|progress| progress.is_holding) {
            return;
        }
        let bytes = state.holder.greatest_length.saturating_sub(state.delivered().max(readable));
        if bytes > 0 && state.holder.whereabouts != Whereabouts::Pruned {
            let short = state
                .progress
                .iter()
                .filter(|(_, has)| has.delivered.offset() < state.holder.greatest_length);
            let outputs = short.map(|(output, _)| *output).collect();
            self.report.losses.push(Loss { path: state.holder.path.clone(), bytes, outputs });
        }
        state.holder.greatest_length = readable;
        self.report.is_dirty = true;
        if is_gone {
            self.logs.remove(&log.id);
        }
    }

    /// An open file survives deletion. Descriptors go first to files that have lost their name, then
    /// to undelivered ones, then to those most likely to be written next.
    fn choose_open_files(&mut self, logs: &[Arc<Log>]) {
        let mut ranked: Vec<_> = logs
            .iter()
            .filter_map(|log| {
                let state = log.state();
                let (holder, is_undelivered) = (&state.holder, !state.is_drained());
                let is_useful = is_undelivered || holder.codec == Codec::Plain;
                let rank = (
                    holder.whereabouts == Whereabouts::Deleted,
                    is_undelivered,
                    is_useful,
                    holder.stamp.modified,
                );
                (!holder.is_gone() && !holder.is_remote()).then_some((rank, log))
            })
            .collect();
        ranked.sort_unstable_by_key(|(rank, _)| Reverse(*rank));
        let useful = ranked.partition_point(|((_, _, is_useful, _), _)| *is_useful);
        let (kept, closed) = ranked.split_at(useful.min(self.scope.max_open_files));
        for ((is_deleted, ..), log) in closed {
            if *is_deleted {
                self.set_gone(log.id, Whereabouts::Missing);
            } else {
                log.state().holder.medium = None;
            }
        }
        for (_, log) in kept {
            if log.state().holder.medium.is_none() {
                let file = log.holder().file().ok();
                log.state().holder.medium = file.map(Medium::Local);
            }
        }
    }

    /// A deleted file that we hold takes space that its owner believes free.
    fn spare_the_disk(&mut self, logs: &[Arc<Log>]) {
        let is_a_burden = |log: &&Arc<Log>| {
            let holder = log.holder();
            holder.whereabouts == Whereabouts::Deleted
                && holder.open_file().is_some_and(|file| is_disk_nearly_full(file))
        };
        let deleted = logs.iter().filter(|log| log.state().holder.whereabouts == Whereabouts::Deleted);
        if let Some(oldest) = deleted.filter(is_a_burden).min_by_key(|log| log.state().holder.stamp.modified)
        {
            tracing::warn!(path = ?oldest.path(), "letting go of a deleted file because its disk is nearly full");
            self.set_gone(oldest.id, Whereabouts::Missing);
            self.report.look_again = true;
        }
    }
}
