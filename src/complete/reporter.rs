//! Decides when a host reports, on a thread of its own: records that cannot be written hold back no row.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;

use super::desk::Desk;
use super::lookout::{Doubt, Sighting, Word, horizon};
use super::roster::{self, Member};
use super::round::Round;
use super::spans::ALL_TIME;
use crate::config::Config;
use crate::pipeline::crew::Crew;
use crate::pipeline::journal::{Arrival, COMPLETE, Journal};
use crate::pipeline::run::{Form, Now};
use crate::pipeline::shipper::Shipper;
use crate::pipeline::worker::{Post, Worker};
use crate::retry::Backoff;
use crate::source::progress::Output;

const TICK: Duration = Duration::from_secs(1);
const ONE_SHOT_TICK: Duration = Duration::from_millis(25);
/// Looks that a one-shot run takes before it gives up on files that do not settle.
const ONE_SHOT_LOOKS: u32 = 5;
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_secs(30);
/// While other hosts are behind this one, the board is read again, for the gauge and as a stand-in
/// for a host that dies before it has written the markers.
const LONGEST_BETWEEN_POLLS: Duration = Duration::from_secs(600);
const POLL_GROWTH: u32 = 4;

pub struct Reporter {
    shipper: Arc<Shipper>,
    desk: Desk,
    roster: Vec<Member>,
    /// By the end of their period or day.
    arrivals: BTreeMap<Timestamp, Vec<Arrival>>,
    sighting: Option<Sighting>,
    /// Looks since the last one that proved all that it could, and when to take the next.
    vain_looks: u32,
    look_at: Instant,
    complaint: Option<String>,
    vouched_through: Timestamp,
    round: Round,
    is_in_round: bool,
    poll_after: Duration,
    round_at: Option<Instant>,
    backoff: Backoff,
}

impl Reporter {
    /// Adds the reporter of a pipeline that has `[pipeline.complete]`.
    pub fn join(crew: &mut Crew, config: &Config, shipper: &Arc<Shipper>) -> Result<()> {
        let Some(desk) = Desk::new(&shipper.run) else { return Ok(()) };
        let (run, now) = (&shipper.run, Instant::now());
        let roster = roster::of(config, &run.plan.config);
        if shipper.listed.is_none() && roster.iter().all(|member| member.key != desk.key) {
            let (pipeline, host) = (&run.plan.name, &run.agent.host);
            tracing::warn!(pipeline, host, "this host is not in `complete.hosts`, so no marker waits for it");
        }
        let mut round = Round::default();
        round.sweeps = shipper.listed.is_none();
        let reporter = Self {
            shipper: shipper.clone(),
            desk,
            roster,
            arrivals: BTreeMap::new(),
            sighting: None,
            vain_looks: 0,
            look_at: now,
            complaint: None,
            vouched_through: ALL_TIME.start,
            round,
            is_in_round: false,
            poll_after: TICK,
            round_at: Some(now),
            backoff: Backoff::default(),
        };
        crew.add(&run.plan.name, Post { role: COMPLETE, worker: Box::new(reporter), inbox: Arc::default() })
    }

    fn advance(&mut self, journal: &Journal, now: Now) -> Result<Option<Instant>> {
        let is_service = self.desk.run.form == Form::Service;
        if !self.is_in_round {
            self.is_in_round = if is_service { self.is_due(journal, now) } else { self.is_over(journal) };
            let tick = if is_service { TICK } else { ONE_SHOT_TICK };
            return Ok(Some(if self.is_in_round { now.instant } else { now.instant + tick }));
        }
        let is_finished = self.round.step(&self.desk, &self.roster, &self.shipper)?;
        journal.note_step();
        self.backoff = Backoff::default();
        if is_finished {
            journal.health.succeeded();
            journal.health.recovered();
            self.end_round(now);
            if !is_service {
                journal.is_closed.raise();
            }
        }
        Ok(Some(now.instant))
    }

    /// Whether the service has something to report, which is then in `round`.
    fn is_due(&mut self, journal: &Journal, now: Now) -> bool {
        let reachable = horizon(&self.desk, now.wall);
        if self.sighting.is_none() && reachable > self.vouched_through && now.instant >= self.look_at {
            self.look();
        }
        self.round.word = self.word().filter(|word| word.through > self.vouched_through);
        if let Some(word) = &self.round.word {
            (self.vouched_through, self.poll_after) = (word.through, TICK);
        }
        // After the word: a segment is noted before any cursor passes its rows.
        let has_stragglers = self.sort_arrivals(journal) <= reachable;
        let is_due =
            self.round.word.is_some() || has_stragglers || self.round_at.is_some_and(|at| at <= now.instant);
        if is_due {
            self.hand_over(reachable.max(self.vouched_through));
        }
        is_due
    }

