//! Keeps one pipeline's logs matched to the files that hold them, through every kind of rotation.
//!
//! Mistaking a known log for a new one only costs work, since the outputs recognise what they have.
//! Mistaking a new log for a known one would lose rows, so that takes the evidence of content.

mod admit;
mod adopt;
mod nearby;
mod newcomer;
mod originals;
mod strays;
mod track;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use self::nearby::Nearby;
use self::newcomer::Newcomer;
pub use self::newcomer::survey;
use super::file::{FileKey, Found, nanoseconds};
use super::log::{Holder, Log, LogId, LogState, Whereabouts};
use super::patterns::{Obstacle, Patterns, Walk};
use super::progress::Output;
use crate::record::{Newline, Stream};

/// The stream of the file at a path; `None` to pass the file over; or why it is held.
pub type Namer = dyn Fn(&str) -> Result<Option<Stream>, String> + Send;

pub struct Scope {
    pub patterns: Patterns,
    /// The FILEs of a backfill, which replace `patterns`.
    pub listed: Option<Vec<String>>,
    pub namer: Box<Namer>,
    pub newline: Newline,
    pub settle: Duration,
    pub outputs: Vec<Output>,
    /// The service can leave a doubtful file for its next look. A one-shot run cannot.
    pub is_patient: bool,
    pub max_open_files: usize,
}

pub struct Catalog {
    scope: Scope,
    logs: BTreeMap<LogId, Entry>,
    by_path: HashMap<String, LogId>,
    /// Files that hold no known log and have not become one yet.
    newcomers: HashMap<FileKey, Newcomer>,
    obstacles: BTreeSet<Obstacle>,
    /// Those of remote files, which no look would find again.
    remote_obstacles: Vec<Obstacle>,
    folders: BTreeSet<String>,
    /// The first look since which no file has been waiting to be examined, or `None` while one is.
    calm_since: Option<SystemTime>,
    now: SystemTime,
    report: Look,
}

struct Entry {
    log: Arc<Log>,
    /// Known only from the state: anything may have been done to its file meanwhile.
    is_restored: bool,
    gone_since: Option<SystemTime>,
}

/// What one look found.
#[derive(Default)]
pub struct Look {
    /// Logs that may have something new for the outputs, oldest first.
    pub changed: Vec<Arc<Log>>,
    pub losses: Vec<Loss>,
    /// The state differs from before.
    pub is_dirty: bool,
    /// Something is unsettled, and wants a full look soon.
    pub look_again: bool,
}

/// Bytes that were destroyed before every output had them.
pub struct Loss {
    pub path: String,
    pub bytes: u64,
    /// Those that lack some of them.
    pub outputs: Vec<Output>,
}

impl Catalog {
    /// Starts from the logs that the state remembers, less those that the scope no longer covers.
    pub fn new(scope: Scope, mut remembered: Vec<(Stream, LogState)>, now: SystemTime) -> Self {
        let is_covered =
            |state: &LogState| scope.listed.is_some() || scope.patterns.matches(&state.holder.path);
        // A log that was rotated out of `paths` goes with the rest of its stream, if there is any.
        let mut is_followed = HashMap::<String, bool>::new();
        for (stream, state) in remembered.iter().filter(|(_, state)| state.holder.matched) {
            *is_followed.entry(stream.name.clone()).or_default() |= is_covered(state);
        }
        remembered.retain(|(stream, state)| {
            is_covered(state) || (!state.holder.matched && is_followed.get(&stream.name) != Some(&false))
        });
        let mut catalog = Self {
            scope,
            logs: BTreeMap::new(),
            by_path: HashMap::new(),
            newcomers: HashMap::new(),
            obstacles: BTreeSet::new(),
            remote_obstacles: Vec::new(),
            folders: BTreeSet::new(),
            calm_since: Some(SystemTime::UNIX_EPOCH),
            now,
            report: Look::default(),
        };
        for (stream, state) in remembered {
            catalog.insert(stream, state).is_restored = true;
        }
        catalog
    }

    pub fn logs(&self) -> impl Iterator<Item = &Arc<Log>> {
        self.logs.values().map(|entry| &entry.log)
    }

    pub fn obstacles(&self) -> &BTreeSet<Obstacle> {
        &self.obstacles
    }

    /// The folders whose changes matter.
    pub fn folders(&self) -> &BTreeSet<String> {
        &self.folders
    }

    /// Whether a file is waiting that may hold rows which no log has.
    pub fn has_unread_newcomers(&self) -> bool {
        self.newcomers.values().any(|newcomer| newcomer.stream.is_some() && newcomer.twin.is_none())
    }

