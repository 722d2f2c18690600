//! Lands rows in the warehouse, each once.
//!
//! Before a row goes into a segment, its folder is listed, and it is skipped if a segment of this
//! log holds it. So recovery, lost state and backfill are one path, and any failure is answered the
//! same way: drop what is open, and read again from the cursor.

pub mod claims;
mod dock;
mod passage;
pub mod registrar;
pub mod router;
mod shelf;
mod sorter;
pub mod table;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use self::dock::Dock;
use self::passage::Passage;
use self::registrar::Unregistered;
use self::sorter::Open;
use self::table::Table;
use super::plan::WarehousePlan;
use super::queue::{Overtaken, Queue};
use super::run::{Now, Run};
use super::worker::{Inbox, Worker};
use crate::metrics::Health;
use crate::source::log::LogId;
use crate::source::progress::Output;

/// After this long, a step ends so that newly written logs can go first.
const STEP: Duration = Duration::from_millis(250);
/// How often a streaming upload checks whether another process wants the lock.
const LOCK_CHECK: Duration = Duration::from_millis(500);

pub struct Landing {
    dock: Dock,
    table: Arc<Table>,
    queue: Queue<Passage>,
    /// Saves the state, if that is cheap.
    save_intentions: Box<dyn Fn() + Send>,
}

/// A log has been read, and what was overdue has been sealed but has not landed.
struct Turn {
    id: LogId,
    bytes: usize,
    is_flush: bool,
    outcome: Result<()>,
}

pub struct Wiring {
    pub inbox: Arc<Inbox>,
    pub health: Arc<Health>,
    pub table: Arc<Table>,
    pub unregistered: Option<Arc<Unregistered>>,
    pub save_intentions: Box<dyn Fn() + Send>,
}

impl Landing {
    pub fn new(run: &Arc<Run>, plan: &WarehousePlan, wiring: Wiring) -> Self {
        let Wiring { inbox, health, table, unregistered, save_intentions } = wiring;
        let dock = Dock::new(run, plan, health.clone(), unregistered);
        Self { dock, table, queue: Queue::new(run, Output::Warehouse, inbox, health), save_intentions }
    }

    /// Returns the bytes read.
    fn take_turn(&mut self, id: LogId, now: Now) -> usize {
        let turn = self.begin_turn(id, now);
        let bytes = turn.bytes;
        self.end_turn(turn, false, now);
        bytes
    }

    fn begin_turn(&mut self, id: LogId, now: Now) -> Turn {
        let mut turn = Turn { id, bytes: 0, is_flush: false, outcome: Ok(()) };
        let Some(job) = self.queue.jobs.get_mut(&id) else { return turn };
        let (passage, dock) = (&mut job.work, &mut self.dock);
        turn.outcome = passage.read(dock, &self.table, &job.log, now).map(|bytes| turn.bytes = bytes);
        turn.is_flush = passage.check_time(dock, job.is_failing, now);
        if turn.is_flush {
            passage.note_intentions();
            (self.save_intentions)();
            turn.outcome = turn.outcome.and(passage.seal_overdue(dock));
        }
        self.queue.pace(turn.bytes, now);
        turn
    }

    /// Returns whether it failed. After another's failure, whose fence takes this one's files with it,
    /// a failure to land says nothing of the output.
    fn end_turn(&mut self, turn: Turn, follows_failure: bool, now: Now) -> bool {
        let Some(job) = self.queue.jobs.get_mut(&turn.id) else { return false };
        let landed = if turn.is_flush { job.work.land(&mut self.dock) } else { Ok(()) };
        let landed = landed.map_err(|error| if follows_failure { error.context(Overtaken) } else { error });
        let (outcome, due) = (turn.outcome.and(landed), job.work.commit(&mut self.dock, now));
        let has_failed = outcome.is_err();
        self.queue.settle(turn.id, outcome.map(|()| due), now);
        has_failed
    }

    /// Ends the oldest turns until only `waiting` sealed files are left, or all of them: with `None`, and after a failure.
    fn end_turns(&mut self, turns: &mut VecDeque<Turn>, waiting: Option<usize>, now: Now) {
        let mut has_failed = turns.iter().any(|turn| turn.outcome.is_err());
        while (has_failed || waiting.is_none_or(|waiting| self.dock.sealed > waiting))
            && let Some(turn) = turns.pop_front()
        {
            has_failed |= self.end_turn(turn, has_failed, now);
        }
    }

