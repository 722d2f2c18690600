//! Indexes rows in Elasticsearch. A document's id depends on its line alone, so any doubt is
//! answered by sending it again, and the cursor passes only what the cluster has acknowledged.

mod round;
mod tracks;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use self::round::{Part, Round};
use self::tracks::{Room, Track, Tracks};
use super::plan::SearchPlan;
use super::queue::Queue;
use super::run::{Form, Now, Run};
use super::worker::{Inbox, Worker};
use crate::elasticsearch::Verdict;
use crate::metrics::{Health, OutputMetrics};
use crate::retry::jittered;
use crate::source::log::{Log, LogId};
use crate::source::progress::{Keep, Output};
use crate::state::rejects::LocalRejects;

/// Each holds a reader until its round is answered.
const LOGS_PER_ROUND: usize = 500;

pub struct Indexing {
    run: Arc<Run>,
    plan: SearchPlan,
    queue: Queue<Tracks>,
    round: Round,
    rejects: LocalRejects,
    metrics: OutputMetrics,
    /// Until then, new rows gather in their logs.
    flush_at: Option<Instant>,
}

/// What one log put into a round.
struct Contribution {
    id: LogId,
    parts: Vec<(Track, Part)>,
    read: Result<()>,
}

impl Indexing {
    pub fn new(run: &Arc<Run>, plan: &SearchPlan, inbox: Arc<Inbox>, health: Arc<Health>) -> Self {
        Self {
            run: run.clone(),
            plan: plan.clone(),
            queue: Queue::new(run, Output::Elasticsearch, inbox, health),
            round: Round::new(run, &plan.documents),
            rejects: LocalRejects::new(&run.agent.state, &run.plan.name),
            metrics: run.agent.metrics.output(&run.plan.name, Output::Elasticsearch.name()),
            flush_at: None,
        }
    }

    fn is_gathering(&self, now: Now) -> bool {
        self.flush_at.is_some_and(|at| at > now.instant)
    }

    /// Where a later row replaces an earlier one, each stream's logs go oldest first, one at a time.
    fn in_order(&self, due: Vec<LogId>) -> Vec<LogId> {
        let mut waiting: Vec<_> =
            self.queue.jobs.values().filter(|job| job.due.is_some()).map(|job| &job.log).collect();
        waiting.sort_by_cached_key(|log| {
            let holder = &log.state().holder;
            (holder.stamp.modified, holder.path.clone())
        });
        let (due, mut streams): (HashSet<_>, _) = (due.into_iter().collect(), HashSet::new());
        waiting
            .into_iter()
            .filter(|log| streams.insert(&log.stream.name) && due.contains(&log.id))
            .map(|log| log.id)
            .collect()
    }

    /// One round. Returns whether any log had a turn, and how many documents were sent.
    fn send(&mut self, due: Vec<LogId>, now: Now) -> (bool, usize) {
        let contributions = self.gather(due, now);
        let (has_worked, verdicts) = (!contributions.is_empty(), self.deliver());
        for contribution in contributions {
            self.settle(contribution, &verdicts, now);
        }
        self.round.clear();
        (has_worked, verdicts.len())
    }

    fn gather(&mut self, mut due: Vec<LogId>, now: Now) -> Vec<Contribution> {
        if self.plan.documents.replaces_rows() {
            due = self.in_order(due);
        }
        let turn_bytes = self.run.agent.limits.turn_bytes;
        let mut room = Room { batch_bytes: self.plan.client.batch_bytes(), read_bytes: turn_bytes };
        let mut contributions = Vec::new();
        for id in due.into_iter().take(LOGS_PER_ROUND) {
            let Some(job) = self.queue.jobs.get_mut(&id).filter(|_| room.is_left(&self.round)) else { break };
            let mut parts = Vec::new();
            let read = job.work.fill(&self.run, &job.log, &mut self.round, &mut room, &mut parts, now);
            contributions.push(Contribution { id, parts, read });
        }
        self.queue.pace(turn_bytes - room.read_bytes, now);
        contributions
    }

    fn deliver(&mut self) -> Vec<Verdict> {
        if self.round.batch.is_empty() {
            return Vec::new();
        }
        let delivery = self.plan.client.deliver(&mut self.round.batch);
        crate::crash::point("index.delivered");
        let created = delivery.verdicts.iter().filter(|verdict| **verdict == Verdict::Created).count();
        self.metrics.rows_delivered.inc_by(created as u64);
        self.queue.health.metrics.retries.inc_by(delivery.retries);
        if created > 0 || delivery.verdicts.contains(&Verdict::Present) {
            self.queue.health.succeeded();
        }
        delivery.verdicts
    }