    /// Adds logs that lie on no local filesystem, and so never change, and the files `held` there.
    pub fn add_remote(&mut self, logs: Vec<(Stream, Holder)>, held: Vec<Obstacle>) {
        for (stream, holder) in logs {
            self.insert(stream, LogState { holder, ..LogState::default() });
        }
        self.remote_obstacles.extend(held);
    }

    /// Looks at everything.
    pub fn look(&mut self, now: SystemTime) -> Look {
        self.now = now;
        // Where one rotation has turned up, later ones may lie too.
        while self.match_files_to_logs() {}
        self.keep_up();
        self.take_report()
    }

    /// Returns whether a log was found in a folder that no log was known to lie in.
    fn match_files_to_logs(&mut self) -> bool {
        let started = Instant::now();
        let mut walk = self.walk();
        self.obstacles = walk.obstacles.drain(..).chain(self.remote_obstacles.clone()).collect();
        self.folders = std::mem::take(&mut walk.folders);
        let mut unclaimed = by_key(walk.files);
        let mut nearby = Nearby::default();

        self.track_all(&mut unclaimed, &mut nearby);
        self.meet_newcomers(unclaimed, &walk.others, &mut nearby, started);
        let searched = self.rotation_folders();
        self.adopt();
        self.admit();
        self.newcomers.shrink_to_fit();
        !self.rotation_folders().is_subset(&searched)
    }

    /// Looks only at files that were written to. Anything but growth asks for a full look.
    pub fn look_at<'a>(&mut self, paths: impl IntoIterator<Item = &'a str>, now: SystemTime) -> Look {
        self.now = now;
        for path in paths {
            let is_settled = match self.by_path.get(path) {
                Some(id) => self.track_growth(*id),
                None => !self.scope.patterns.matches(path),
            };
            self.report.look_again |= !is_settled;
        }
        self.take_report()
    }

    /// Records that we deleted this log's file ourselves.
    pub fn mark_pruned(&mut self, log: &Log) {
        self.set_gone(log.id, Whereabouts::Pruned);
    }

    fn walk(&self) -> Walk {
        let Some(listed) = &self.scope.listed else { return self.scope.patterns.walk() };
        let mut walk = Walk::default();
        for path in listed {
            self.scope.patterns.walk_under(path, &mut walk);
        }
        walk
    }

    fn take_report(&mut self) -> Look {
        let mut report = std::mem::take(&mut self.report);
        report.changed.sort_by_cached_key(|log| (log.state().holder.stamp.modified, log.id));
        report.changed.dedup_by_key(|log| log.id);
        report
    }

    fn insert(&mut self, stream: Stream, mut state: LogState) -> &mut Entry {
        state.progress.retain(|output, _| self.scope.outputs.contains(output));
        for output in &self.scope.outputs {
            state.progress(*output);
        }
        state.counted = state.delivered();
        let log = Log::new(stream, state);
        self.announce(&log, |_| {});
        self.logs.entry(log.id).or_insert(Entry { log, is_restored: false, gone_since: None })
    }

    /// Applies a change that may give the outputs something new to read.
    fn announce(&mut self, log: &Arc<Log>, change: impl FnOnce(&mut Holder)) {
        let mut state = log.state();
        let LogState { holder, progress, .. } = &mut *state;
        change(holder);
        holder.version += 1;
        holder.greatest_length = holder.greatest_length.max(holder.sketch.anchor);
        for progress in progress.values_mut().filter(|progress| progress.delivered.offset() < holder.length) {
            progress.waiting_since.get_or_insert(nanoseconds(self.now));
        }
        self.report.changed.push(log.clone());
        self.report.is_dirty = true;
    }

    fn set_gone(&mut self, id: LogId, whereabouts: Whereabouts) {
        let Some(entry) = self.logs.get_mut(&id) else { return };
        entry.gone_since = Some(self.now);
        let log = entry.log.clone();
        self.announce(&log, |holder| (holder.whereabouts, holder.medium) = (whereabouts, None));
    }

    fn report_obstacle(&mut self, path: &str, reason: impl std::fmt::Display) {
        self.obstacles.insert(Obstacle { path: path.to_owned(), reason: format!("{reason:#}") });
    }
}

/// One entry for each file, under its own name rather than a link's.
fn by_key(files: Vec<Found>) -> HashMap<FileKey, Found> {
    let rank = |found: &Found| (std::path::Path::new(&found.path).is_symlink(), found.path.clone());
    let mut unique = HashMap::<FileKey, Found>::with_capacity(files.len());
    for found in files {
        if unique.get(&found.key).is_none_or(|known| rank(&found) < rank(known)) {
            unique.insert(found.key, found);
        }
    }
    unique
}