    /// Publishes the chosen segments of every log. What cannot be published is given up.
    fn clear(&mut self, now: Now, has_any: impl Fn(&Passage) -> bool, is_chosen: impl Fn(&Open) -> bool) {
        let ids: Vec<_> =
            self.queue.jobs.iter().filter(|(_, job)| has_any(&job.work)).map(|(id, _)| *id).collect();
        for id in ids {
            let is_out = self.queue.is_out();
            let Some(job) = self.queue.jobs.get_mut(&id) else { continue };
            let (passage, dock) = (&mut job.work, &mut self.dock);
            let published =
                if is_out { Ok(()) } else { passage.seal_where(dock, &is_chosen).and(passage.land(dock)) };
            job.work.commit(&mut self.dock, now);
            if is_out || published.is_err() {
                job.work.discard(&mut self.dock);
            }
            match published {
                Ok(()) if job.is_failing => {}
                Ok(()) => job.due = Some(now.instant),
                Err(error) => self.queue.settle(id, Err(error), now),
            }
        }
    }

    /// Publishes the largest segments in memory, until a quarter of the budget is free.
    fn relieve_memory(&mut self, now: Now) {
        let budget = self.dock.budget();
        if self.dock.buffered <= budget {
            return;
        }
        let mut sizes: Vec<_> = self.queue.jobs.values().flat_map(|job| job.work.sizes()).collect();
        sizes.sort_unstable();
        let (mut excess, mut smallest) = (self.dock.buffered - budget * 3 / 4, usize::MAX);
        while let (1.., Some(size)) = (excess, sizes.pop()) {
            (excess, smallest) = (excess.saturating_sub(size), size);
        }
        self.clear(
            now,
            |passage| passage.sizes().any(|size| size >= smallest),
            |open| open.buffered() >= smallest,
        );
    }
}

impl Worker for Landing {
    fn step(&mut self, now: Now) -> Option<Instant> {
        // While one log's files are being sealed, the next log has its turn.
        let (started, mut turns) = (Instant::now(), VecDeque::new());
        for id in self.queue.due(now) {
            // The rows of a file that has gone cannot be read again, so they share no other log's risk.
            let is_alone = self.queue.jobs.get(&id).is_some_and(|job| job.log.state().holder.is_gone());
            if is_alone {
                self.end_turns(&mut turns, None, now);
            }
            let turn = self.begin_turn(id, now);
            let has_memory = self.dock.buffered <= self.dock.budget();
            let (bytes, can_wait) = (turn.bytes, turn.is_flush && has_memory && !is_alone);
            turns.push_back(turn);
            self.end_turns(&mut turns, can_wait.then_some(self.dock.most_sealed), now);
            self.relieve_memory(now);
            if bytes >= self.dock.run.agent.limits.turn_bytes
                || started.elapsed() > STEP
                || self.queue.is_paused(now)
            {
                break;
            }
        }
        self.end_turns(&mut turns, None, now);
        if self.dock.has_hidden_files()
            && self.dock.ledger.is_wanted_after(self.dock.run.agent.limits.lock_turn)
        {
            self.clear(now, Passage::has_hidden_files, |open| open.draft.is_some());
        }
        self.dock.release_if_idle();
        let lock_check = self.dock.has_hidden_files().then(|| now.instant + LOCK_CHECK);
        self.queue.tidy(Passage::is_reading, |_| false).into_iter().chain(lock_check).min()
    }

    fn finish(&mut self, now: Now) {
        let begun = self.queue.jobs.iter().filter(|(_, job)| job.work.is_reading() || job.work.was_spoiled);
        let begun: Vec<_> = begun.map(|(id, _)| *id).collect();
        self.clear(now, Passage::is_reading, |_| true);
        // What a backfill overtook, or a record outgrew, is read once more.
        for id in begun {
            if self.queue.jobs.get(&id).is_some_and(|job| !job.is_failing && !job.work.is_reading()) {
                self.take_turn(id, now);
            }
        }
        for id in self.queue.deleted(now) {
            while self.take_turn(id, now) > 0 && !self.queue.jobs[&id].is_failing {
                self.relieve_memory(now);
            }
        }
        self.clear(now, Passage::is_reading, |_| true);
        self.dock.release_if_idle();
    }
}
