//! The service's eyes: looks where the kernel hints, looks everywhere now and then, and saves the state.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::run::Now;
use super::shipper::Shipper;
use super::worker::{Inbox, Post, Worker};
use crate::source::watch::Watcher;

const TICK: Duration = Duration::from_secs(1);
const SOON: Duration = Duration::from_millis(200);
const LONGEST_UNLOOKED: Duration = Duration::from_secs(60);
/// Unprompted looks take one part in this many of the time, and prompted ones one in `BUSY_SHARE`.
const IDLE_SHARE: u32 = 400;
const BUSY_SHARE: u32 = 10;
const SAVE_EVERY: Duration = Duration::from_secs(2);
const SAVE_DELAY_PER_LOG: Duration = Duration::from_millis(2);

pub struct Scanner {
    shipper: Arc<Shipper>,
    watcher: Watcher,
    look_at: Instant,
    no_look_before: Instant,
    /// The least of the last two, so that one slow look does not put off the next for long.
    last_cost: Duration,
    tick_at: Instant,
    save_at: Instant,
    is_behind: bool,
}

impl Scanner {
    pub fn post(shipper: &Arc<Shipper>) -> Post {
        let (inbox, now) = (Arc::<Inbox>::default(), Instant::now());
        let own_inbox = inbox.clone();
        let scanner = Self {
            shipper: shipper.clone(),
            watcher: Watcher::new(move || own_inbox.bell.ring()),
            look_at: now,
            no_look_before: now,
            last_cost: Duration::ZERO,
            tick_at: now,
            save_at: now,
            is_behind: true,
        };
        Post { role: "scanner", worker: Box::new(scanner), inbox }
    }

    fn look(&mut self, now: Now) {
        let is_unsettled = self.shipper.look(now.wall);
        let has_new_folders = self.watcher.watch(self.shipper.catalog.lock().folders());
        let (done, cost) = (Instant::now(), now.instant.elapsed());
        let cost = cost.min(std::mem::replace(&mut self.last_cost, cost));
        self.no_look_before = done + (cost * BUSY_SHARE).min(5 * TICK);
        self.look_at = done + (cost * IDLE_SHARE).clamp(TICK, LONGEST_UNLOOKED);
        if has_new_folders {
            self.want_look(done);
        } else if is_unsettled {
            self.want_look(done + SOON);
        }
    }

    fn want_look(&mut self, at: Instant) {
        self.look_at = self.look_at.min(at.max(self.no_look_before));
    }

    fn tick(&mut self, now: Now) {
        let is_failing = self.shipper.healths().any(|health| health.error().is_some());
        let run = &self.shipper.run;
        // What has just caught up or healed is a change too.
        if self.is_behind || is_failing || run.is_unsaved.is_raised() {
            let was_behind =
                std::mem::replace(&mut self.is_behind, self.shipper.measure(now.wall) || is_failing);
            if is_failing || was_behind != self.is_behind {
                run.is_unsaved.raise();
            }
        }
        if now.instant >= self.save_at && run.is_unsaved.is_raised() {
            self.shipper.save();
            self.save_at =
                now.instant + SAVE_EVERY.max(SAVE_DELAY_PER_LOG * self.shipper.logs().len() as u32);
        }
    }
}

impl Worker for Scanner {
    fn step(&mut self, _: Now) -> Option<Instant> {
        let (hints, now) = (self.watcher.take_hints(), Now::real());
        let is_unsettled = self.shipper.look_at(hints.written.iter().map(String::as_str), now.wall);
        if hints.needs_full_look | is_unsettled | self.shipper.run.wants_look.take() {
            self.want_look(now.instant);
        }
        if now.instant >= self.look_at {
            self.look(now);
        }
        if now.instant >= self.tick_at {
            self.tick_at = now.instant + TICK;
            self.tick(now);
        }
        Some(self.look_at.min(self.tick_at))
    }

    fn finish(&mut self, _: Now) {}
}
