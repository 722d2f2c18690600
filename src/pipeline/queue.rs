//! The logs that one output has work in: whose turn it is, and who is waiting after a failure.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::run::{Now, Run};
use super::worker::Inbox;
use crate::metrics::Health;
use crate::retry::Backoff;
use crate::source::content::Changed;
use crate::source::log::{Log, LogId, Whereabouts};
use crate::source::progress::Output;

/// When this many logs fail one after another, the fault is the output's, and all wait together.
const FAILURES_OF_AN_OUTAGE: usize = 3;

/// The rows in memory are out of date. Reading again sorts them out.
#[derive(Debug, thiserror::Error)]
#[error("another logferry published some of these rows meanwhile, or the last of them has grown")]
pub struct Overtaken;

pub struct Queue<W> {
    run: Arc<Run>,
    output: Output,
    inbox: Arc<Inbox>,
    pub health: Arc<Health>,
    pub jobs: BTreeMap<LogId, Job<W>>,
    paused_until: Option<Instant>,
    /// The logs that have failed since the last success.
    streak: Vec<LogId>,
    outage: Backoff,
}

pub struct Job<W> {
    pub log: Arc<Log>,
    pub work: W,
    /// `None` until the log changes.
    pub due: Option<Instant>,
    pub is_failing: bool,
    backoff: Backoff,
}

impl<W: Default> Queue<W> {
    pub fn new(run: &Arc<Run>, output: Output, inbox: Arc<Inbox>, health: Arc<Health>) -> Self {
        Self {
            run: run.clone(),
            output,
            inbox,
            health,
            jobs: BTreeMap::new(),
            paused_until: None,
            streak: Vec::new(),
            outage: Backoff::default(),
        }
    }

    /// The logs to work on now: live ones before a backlog.
    pub fn due(&mut self, now: Now) -> Vec<LogId> {
        for log in self.inbox.take() {
            if !self.jobs.contains_key(&log.id) && log.state().is_drained_by(self.output) {
                continue;
            }
            let new_job = || Job {
                log: log.clone(),
                work: W::default(),
                due: None,
                is_failing: false,
                backoff: Backoff::default(),
            };
            let job = self.jobs.entry(log.id).or_insert_with(new_job);
            if !job.is_failing {
                job.due = Some(now.instant);
            }
        }
        if self.is_paused(now) {
            return Vec::new();
        }
        let due = self.jobs.values().filter(|job| job.due.is_some_and(|due| due <= now.instant));
        let mut ranked: Vec<_> = due
            .map(|job| {
                let state = job.log.state();
                (
                    job.is_failing,
                    state.holder.length.saturating_sub(state.counted)
                        > self.run.agent.limits.turn_bytes as u64,
                    Reverse(state.holder.stamp.modified),
                    job.log.id,
                )
            })
            .collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., id)| id).collect()
    }

    /// The logs that end with this process, since only our descriptor holds them.
    pub fn deleted(&mut self, now: Now) -> Vec<LogId> {
        self.due(now);
        let is_doomed = |job: &&Job<W>| {
            let state = job.log.state();
            state.holder.whereabouts == Whereabouts::Deleted && !state.is_drained_by(self.output)
        };
        self.jobs.values().filter(is_doomed).filter(|_| !self.is_out()).map(|job| job.log.id).collect()
    }

    /// Whether the output itself seems to be down.
    pub fn is_out(&self) -> bool {
        self.streak.len() == FAILURES_OF_AN_OUTAGE
    }

    /// Whether no log has more to give at once, or waits to try again.
    pub fn is_caught_up(&self, now: Now) -> bool {
        self.jobs.values().all(|job| !job.is_failing && job.due.is_none_or(|due| due > now.instant))
    }

    pub fn is_paused(&self, now: Now) -> bool {
        self.paused_until.is_some_and(|until| until > now.instant)
    }

    /// Records how a log's turn went, and when it wants the next.
    pub fn settle(&mut self, id: LogId, outcome: anyhow::Result<Option<Instant>>, now: Now) {
        let Some(job) = self.jobs.get_mut(&id) else { return };
        let error = match outcome {
            Ok(due) => {
                (job.due, job.is_failing, job.backoff) = (due, false, Backoff::default());
                (self.streak, self.outage) = (Vec::new(), Backoff::default());
                return;
            }
            Err(error) => error,
        };
        // The failed call may itself have taken long.
        let after = now.instant.max(Instant::now());
        job.due = Some(after + job.backoff.next_delay());
        job.is_failing = !error.is::<Changed>() && !error.is::<Overtaken>();
        if error.is::<Changed>() {
            self.run.wants_look.raise();
        }
        if !job.is_failing {
            return tracing::debug!(path = ?job.log.path(), %error, "reading again");
        }
        self.health.failed(&error);
        if !self.is_out() && !self.streak.contains(&id) {
            self.streak.push(id);
        }
        if self.is_out() && !self.is_paused(now) {
            self.paused_until = Some(after + self.outage.next_delay());
        }
    }

    /// Keeps to `max_read_rate`.
    pub fn pace(&mut self, bytes: usize, now: Now) {
        if let Some(rate) = self.run.agent.limits.read_rate.filter(|_| bytes > 0) {
            let from = self.paused_until.map_or(now.instant, |until| until.max(now.instant));
            self.paused_until = Some(from + Duration::from_secs_f64(bytes as f64 / rate as f64));
            if self.health.error().is_none() {
                let mut paced_until = self.run.paced_until.lock();
                *paced_until = self.paused_until.max(*paced_until);
            }
        }
    }

    /// Drops the jobs with nothing left, and returns when the next of the others is due.
    /// `is_waiting` tells of work that is kept for later, and `is_held` of work that the output refuses.
    pub fn tidy(&mut self, is_waiting: impl Fn(&W) -> bool, is_held: impl Fn(&W) -> bool) -> Option<Instant> {
        self.jobs.retain(|_, job| job.due.is_some() || is_waiting(&job.work));
        if !self.jobs.values().any(|job| job.is_failing || is_held(&job.work)) {
            self.health.recovered();
        }
        let next = self.jobs.values().filter_map(|job| job.due).min()?;
        Some(self.paused_until.map_or(next, |until| until.max(next)))
    }
}
