//! Hints from the kernel about where to look. Any may be lost, so the catalog also looks unprompted.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use notify::event::ModifyKind;
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;

/// While we nap, the kernel merges a busy file's events, so they cost us nothing.
const NAP: Duration = Duration::from_millis(250);
const AWAKE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Hints {
    pub written: HashSet<String>,
    /// Names came or went, or events were dropped.
    pub needs_full_look: bool,
}

pub struct Watcher {
    /// `None` if the kernel would give us none.
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<String>,
    shared: Arc<Mutex<Shared>>,
    has_warned: bool,
}

#[derive(Default)]
struct Shared {
    hints: Hints,
    /// A watch follows the inode, so a folder that is made anew under one of these names has none.
    vanished: Vec<String>,
}

impl Watcher {
    /// Calls `wake` when there are new hints: at once after a quiet spell, and otherwise after each nap.
    pub fn new(wake: impl Fn() + Send + 'static) -> Self {
        let shared = Arc::new(Mutex::new(Shared::default()));
        let (inbox, mut last_nap) = (shared.clone(), Instant::now());
        let handler = move |event: notify::Result<Event>| {
            inbox.lock().note(event);
            let awake_for = last_nap.elapsed();
            if awake_for > NAP {
                wake();
            }
            if awake_for > AWAKE {
                std::thread::sleep(NAP);
                last_nap = Instant::now();
            }
            wake();
        };
        let watcher =
            RecommendedWatcher::new(handler, Config::default().with_event_kinds(EventKindMask::CORE));
        let watcher = watcher.inspect_err(warn_of_polling).ok();
        Self { watcher, watched: BTreeSet::new(), shared, has_warned: false }
    }

    /// Waits for the rest of those that follow a nap. A round of the outputs costs more than a thousand lines do.
    pub fn take_hints(&mut self) -> Hints {
        if !self.shared.lock().hints.written.is_empty() {
            std::thread::sleep(2 * AWAKE);
        }
        let Shared { hints, vanished } = std::mem::take(&mut *self.shared.lock());
        for folder in vanished {
            self.watched.remove(&folder);
        }
        hints
    }

    /// Watches just these folders. Returns whether any is new: it may have changed unseen.
    pub fn watch(&mut self, folders: &BTreeSet<String>) -> bool {
        let Some(watcher) = &mut self.watcher else { return false };
        for folder in self.watched.extract_if(.., |folder| !folders.contains(folder)) {
            let _ = watcher.unwatch(&Path::new("/").join(folder));
        }
        let wanted: Vec<_> = folders.difference(&self.watched).cloned().collect();
        for folder in &wanted {
            let outcome = watcher.watch(&Path::new("/").join(folder), RecursiveMode::NonRecursive);
            if let Err(error @ notify::Error { kind: notify::ErrorKind::MaxFilesWatch, .. }) = &outcome
                && !std::mem::replace(&mut self.has_warned, true)
            {
                warn_of_polling(error);
            }
        }
        self.watched.extend(wanted.iter().cloned());
        !wanted.is_empty()
    }
}

impl Shared {
    fn note(&mut self, event: notify::Result<Event>) {
        let Ok(event) = event else { return self.hints.needs_full_look = true };
        let is_write = matches!(event.kind, EventKind::Modify(ModifyKind::Data(_)));
        let is_departure =
            matches!(event.kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)));
        let paths = event.paths.into_iter().filter_map(|path| path.into_os_string().into_string().ok());
        if is_write {
            return self.hints.written.extend(paths);
        }
        self.hints.needs_full_look = true;
        self.vanished.extend(paths.filter(|_| is_departure));
    }
}

fn warn_of_polling(error: &notify::Error) {
    tracing::warn!(%error, "cannot watch for changes, so new lines are found a little later; raise the fs.inotify limits");
}