    fn settle(&mut self, contribution: Contribution, verdicts: &[Verdict], now: Now) {
        let Some(mut job) = self.queue.jobs.remove(&contribution.id) else { return };
        let (mut outcome, mut rewound, mut rejects) = (contribution.read, Vec::new(), Vec::new());
        for (track, mut part) in contribution.parts {
            if rewound.contains(&track) {
                continue;
            }
            match self.judge(&job.log, &mut job.work, &track, &mut part, verdicts, now) {
                Ok(true) => rejects.append(&mut part.rejects),
                Ok(false) => rewound.push(track),
                Err(error) => {
                    job.work.rewind(&track, &part.before);
                    rewound.push(track);
                    outcome = Err(error);
                }
            }
        }
        self.store_rejects(&job.log, &rejects);
        let due = job.work.commit(now);
        self.queue.jobs.insert(contribution.id, job);
        self.queue.settle(contribution.id, outcome.map(|()| due), now);
    }

    /// Accounts for one block's documents. Returns false if its track, a gap, must wait and try again.
    fn judge(
        &self,
        log: &Arc<Log>,
        tracks: &mut Tracks,
        track: &Track,
        part: &mut Part,
        verdicts: &[Verdict],
        now: Now,
    ) -> Result<bool> {
        let (mut present, mut held, mut last_index) = (0, Vec::new(), None);
        for document in part.documents.clone() {
            let index = self.round.batch.index(document);
            match &verdicts[document] {
                Verdict::Created => {}
                Verdict::Present => present += 1,
                Verdict::Refused(reason) => {
                    self.round.refuse(document, reason, &log.stream, &mut part.rejects);
                    part.refused += 1;
                    continue;
                }
                Verdict::IndexHeld(_) if held.contains(&index) => continue,
                Verdict::IndexHeld(reason)
                    if !self.plan.documents.replaces_rows()
                        && tracks.hold(&self.run, log, index, &part.before, now) =>
                {
                    self.queue.health.failed(&anyhow!("{reason}"));
                    held.push(index);
                    continue;
                }
                Verdict::IndexHeld(reason) | Verdict::Failed(reason) => return Err(anyhow!("{reason}")),
            }
            if self.run.plan.warehouse.is_none()
                && !last_index.replace(index).is_some_and(|last| Arc::ptr_eq(last, index))
            {
                log.state().progress(Output::Elasticsearch).indices.insert(index.clone());
            }
        }
        match track {
            Some(_) if !held.is_empty() => return Ok(false),
            Some(index) if !part.documents.is_empty() => tracks.release(index),
            _ => {}
        }
        self.metrics.rows_already_there.inc_by(present);
        self.metrics.rows_refused.inc_by(part.refused);
        Ok(true)
    }

    /// A reject that cannot be stored is still in its log, which is then kept.
    fn store_rejects(&mut self, log: &Log, rejects: &[u8]) {
        if rejects.is_empty() {
            return;
        }
        if let Err(error) = self.rejects.store(rejects) {
            let earlier = log.state().progress(Output::Elasticsearch).keep.replace(Keep::RejectsNotStored);
            if earlier != Some(Keep::RejectsNotStored) {
                tracing::warn!(rejects = ?self.rejects.path(), log = ?log.path(), %error, "cannot store rejects; the log will not be pruned");
            }
        }
    }
}

impl Worker for Indexing {
    fn step(&mut self, now: Now) -> Option<Instant> {
        if self.is_gathering(now) {
            return self.flush_at;
        }
        let due = self.queue.due(now);
        let (has_worked, sent) = self.send(due, now);
        let next = self.queue.tidy(|tracks| tracks.is_waiting() || tracks.has_gaps(), Tracks::has_gaps);
        if self.run.form == Form::Service && sent > 0 && self.queue.is_caught_up(now) {
            self.flush_at = Some(now.instant + jittered(self.plan.settings.flush_every.0));
        }
        if next.is_none() && sent > 4096 {
            // A backlog is over, and so is the need for its buffers.
            self.round = Round::new(&self.run, &self.plan.documents);
        }
        // A log that is due may be waiting for an older one that is not.
        next.map(|next| if has_worked { next } else { next.max(now.instant + Duration::from_millis(20)) })
    }

    /// Nothing waits in memory between steps, but a deleted log would be lost.
    fn finish(&mut self, now: Now) {
        if self.is_gathering(now) {
            let due = self.queue.due(now);
            self.send(due, now);
        }
        for id in self.queue.deleted(now) {
            let is_due = |queue: &Queue<Tracks>| {
                queue.jobs.get(&id).is_some_and(|job| !job.is_failing && job.due == Some(now.instant))
            };
            while self.send(vec![id], now).0 && is_due(&self.queue) {}
        }
    }
}