    /// Whether a one-shot run has shipped all that it will. Its only report is then in `round`.
    fn is_over(&mut self, journal: &Journal) -> bool {
        let shipper = self.shipper.clone();
        // FILEs are not all of a host's logs, and under `--set` its logs make other rows.
        let may_vouch = shipper.listed.is_none() && shipper.run.plan.set.is_empty();
        let wants_word = may_vouch && self.round.word.is_none() && self.vain_looks < ONE_SHOT_LOOKS;
        if wants_word && self.sighting.is_none() && Instant::now() >= self.look_at {
            self.look();
        }
        self.round.word = self.round.word.take().or_else(|| self.word());
        let is_refused =
            |output: &str| shipper.healths().any(|health| health.output == output && health.is_refused());
        if is_refused(Output::Warehouse.name()) || is_refused(crate::pipeline::shipper::HIVE) {
            journal.is_closed.raise();
        }
        let is_unobstructed = shipper.obstacles().is_empty();
        if (wants_word && self.round.word.is_none() && is_unobstructed) || !has_delivered(&shipper) {
            return false;
        }
        if wants_word != may_vouch && self.round.word.is_none() && is_unobstructed {
            self.complain("its files kept changing".to_owned());
        }
        self.round.has_replaced = journal.is_replacing.is_raised() && is_unobstructed;
        self.sort_arrivals(journal);
        self.hand_over(Timestamp::MAX);
        true
    }

    fn look(&mut self) {
        match Sighting::take(&self.desk, &self.shipper) {
            Ok(sighting) => self.sighting = Some(sighting),
            Err(doubt) => self.look_later(doubt),
        }
    }

    /// The sighting's word, once it has one.
    fn word(&mut self) -> Option<Word> {
        let outcome = self.sighting.as_mut()?.word(&self.desk, &self.shipper).transpose()?;
        self.sighting.take_if(|sighting| outcome.is_err() || sighting.is_spent());
        let word = outcome.map_err(|doubt| self.look_later(doubt)).ok()?;
        match word.held_by.clone() {
            Some(reason) => self.look_later(Doubt::Obstacle(reason)),
            None => (self.vain_looks, self.complaint) = (0, None),
        }
        Some(word)
    }

    fn look_later(&mut self, doubt: Doubt) {
        self.vain_looks = self.vain_looks.saturating_add(1);
        self.look_at = Instant::now() + (TICK / 4).saturating_mul(self.vain_looks).min(LONGEST_BETWEEN_LOOKS);
        if let Doubt::Obstacle(reason) = doubt {
            self.complain(reason);
        }
    }

    fn complain(&mut self, reason: String) {
        if self.complaint.as_ref() != Some(&reason) {
            tracing::warn!(
                pipeline = self.desk.run.plan.name,
                reason,
                "this host holds `_SUCCESS` and `wait` back"
            );
            self.complaint = Some(reason);
        }
    }

    /// Returns the earliest end among the new ones.
    fn sort_arrivals(&mut self, journal: &Journal) -> Timestamp {
        let mut earliest = Timestamp::MAX;
        for arrival in journal.take_arrivals() {
            let end = self.desk.calendar.slice(&arrival.folder, arrival.day).end;
            earliest = earliest.min(end);
            self.arrivals.entry(end).or_default().push(arrival);
        }
        earliest
    }

    /// A folder is listed when its period is over, and not for each of its segments.
    fn hand_over(&mut self, through: Timestamp) {
        let over = self.arrivals.extract_if(..=through, |_, _| true).flat_map(|(_, arrivals)| arrivals);
        for Arrival { host, folder, day, published } in over {
            let chore = self.round.chores.entry((host, folder)).or_default();
            chore.days.insert(day);
            chore.rows.extend(published);
        }
    }

    fn end_round(&mut self, now: Now) {
        let ended = std::mem::take(&mut self.round);
        let through = ended.complete_through;
        self.desk.run.metrics.complete_through.set(through.map_or(0, |time| time.as_second().max(0)));
        let is_unfinished = through < Some(self.vouched_through) || !ended.unmarked.is_empty();
        self.poll_after =
            if is_unfinished { (self.poll_after * POLL_GROWTH).min(LONGEST_BETWEEN_POLLS) } else { TICK };
        let until =
            |due: Timestamp| Duration::try_from(due.duration_since(Timestamp::now())).unwrap_or_default();
        let pauses = is_unfinished.then_some(self.poll_after).into_iter().chain(ended.next_due.map(until));
        self.round_at = pauses.min().and_then(|pause| now.instant.checked_add(pause.max(TICK)));
        (self.round.unmarked, self.is_in_round) = (ended.unmarked, false);
    }
}

fn has_delivered(shipper: &Shipper) -> bool {
    shipper.logs().iter().all(|log| log.state().is_drained_by(Output::Warehouse))
        && shipper.hive.iter().all(|(unregistered, _)| unregistered.count() == 0)
        && !shipper.catalog.lock().has_unread_newcomers()
}

impl Worker for Reporter {
    fn step(&mut self, now: Now) -> Option<Instant> {
        let run = self.desk.run.clone();
        let journal = run.journal.as_ref().filter(|journal| !journal.is_closed.is_raised())?;
        self.advance(journal, now).unwrap_or_else(|error| {
            journal.health.failed(&error);
            Some(Instant::now() + self.backoff.next_delay())
        })
    }

    /// Only this process knows how many rows its late segments have.
    fn finish(&mut self, _: Now) {
        let run = self.desk.run.clone();
        let Some(journal) = run.journal.as_ref().filter(|journal| journal.health.error().is_none()) else {
            return;
        };
        self.sort_arrivals(journal);
        self.hand_over(Timestamp::MAX);
        while !self.round.chores.is_empty() {
            if let Err(error) = self.round.record_some(&self.desk, &self.roster) {
                return journal.health.failed(&error);
            }
        }
    }
}
