//! Files that hold no known log yet: finding them, and reading enough to judge them.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Catalog;
use super::nearby::Nearby;
use super::track::{is_race, link_target};
use crate::record::Stream;
use crate::source::block::Cursor;
use crate::source::content::{Codec, Content};
use crate::source::file::{self, FileKey, Found, has_writer};
use crate::source::log::{Holder, LogId, Whereabouts};
use crate::source::naming::base_name;
use crate::source::patterns::split_path;
use crate::source::sketch::Sketch;

/// How long a compressor or `cp` gets to finish with its original before we judge its output.
pub(super) const YOUTH: Duration = Duration::from_secs(2);
/// The service decompresses for this long in one look, and then sees to the live files again.
const SURVEY_BUDGET: Duration = Duration::from_millis(200);

pub(super) struct Newcomer {
    pub found: Found,
    /// What it would be a new log of. `None` if it is wanted only as the home of a known log.
    pub stream: Option<Stream>,
    /// `None` while it is being written, or awaits its turn.
    pub holder: Option<Holder>,
    /// The log whose beginning it is proven to repeat, and its own end.
    pub twin: Option<(LogId, Cursor)>,
    /// Logs that it is proven not to hold.
    pub ruled_out: HashSet<LogId>,
}

impl Catalog {
    pub(super) fn meet_newcomers(
        &mut self,
        unclaimed: HashMap<FileKey, Found>,
        others: &[String],
        nearby: &mut Nearby,
        started: Instant,
    ) {
        let mut candidates = HashMap::new();
        if self.scope.listed.is_none() {
            let held: HashSet<_> = self
                .logs()
                .map(|log| log.holder())
                .filter(|holder| !holder.is_gone())
                .map(|holder| holder.key)
                .collect();
            let homes = self.possible_homes(nearby).into_iter().map(|found| (found, None));
            let rotations = self
                .unmatched_rotations(others, &unclaimed, nearby)
                .into_iter()
                .map(|(found, stream)| (found, Some(stream)));
            let strays = homes.chain(rotations).filter(|(found, _)| {
                !held.contains(&found.key) && !self.scope.patterns.excludes(&found.path)
            });
            candidates.extend(strays.map(|(found, stream)| (found.key, (found, stream))));
        }
        let mut held_paths = Vec::new();
        for (key, found) in unclaimed {
            let stream = if found.matched {
                (self.scope.namer)(&found.path)
            } else {
                Ok(candidates.remove(&key).and_then(|(_, stream)| stream))
            };
            match stream {
                Ok(None) if found.matched => candidates.remove(&key),
                Ok(stream) => candidates.insert(key, (found, stream)),
                Err(reason) => {
                    held_paths.push((found.path.clone(), reason));
                    candidates.insert(key, (found, None))
                }
            };
        }
        for (path, reason) in held_paths {
            self.report_obstacle(&path, reason);
        }

        let mut earlier = std::mem::take(&mut self.newcomers);
        let mut candidates: Vec<_> = candidates.into_values().collect();
        candidates.sort_by_key(|(found, _)| found.stamp.modified);
        for (found, stream) in candidates {
            let unchanged = earlier
                .remove(&found.key)
                .filter(|known| known.found.stamp == found.stamp && known.found.path == found.path);
            let mut newcomer = match unchanged {
                Some(known) => Newcomer { stream, ..known },
                None => Newcomer { found, stream, holder: None, twin: None, ruled_out: HashSet::new() },
            };
            if newcomer.holder.is_none() {
                match self.examine(&newcomer.found, started) {
                    Ok(holder) => newcomer.holder = holder,
                    Err(error) if is_race(&error) => {}
                    Err(error) if newcomer.stream.is_some() => {
                        self.report_obstacle(&newcomer.found.path, error);
                        continue;
                    }
                    Err(_) => continue,
                }
            }
            self.report.look_again |= newcomer.holder.is_none();
            self.newcomers.insert(newcomer.found.key, newcomer);
        }
    }

    /// Unmatched files that may hold a log whose own file has gone: named like it, and no older.
    fn possible_homes(&self, nearby: &mut Nearby) -> Vec<Found> {
        let mut homes = Vec::new();
        for holder in self.logs().map(|log| log.holder()) {
            if holder.length == 0 || matches!(holder.whereabouts, Whereabouts::Present | Whereabouts::Pruned)
            {
                continue;
            }
            for path in std::iter::once(&holder.path).chain(&holder.target) {
                let stem = split_path(path).1.split(['.', '-', '_']).next().unwrap_or_default();
                // Some compressors round the time down to a second.
                let oldest = holder.stamp.modified.saturating_sub(2_000_000_000);
                let is_rotated = |name: &str| name.starts_with(stem) && base_name(name) != name;
                homes.extend(nearby.around(path, |found| {
                    found.stamp.modified >= oldest && is_rotated(split_path(&found.path).1)
                }));
            }
        }
        homes
    }

