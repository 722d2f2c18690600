//! Each output has a thread of its own, so a sick one holds back no other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::{Condvar, Mutex};

use super::run::Now;
use crate::source::log::{Log, LogId};

pub trait Worker: Send {
    /// Does a bounded amount of work. Returns when to come back, unless the inbox rings first.
    fn step(&mut self, now: Now) -> Option<Instant>;

    /// Delivers what it has in memory, once.
    fn finish(&mut self, now: Now);
}

#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    pub fn raise(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    /// Lowers it, and returns whether it was raised.
    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::SeqCst)
    }
}

/// Wakes one sleeper. A ring is remembered until it is heard.
#[derive(Default)]
pub struct Bell {
    has_rung: Mutex<bool>,
    rung: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.has_rung.lock() = true;
        self.rung.notify_one();
    }

    pub fn wait(&self, until: Instant) {
        let mut has_rung = self.has_rung.lock();
        self.rung.wait_while_until(&mut has_rung, |has_rung| !*has_rung, until);
        *has_rung = false;
    }
}

#[derive(Default)]
pub struct Inbox {
    pub bell: Bell,
    logs: Mutex<BTreeMap<LogId, Arc<Log>>>,
}

impl Inbox {
    pub fn post(&self, logs: &[Arc<Log>]) {
        if !logs.is_empty() {
            self.logs.lock().extend(logs.iter().map(|log| (log.id, log.clone())));
            self.bell.ring();
        }
    }

    pub fn take(&self) -> impl Iterator<Item = Arc<Log>> + use<> {
        std::mem::take(&mut *self.logs.lock()).into_values()
    }
}

/// A worker that has not started, with the inbox that wakes it.
pub struct Post {
    pub role: &'static str,
    pub worker: Box<dyn Worker>,
    pub inbox: Arc<Inbox>,
}

/// A worker at work on its thread.
pub struct Shift {
    pub role: &'static str,
    inbox: Arc<Inbox>,
    shared: Arc<Shared>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
struct Shared {
    is_stopping: Flag,
    /// When the present step began, if one is under way.
    busy_since: Mutex<Option<Instant>>,
}

impl Shift {
    /// Rings `rested` whenever the worker has nothing to do at once.
    pub fn start(Post { role, mut worker, inbox }: Post, rested: Option<Arc<Bell>>) -> Result<Self> {
        let shared = Arc::<Shared>::default();
        let (own, own_inbox) = (shared.clone(), inbox.clone());
        let work = move || {
            while !own.is_stopping.is_raised() {
                let now = Now::real();
                *own.busy_since.lock() = Some(now.instant);
                let next = worker.step(now).unwrap_or(now.instant + Duration::from_secs(3600));
                *own.busy_since.lock() = None;
                if next > Instant::now() {
                    rested.iter().for_each(|bell| bell.ring());
                    own_inbox.bell.wait(next);
                }
            }
            worker.finish(Now::real());
        };
        let thread =
            std::thread::Builder::new().name(role.to_owned()).spawn(work).context("cannot start a thread")?;
        Ok(Self { role, inbox, shared, thread })
    }

    /// Whether it has died, or has been in one step for longer than `limit`.
    pub fn is_stuck(&self, limit: Duration) -> bool {
        self.has_ended() || self.shared.busy_since.lock().is_some_and(|since| since.elapsed() > limit)
    }

    pub fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn ask_to_stop(&self) {
        self.shared.is_stopping.raise();
        self.inbox.bell.ring();
    }

    /// Returns whether it ended by `deadline`.
    pub fn wait(&self, deadline: Instant) -> bool {
        while !self.has_ended() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.has_ended()
    }
}
