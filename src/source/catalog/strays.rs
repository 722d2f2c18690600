//! Files that `paths` does not match, and that may hold the rest of a followed stream all the same.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Catalog;
use super::nearby::Nearby;
use crate::record::Stream;
use crate::source::content::Codec;
use crate::source::file::{FileKey, Found};
use crate::source::log::{Holder, Whereabouts};
use crate::source::naming::{base_name, is_rotated};
use crate::source::patterns::split_path;

/// Some compressors round the modification time down to a second.
const ROUNDING: u64 = 2_000_000_000;

impl Catalog {
    /// Each with the stream that it would be a new log of, if it may be one.
    pub(super) fn strays(
        &self,
        others: &[String],
        unclaimed: &HashMap<FileKey, Found>,
        nearby: &mut Nearby,
    ) -> HashMap<FileKey, (Found, Option<Stream>)> {
        if self.scope.listed.is_some() {
            return HashMap::new();
        }
        let holders = self.logs().map(|log| log.holder());
        let held: HashSet<_> = holders.filter(|holder| !holder.is_gone()).map(|holder| holder.key).collect();
        let homes = self.possible_homes(nearby).into_iter().map(|found| (found, None));
        homes
            .chain(self.unmatched_rotations(others, unclaimed, nearby))
            .filter(|(found, _)| !held.contains(&found.key) && !self.scope.patterns.excludes(&found.path))
            .map(|stray| (stray.0.key, stray))
            .collect()
    }

    /// Where rotation is known to have put logs out of the reach of `paths`.
    pub(super) fn rotation_folders(&self) -> BTreeSet<String> {
        let folder = |holder: &Holder| (!holder.matched).then(|| split_path(&holder.path).0.to_owned());
        self.logs().filter_map(|log| folder(&log.state().holder)).collect()
    }

    /// Files that may hold a log whose own file has gone: named like it, and no older.
    fn possible_homes(&self, nearby: &mut Nearby) -> Vec<Found> {
        let mut oldest = HashMap::<(String, String), u64>::new();
        for holder in self.logs().map(|log| log.holder()) {
            if holder.length == 0 || matches!(holder.whereabouts, Whereabouts::Present | Whereabouts::Pruned)
            {
                continue;
            }
            for (folder, name) in holder.known_paths().map(|path| split_path(path)) {
                let stem = name.split(['.', '-', '_']).next().unwrap_or_default();
                let oldest = oldest.entry((folder.to_owned(), stem.to_owned())).or_insert(u64::MAX);
                *oldest = holder.stamp.modified.saturating_sub(ROUNDING).min(*oldest);
            }
        }
        let homes = oldest.iter().flat_map(|((folder, stem), oldest)| {
            nearby.around(folder, |found| {
                let name = split_path(&found.path).1;
                found.stamp.modified >= *oldest && name.starts_with(stem) && is_rotated(name)
            })
        });
        homes.collect()
    }

    /// Generations of followed streams that were begun and rotated out of `paths` between two looks.
    fn unmatched_rotations(
        &self,
        others: &[String],
        unclaimed: &HashMap<FileKey, Found>,
        nearby: &mut Nearby,
    ) -> Vec<(Found, Option<Stream>)> {
        let mut paths: HashSet<String> = others.iter().cloned().collect();
        for folder in self.rotation_folders() {
            paths.extend(nearby.files_in(&folder).iter().map(|found| found.path.clone()));
        }
        paths.retain(|path| is_rotated(split_path(path).1));
        if paths.is_empty() {
            return Vec::new();
        }
        let family = |path: &str| (split_path(path).0.to_owned(), base_name(split_path(path).1));
        let followed: HashMap<_, _> = self
            .logs()
            .map(|log| (family(&log.path()), (&log.stream, log.holder().followed_since)))
            .collect();
        let newest = self.newest_matched(unclaimed);
        let rotation = |path: String| {
            let (stream, since) = followed.get(&family(&path))?;
            // An empty one may be a copy that has only just been begun.
            let is_filled = |metadata: &std::fs::Metadata| metadata.is_file() && metadata.len() > 0;
            let metadata = std::fs::symlink_metadata(&path).ok().filter(is_filled)?;
            let found = Found::new(path, &metadata, false);
            // A plain one that is newer than every matched file is live, and was left out on purpose.
            let is_plain = Codec::split(&found.path).1 == Codec::Plain;
            let until = newest.get(&stream.name).copied().filter(|_| is_plain).unwrap_or(u64::MAX);
            let is_between = (*since..=until).contains(&found.stamp.modified);
            let named = (self.scope.namer)(&found.path).ok()??;
            (is_between && named.path_fields == stream.path_fields).then(|| (found, Some((*stream).clone())))
        };
        paths.into_iter().filter_map(rotation).collect()
    }

    /// The last modification among each stream's files that `paths` matches now.
    fn newest_matched(&self, unclaimed: &HashMap<FileKey, Found>) -> HashMap<String, u64> {
        let known = self.logs().filter_map(|log| {
            let holder = &log.state().holder;
            (holder.matched && holder.whereabouts == Whereabouts::Present)
                .then(|| (log.stream.name.clone(), holder.stamp.modified))
        });
        let new = unclaimed
            .values()
            .filter(|found| found.matched)
            .filter_map(|found| Some(((self.scope.namer)(&found.path).ok()??.name, found.stamp.modified)));
        let mut newest = HashMap::<String, u64>::new();
        for (name, modified) in known.chain(new) {
            newest.entry(name).and_modify(|newest| *newest = modified.max(*newest)).or_insert(modified);
        }
        newest
    }
}
