//! Runs pipelines until they have delivered what was there when they looked, as `--once` and
//! `--backfill` do.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::setup::Setup;
use super::signals::Signals;
use super::summary::{PipelineSummary, Summary};
use crate::complete::Reporter;
use crate::pipeline::crew::Crew;
use crate::pipeline::journal::Journal;
use crate::pipeline::shipper::Shipper;
use crate::prune::{Action, Round};

/// How long the outputs get to publish what is open, after a signal.
pub const STOP_WITHIN: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(100);
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

pub struct Terms<'a> {
    /// How long to go on without progress.
    pub timeout: Duration,
    pub prune: bool,
    /// Called a few times a second.
    pub show: &'a dyn Fn(Headway),
}

/// In log bytes, summed over the outputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Headway {
    pub done: u64,
    pub left: u64,
}

/// The shippers have each had one look.
pub fn run(setup: &Setup, shippers: &[Arc<Shipper>], terms: &Terms) -> Result<Summary> {
    let (started, signals) = (Instant::now(), Signals::listen()?);
    // Before any worker starts, so that the total is that of one moment.
    (terms.show)(headway(shippers));
    let mut crew = Crew::start(shippers, Some(&signals.bell))?;
    for shipper in shippers {
        Reporter::join(&mut crew, &setup.config, shipper)?;
    }
    let reasons = wait(shippers, &crew, &signals, terms).into_iter();
    let reasons = reasons.chain(shippers.iter().filter_map(|shipper| why_unreported(shipper)));
    let cut_short = reasons.reduce(|first, second| format!("{first}; {second}"));
    let is_interrupted = signals.stop.is_raised();
    // With nothing to publish or no hope of it, only a worker that is retrying has to be waited for.
    crew.stop(if is_interrupted { STOP_WITHIN } else { Duration::from_secs(1) });
    let mut pipelines: Vec<_> = shippers.iter().map(|shipper| PipelineSummary::of(shipper)).collect();
    let mut pruning = Vec::new();
    if terms.prune && !is_interrupted {
        // A copy of a log's beginning becomes a log only once its original is delivered.
        shippers.iter().for_each(|shipper| _ = shipper.look(SystemTime::now()));
        pruning = Round::new(shippers, &setup.plans, SystemTime::now())
            .until(&signals.stop)
            .decide_all(Action::Delete);
        pruning
            .retain(|decision| decision.stays_because.is_none() || decision.is_overdue || decision.was_named);
        for pipeline in &mut pipelines {
            pipeline.files_pruned = pruning
                .iter()
                .filter(|decision| decision.pipeline == pipeline.name && decision.stays_because.is_none())
                .count();
        }
    }
    Ok(Summary::new(pipelines, pruning, cut_short, started.elapsed()))
}

/// Returns why it gave up, if it did.
fn wait(shippers: &[Arc<Shipper>], crew: &Crew, signals: &Signals, terms: &Terms) -> Option<String> {
    let (mut best, mut progressed_at) = (0, Instant::now());
    let (mut looked_at, mut saved_at) = (Instant::now(), Instant::now());
    let mut measure_at = Instant::now();
    while !shippers.iter().all(|shipper| is_done(shipper)) {
        if signals.stop.is_raised() {
            return Some("it was interrupted".to_owned());
        }
        if Instant::now() >= measure_at {
            measure_at = Instant::now() + POLL;
            (terms.show)(headway(shippers));
            if let reached = shippers.iter().map(|shipper| progress(shipper)).sum()
                && reached > best
            {
                (best, progressed_at) = (reached, Instant::now());
            }
        }
        let paced_until = shippers.iter().filter_map(|shipper| *shipper.run.paced_until.lock());
        if paced_until.fold(progressed_at, Instant::max).elapsed() > terms.timeout {
            return Some(format!(
                "it gave up after {} without progress",
                humantime::format_duration(terms.timeout)
            ));
        }
        if let Some(death) = crew.stuck(Duration::MAX) {
            return Some(death);
        }
        if looked_at.elapsed() > BETWEEN_LOOKS {
            let is_stale = |shipper: &&Arc<Shipper>| shipper.run.wants_look.take() || is_unsettled(shipper);
            shippers.iter().filter(is_stale).for_each(|shipper| _ = shipper.look(SystemTime::now()));
            looked_at = Instant::now();
        }
        if saved_at.elapsed() > Duration::from_secs(10) {
            shippers.iter().filter(|shipper| shipper.run.moves_cursors()).for_each(|shipper| shipper.save());
            saved_at = Instant::now();
        }
        signals.bell.wait(Instant::now() + POLL);
    }
    None
}

/// Whether only another look can tell what a new file holds, or what was lost with an old one.
fn is_unsettled(shipper: &Shipper) -> bool {
    shipper.logs().iter().any(|log| log.state().holder.is_gone())
        || shipper.catalog.lock().has_unread_newcomers()
}

/// An output that refuses the work is as done as it will be.
fn is_done(shipper: &Shipper) -> bool {
    let logs = shipper.logs();
    let outputs_are_done = shipper.outlets.iter().all(|outlet| {
        let has_all = |log: &Arc<crate::source::log::Log>| log.state().is_drained_by(outlet.output);
        outlet.health.is_refused() || logs.iter().all(has_all)
    });
    // In this order: a folder is noted before any cursor passes its rows.
    outputs_are_done
        && shipper.hive.iter().all(|(unregistered, health)| unregistered.count() == 0 || health.is_refused())
        && !is_unsettled(shipper)
        && shipper
            .run
            .journal
            .iter()
            .all(|journal| journal.is_closed.is_raised() || journal.health.is_refused())
}

fn why_unreported(shipper: &Shipper) -> Option<String> {
    let error = shipper.run.journal.as_ref()?.health.error()?;
    Some(format!("pipeline `{}` could not record what is complete: {error}", shipper.run.plan.name))
}

/// Rises with any progress, and not with a retry.
fn progress(shipper: &Shipper) -> u64 {
    let metrics = &shipper.run.metrics;
    let cursors = shipper
        .logs()
        .iter()
        .map(|log| log.state().progress.values().map(|progress| progress.delivered.offset()).sum::<u64>())
        .sum::<u64>();
    let rows: u64 = shipper.outlets.iter().map(|outlet| outlet.metrics.rows_delivered.get()).sum();
    let reported = shipper.run.journal.as_ref().map_or(0, Journal::steps);
    cursors + rows + reported + metrics.bytes_read.get() + metrics.partitions_registered.get()
}

fn headway(shippers: &[Arc<Shipper>]) -> Headway {
    let mut headway = Headway::default();
    for log in shippers.iter().flat_map(|shipper| shipper.logs().to_vec()) {
        let state = log.state();
        for (output, progress) in &state.progress {
            // The warehouse's cursor waits for whole segments, so what was read tells more.
            let reached = if progress.is_holding && *output == crate::source::progress::Output::Warehouse {
                state.counted
            } else {
                progress.delivered.offset()
            };
            headway.done += reached;
            headway.left +=
                if state.is_drained_by(*output) { 0 } else { state.holder.length.saturating_sub(reached) };
        }
    }
    headway
}
