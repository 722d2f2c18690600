//! How far an audit has come, for another thread to show.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::forms::voyage::Headway;
use crate::source::log::Log;

#[derive(Default)]
pub struct Gauge(Mutex<Reading>);

/// In log bytes.
#[derive(Default)]
struct Reading {
    total: u64,
    done: u64,
    current: Option<Arc<Log>>,
}

impl Gauge {
    pub fn headway(&self) -> Headway {
        let reading = self.0.lock();
        let done = reading.done + reading.current.as_ref().map_or(0, |log| log.state().counted);
        Headway { done, left: reading.total.saturating_sub(done) }
    }

    pub(super) fn expect(&self, total: u64) {
        self.0.lock().total = total;
    }

    pub(super) fn advance(&self, bytes: u64) {
        self.0.lock().done += bytes;
    }

    /// `read` goes through `log` once.
    pub(super) fn during<T>(&self, log: &Arc<Log>, read: impl FnOnce() -> T) -> T {
        self.0.lock().current = Some(log.clone());
        let outcome = read();
        let mut reading = self.0.lock();
        (reading.current, reading.done) = (None, reading.done + log.state().holder.length);
        outcome
    }
}
