//! Follows each known log's file as it grows, moves, is deleted or is overwritten.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Catalog;
use super::nearby::Nearby;
use crate::source::content::{Changed, Codec, Content, Medium};
use crate::source::file::{FileKey, Found, present_path};
use crate::source::log::{Holder, Log, LogId, LogState, Whereabouts};
use crate::source::patterns::{is_absent, split_path};
use crate::source::prover::holds;
use crate::source::sketch::Sketch;

/// Up to here, hashing all that was read costs little more than a sketch does.
const CHEAP_TO_PROVE: u64 = 64 << 10;
/// A write stamps the file before it lengthens it, so a stamp this fresh may still be an append.
const WRITE_IN_FLIGHT: Duration = Duration::from_millis(50);

enum Place {
    At(Found),
    Deleted(Found),
    Nowhere,
}

impl Catalog {
    /// Takes the files of the known logs out of `unclaimed`.
    pub(super) fn track_all(&mut self, unclaimed: &mut HashMap<FileKey, Found>, nearby: &mut Nearby) {
        let logs: Vec<_> = self.logs().cloned().collect();
        for log in logs {
            let holder = log.holder();
            if holder.is_gone() || holder.is_remote() {
                continue;
            }
            let place = match unclaimed.remove(&holder.key) {
                Some(found) => Ok(Place::At(found)),
                None => locate(&holder, nearby),
            };
            let (found, whereabouts) = match place {
                Ok(Place::At(found)) => (found, Whereabouts::Present),
                Ok(Place::Deleted(found)) => (found, Whereabouts::Deleted),
                Ok(Place::Nowhere) => {
                    self.set_gone(log.id, Whereabouts::Missing);
                    continue;
                }
                Err(error) => {
                    self.report_obstacle(&holder.path, error);
                    continue;
                }
            };
            let holder = self.relocate(&log, holder, &found, whereabouts);
            if !self.refresh(&log, &holder, &found) {
                self.set_gone(log.id, Whereabouts::Overwritten);
                if whereabouts == Whereabouts::Present {
                    unclaimed.insert(found.key, found);
                }
            }
        }
    }

    /// Returns false if more has happened to the log's file than an append.
    pub(super) fn track_growth(&mut self, id: LogId) -> bool {
        let Some(log) = self.logs.get(&id).map(|entry| entry.log.clone()) else { return false };
        let holder = log.holder();
        let Ok(metadata) = std::fs::metadata(&holder.path) else { return false };
        let found = Found::new(holder.path.clone(), &metadata, holder.matched);
        found.key == holder.key && !holder.is_gone() && self.refresh(&log, &holder, &found)
    }

    fn relocate(
        &mut self,
        log: &Arc<Log>,
        holder: Holder,
        found: &Found,
        whereabouts: Whereabouts,
    ) -> Holder {
        if holder.whereabouts != whereabouts {
            self.announce(log, |holder| holder.whereabouts = whereabouts);
        } else if (&holder.path, holder.matched) == (&found.path, found.matched)
            // A file that is renamed behind its link has a new time of change.
            && (holder.target.is_none() || holder.stamp == found.stamp)
        {
            return holder;
        }
        let target = link_target(&found.path);
        let mut state = log.state();
        (state.holder.path, state.holder.target, state.holder.matched) =
            (found.path.clone(), target, found.matched);
        self.report.is_dirty = true;
        state.holder.clone()
    }

    /// Brings the log up to date with its file. Returns false if the file no longer holds it.
    fn refresh(&mut self, log: &Arc<Log>, holder: &Holder, found: &Found) -> bool {
        let has_nul_tail = holder.sketch.anchor < holder.length && !holder.is_finished;
        let outcome = if found.stamp == holder.stamp && !has_nul_tail {
            Ok(true)
        } else if holder.codec == Codec::Plain {
            self.refresh_plain(log, holder, found)
        } else if (found.stamp.size, found.stamp.modified) == (holder.stamp.size, holder.stamp.modified) {
            log.state().holder.stamp = found.stamp;
            Ok(true)
        } else {
            Ok(false)
        };
        match outcome {
            Ok(still_holds) => {
                self.logs.entry(log.id).and_modify(|entry| entry.is_restored = false);
                return still_holds;
            }
            Err(error) if is_race(&error) => self.report.look_again = true,
            Err(error) => self.report_obstacle(&holder.path, error),
        }
        true
    }

