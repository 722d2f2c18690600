//! Reads the local logs again, and sets their lines against the warehouse's files and the index.
//!
//! The cursors are read before any output is asked. So whatever lies before a cursor must be there,
//! and what lies past it may be on its way.

mod files;
mod gauge;
mod index;
mod problem;
mod repair;
mod warehouse;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

pub use self::gauge::Gauge;
use self::index::IndexCheck;
pub use self::index::IndexCounts;
pub use self::problem::Problem;
use self::warehouse::WarehouseCheck;
pub use self::warehouse::WarehouseCounts;
use crate::forms::backfill;
use crate::forms::days::{Days, spell};
use crate::forms::setup::Setup;
use crate::pipeline::audit::{Contents, detach};
use crate::pipeline::glance;
use crate::pipeline::run::{Form, Run};
use crate::pipeline::shipper::Shipper;
use crate::pipeline::sieve::Tally;
use crate::source::log::{Log, LogState};
use crate::source::patterns::Obstacle;
use crate::source::progress::Output;

const ALL_DAYS: RangeInclusive<Date> = Date::MIN..=Date::MAX;

/// With `files`, `host` or `--set`, it is about what that backfill ships, and `days` is given.
pub struct Request<'a> {
    pub days: Option<Days>,
    pub files: &'a [String],
    pub host: Option<&'a str>,
    /// How a repair command begins: the program and its configuration.
    pub program: &'a [String],
}

#[derive(Serialize)]
pub struct PipelineAudit {
    pub name: String,
    pub days: Option<String>,
    pub files: usize,
    #[serde(flatten)]
    pub tally: Tally,
    pub warehouse: Option<WarehouseCounts>,
    pub elasticsearch: Option<IndexCounts>,
    pub problems: Vec<Problem>,
    /// Shell commands, to be run in this order.
    pub repair: Vec<String>,
}

/// One log, as an output's check gets it.
struct Subject<'a> {
    log: &'a Arc<Log>,
    /// A running service has still to deliver what begins here or later.
    waiting_from: u64,
}

struct Job {
    shipper: Arc<Shipper>,
    /// Reads the logs without moving any count.
    aside: Arc<Run>,
    days: RangeInclusive<Date>,
    logs: Vec<Arc<Log>>,
    is_being_shipped: bool,
}

pub fn run(setup: &Setup, request: &Request, gauge: &Gauge) -> Result<Vec<PipelineAudit>> {
    let has_set = setup.chosen.iter().any(|plan| !plan.set.is_empty());
    let shippers = match request.days {
        Some(days) if has_set || request.host.is_some() || !request.files.is_empty() => {
            let (files, is_other_host) = (request.files, request.host.is_some());
            let request =
                backfill::Request { days, files, overwrite: false, is_other_host, timeout: Duration::ZERO };
            backfill::prepare(setup, &request, SystemTime::now())?
        }
        _ => setup.resume(&Form::Report)?,
    };
    let jobs: Vec<_> =
        shippers.into_iter().map(|shipper| Job::new(shipper, request)).collect::<Result<_>>()?;
    gauge.expect(jobs.iter().map(Job::work).sum());
    Ok(jobs.iter().map(|job| job.run(request, gauge)).collect())
}

impl Job {
    fn new(shipper: Arc<Shipper>, request: &Request) -> Result<Self> {
        let run = &shipper.run;
        let in_zone = |days: Days| days.in_zone(run.plan.transform.zone(), Timestamp::now());
        let days = request.days.map_or(Ok(ALL_DAYS), in_zone)?;
        let follows = run.form == Form::Report;
        let mut logs = shipper.logs().to_vec();
        if request.days.is_some() {
            logs.iter().for_each(|log| glance::pass_over(run, log, &days));
        }
        logs.retain(|log| may_hold(&log.state(), &days));
        Ok(Self {
            aside: run.aside(if follows { Form::Audit(days.clone()) } else { run.form.clone() }),
            is_being_shipped: follows && run.agent.state.is_claimed(),
            days,
            logs,
            shipper,
        })
    }

    /// Each output reads each log, and the warehouse's files count as one more reading.
    fn work(&self) -> u64 {
        let plan = &self.aside.plan;
        let readings = (plan.outputs().len() + usize::from(plan.warehouse.is_some())) as u64;
        self.logs.iter().map(|log| readings * log.state().holder.length).sum()
    }

    fn run(&self, request: &Request, gauge: &Gauge) -> PipelineAudit {
        let (run, mut problems) = (&self.aside, Vec::new());
        for Obstacle { path, reason } in self.shipper.obstacles() {
            problems.push(Problem::unchecked(path, reason));
        }
        let mut tally = Tally::default();
        let warehouse = run.plan.warehouse.as_ref().and_then(|plan| {
            let outcome = WarehouseCheck::new(self, plan, gauge, &mut problems).and_then(|mut check| {
                tally = self.read_all(Output::Warehouse, gauge, |subject| check.of(subject))?;
                Ok(check.counts)
            });
            self.or_unchecked(Output::Warehouse, outcome, &mut problems)
        });
        // Its tally comes last, since a raw warehouse parses nothing.
        let elasticsearch = run.plan.search.as_ref().and_then(|plan| {
            let outcome = IndexCheck::new(self, plan, &mut problems).and_then(|mut check| {
                tally = self.read_all(Output::Elasticsearch, gauge, |subject| check.of(subject))?;
                Ok(check.counts)
            });
            self.or_unchecked(Output::Elasticsearch, outcome, &mut problems)
        });
        PipelineAudit {
            name: run.plan.name.clone(),
            days: request.days.map(|_| spell(&self.days)),
            files: self.logs.len(),
            tally,
            warehouse,
            elasticsearch,
            repair: repair::commands(self, request, &problems),
            problems,
        }
    }

    fn read_all(
        &self,
        output: Output,
        gauge: &Gauge,
        mut check: impl FnMut(&Subject) -> Result<Contents>,
    ) -> Result<Tally> {
        let mut tally = Tally::default();
        for log in &self.logs {
            let cursor = log.state().progress(output).delivered.offset();
            let waiting_from = if self.is_being_shipped { cursor } else { u64::MAX };
            let log = &detach(log, false);
            tally += gauge.during(log, || check(&Subject { log, waiting_from }))?.tally;
        }
        Ok(tally)
    }

    /// An output that cannot be asked does not stop the audit of another.
    fn or_unchecked<T>(&self, output: Output, outcome: Result<T>, problems: &mut Vec<Problem>) -> Option<T> {
        let unchecked = |error| Problem::unchecked(self.aside.plan.target(output), format!("{error:#}"));
        outcome.map_err(|error| problems.push(unchecked(error))).ok()
    }

    fn since_day(&self) -> Option<Date> {
        let plan = &self.aside.plan;
        plan.since.map(|since| plan.transform.zone().to_datetime(since).date())
    }

    /// Whether rows of `day` went to `output` under other templates, so that only `--overwrite` may ship them.
    fn was_placed_otherwise(&self, output: Output, log: &Log, day: Option<Date>) -> bool {
        self.aside.went_elsewhere(output, &log.stream, day)
    }
}

/// False where the log has been read to its end, and had no row of `days`.
fn may_hold(state: &LogState, days: &RangeInclusive<Date>) -> bool {
    let is_of_other_days = state
        .progress
        .values()
        .any(|progress| progress.delivered.offset() >= state.holder.length && progress.is_outside(days));
    !state.holder.is_gone() && !is_of_other_days
}
