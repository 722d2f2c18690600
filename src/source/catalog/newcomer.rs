//! Files that hold no known log yet: finding them, and reading enough to judge them.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Catalog;
use super::nearby::Nearby;
use super::track::{is_race, link_target};
use crate::record::Stream;
use crate::source::block::Cursor;
use crate::source::content::{Codec, Content, is_unknown_archive};
use crate::source::file::{self, FileKey, Found, has_writer};
use crate::source::log::{Holder, LogId};
use crate::source::sketch::{Sketch, Survey};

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
        let mut candidates = self.strays(others, &unclaimed, nearby);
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

    /// Describes a file, unless it should be left alone for now.
    fn examine(&self, found: &Found, started: Instant) -> Result<Option<Holder>> {
        ensure!(
            !is_unknown_archive(&found.path),
            "it is an archive of another kind than .gz, .zst, .xz or .bz2; unpack it, or add it to `exclude`"
        );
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
        let survey = Sketch::survey(&content);
        // The disk's fault may pass, and the verdict on a file stands until the file changes.
        let cause = survey.failure.as_ref().and_then(|error| error.downcast_ref::<io::Error>());
        if let Some(code) = cause.and_then(io::Error::raw_os_error) {
            return Err(io::Error::from_raw_os_error(code).into());
        }
        judge(&mut holder, survey);
        let may_still_grow =
            self.scope.is_patient && writer.is_none() && found.stamp.untouched_for(self.now) < YOUTH * 30;
        Ok((holder.damage.is_none() || !may_still_grow).then_some(holder))
    }
}

/// Reads compressed content to its end, since only its checksum tells whether any of it is right.
pub fn survey(holder: &mut Holder, content: &Content) {
    judge(holder, Sketch::survey(content));
}

fn judge(holder: &mut Holder, survey: Survey) {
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