    /// Generations of followed streams that were begun and rotated out of `paths` between two looks.
    fn unmatched_rotations(
        &self,
        others: &[String],
        unclaimed: &HashMap<FileKey, Found>,
        nearby: &mut Nearby,
    ) -> Vec<(Found, Stream)> {
        let holders: Vec<_> = self.logs().map(|log| (log, log.holder())).collect();
        let mut paths: Vec<String> = others.to_vec();
        for (_, holder) in holders.iter().filter(|(_, holder)| !holder.matched) {
            paths.extend(nearby.files_in(split_path(&holder.path).0).iter().map(|found| found.path.clone()));
        }
        let rotated: HashSet<_> =
            paths.iter().filter(|path| base_name(split_path(path).1) != split_path(path).1).collect();
        if rotated.is_empty() {
            return Vec::new();
        }
        let family = |path: &str| (split_path(path).0.to_owned(), base_name(split_path(path).1));
        let followed: HashMap<_, _> = holders
            .iter()
            .map(|(log, holder)| (family(&holder.path), (&log.stream, holder.followed_since)))
            .collect();
        let mut newest = HashMap::<String, u64>::new();
        let known = holders
            .iter()
            .filter(|(_, holder)| holder.matched)
            .map(|(log, holder)| (log.stream.name.clone(), holder.stamp.modified));
        let new = unclaimed
            .values()
            .filter_map(|found| Some(((self.scope.namer)(&found.path).ok()??.name, found.stamp.modified)));
        for (name, modified) in known.chain(new) {
            newest.entry(name).and_modify(|newest| *newest = modified.max(*newest)).or_insert(modified);
        }
        let rotation = |path: &String| {
            let (stream, since) = followed.get(&family(path))?;
            let found = Found::new(
                path.clone(),
                &std::fs::symlink_metadata(path).ok().filter(|metadata| metadata.is_file())?,
                false,
            );
            // One that is newer than every matched file is no rotation: it was left out on purpose.
            let is_between = (*since..=*newest.get(&stream.name)?).contains(&found.stamp.modified);
            let named =
                (self.scope.namer)(path).ok()?.filter(|named| named.path_fields == stream.path_fields);
            (is_between && named.is_some()).then(|| (found, (*stream).clone()))
        };
        rotated.into_iter().filter_map(rotation).collect()
    }

    /// Describes a file, unless it should be left alone for now.
    fn examine(&self, found: &Found, started: Instant) -> Result<Option<Holder>> {
        let file = Arc::new(file::open(&found.path, found.key)?);
        let mut holder = Holder {
            path: found.path.clone(),
            target: link_target(&found.path),
            key: found.key,
            stamp: found.stamp,
            matched: found.matched,
            codec: Codec::split(&found.path).1,
            ..Holder::default()
        };
        if holder.codec == Codec::Plain || found.stamp.size == 0 {
            holder.length = found.stamp.size;
            holder.sketch = Sketch::of_plain(&file, holder.length)?;
            return Ok(Some(holder));
        }
        let is_early = found.stamp.untouched_for(self.now) < YOUTH || started.elapsed() > SURVEY_BUDGET;
        let writer = has_writer(&file);
        if writer == Some(true) || (self.scope.is_patient && is_early) {
            return Ok(None);
        }
        let content = Content::local(file, holder.codec, u64::MAX);
        survey(&mut holder, &content);
        let may_still_grow =
            self.scope.is_patient && writer.is_none() && found.stamp.untouched_for(self.now) < YOUTH * 30;
        Ok((holder.damage.is_none() || !may_still_grow).then_some(holder))
    }
}

/// Reads compressed content to its end, since only its checksum tells whether any of it is right.
pub fn survey(holder: &mut Holder, content: &Content) {
    let survey = Sketch::survey(content);
    let is_cut_short = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
    };
    (holder.length, holder.sketch) = (survey.length, survey.sketch);
    match survey.failure {
        None => holder.is_finished = true,
        Some(error) if is_cut_short(&error) => {
            holder.damage = Some(format!(
                "it is truncated; only the lines in its first {} bytes are shipped",
                survey.length
            ));
        }
        Some(error) => {
            (holder.length, holder.sketch) = (0, Sketch::default());
            holder.damage = Some(format!("it is corrupt, so none of it is shipped: {error:#}"));
        }
    }
}