    fn refresh_plain(&mut self, log: &Arc<Log>, holder: &Holder, found: &Found) -> Result<bool> {
        let file = holder.file()?;
        let length = found.stamp.size;
        // In this order: if the old sketch still fits afterwards, the new one is of the same log.
        let sketch = Sketch::of_plain(&file, length)?;
        if length < holder.sketch.anchor || !holder.sketch.fits(&file)? || must_be_judged_anew(log, &sketch) {
            return Ok(false);
        }
        let was_written = (length, found.stamp.modified) != (holder.stamp.size, holder.stamp.modified);
        let evidence = log.state().marks.last_within(length).filter(|_| was_written);
        if let Some(mark) = evidence {
            let is_cheap = mark.offset <= CHEAP_TO_PROVE;
            let was_rewritten = length == holder.length && holder.sketch.anchor == length;
            anyhow::ensure!(
                !self.scope.is_patient
                    || is_cheap
                    || !was_rewritten
                    || found.stamp.untouched_for(self.now) > WRITE_IN_FLIGHT,
                Changed
            );
            let is_doubtful = was_rewritten || self.logs.get(&log.id).is_some_and(|entry| entry.is_restored);
            let content = Content::local(file.clone(), Codec::Plain, length);
            if (is_cheap || is_doubtful) && !holds(&content, mark, self.scope.newline)? {
                return Ok(false);
            }
        }
        if was_written || sketch != holder.sketch {
            self.announce(log, |holder| {
                (holder.length, holder.sketch, holder.is_finished) = (length, sketch, false)
            });
        }
        log.state().holder.stamp = found.stamp;
        self.report.is_dirty |= found.stamp != holder.stamp;
        Ok(true)
    }
}

/// Whether the file has grown to `sketch` from a state that says too little about what it is.
fn must_be_judged_anew(log: &Log, sketch: &Sketch) -> bool {
    let LogState { holder, marks, .. } = &*log.state();
    // Every copy begins empty.
    let was_empty = holder.sketch.anchor == 0 && holder.matched && holder.whereabouts == Whereabouts::Present;
    // A copy that stops short never grows. The next generation does, from a header that looks like one.
    let was_short_copy = holder.length < marks.furthest_read();
    sketch.anchor > holder.sketch.anchor && (was_empty || was_short_copy)
}

/// The file changed between two of our calls.
pub(super) fn is_race(error: &anyhow::Error) -> bool {
    error.is::<Changed>()
        || error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
}

pub(super) fn link_target(path: &str) -> Option<String> {
    std::fs::canonicalize(path).ok()?.into_os_string().into_string().ok().filter(|target| target != path)
}

/// Finds the file of a log that `paths` did not lead to this time.
fn locate(holder: &Holder, nearby: &mut Nearby) -> io::Result<Place> {
    let is_it = |path: &str| match std::fs::metadata(path) {
        Ok(metadata) => {
            Ok((FileKey::of(&metadata) == holder.key).then(|| Found::new(path.to_owned(), &metadata, false)))
        }
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error),
    };
    for path in holder.known_paths() {
        if let Some(found) = is_it(path)? {
            return Ok(Place::At(found));
        }
    }
    let Some(Medium::Local(file)) = &holder.medium else {
        let folders = holder.known_paths().map(|path| split_path(path).0);
        let mut moved = folders.flat_map(|folder| nearby.around(folder, |found| found.key == holder.key));
        return Ok(moved.next().map_or(Place::Nowhere, Place::At));
    };
    // On NFS, a file that another machine deletes goes stale.
    let Ok(metadata) = file.metadata() else { return Ok(Place::Nowhere) };
    let moved = present_path(file).ok().filter(|_| metadata.nlink() > 0);
    Ok(match moved.and_then(|path| is_it(path.to_str()?).ok()?) {
        Some(found) => Place::At(found),
        None => Place::Deleted(Found::new(holder.path.clone(), &metadata, holder.matched)),
    })
}
