//! `--backfill`: ships the rows of some days that an output lacks. It trusts the outputs over the
//! state, and never moves the service's cursors.

mod copies;
mod earlier;
mod edits;
pub mod files;
mod overwrite;
mod remote;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;

use self::files::Consignment;
use self::remote::{Cargo, urls};
use super::days::Days;
use super::setup::Setup;
use super::summary::Summary;
use super::voyage::{self, Terms};
use crate::pipeline::plan::Plan;
use crate::pipeline::run::{Form, Run};
use crate::pipeline::shipper::{Choice, Shipper};
use crate::pipeline::{glance, memory};
use crate::refuse;
use crate::state::overwrites;
use crate::state::snapshot::Snapshot;

pub struct Request<'a> {
    pub days: Days,
    pub files: &'a [String],
    pub overwrite: bool,
    /// `--host` was given.
    pub is_other_host: bool,
    /// How long to wait for a store or a metastore that fails.
    pub timeout: Duration,
}

pub fn run(setup: &Setup, request: &Request, terms: &Terms) -> Result<Summary> {
    let shippers = prepare(setup, request, SystemTime::now())?;
    if !request.is_other_host {
        setup.remember_host();
    }
    if request.overwrite {
        // Every pipeline is checked before any loses a row.
        let clearances: Vec<_> =
            shippers.iter().map(|shipper| overwrite::check(shipper)).collect::<Result<_>>()?;
        clearances.into_iter().try_for_each(overwrite::Clearance::delete)?;
    } else {
        shippers.iter().try_for_each(|shipper| earlier::check(shipper))?;
    }
    shippers.iter().for_each(|shipper| copies::find_originals(shipper));
    // An overwrite has deleted the rejects of every unread log, and must ship them again.
    for shipper in shippers.iter().filter(|_| !request.overwrite) {
        shipper.logs().iter().for_each(|log| glance::pass_over(&shipper.run, log, &days_of(&shipper.run)));
    }
    let summary = voyage::run(setup, &shippers, terms);
    if summary.as_ref().is_ok_and(|summary| summary.exit_status == 0)
        && (request.overwrite || request.files.is_empty())
    {
        for run in shippers.iter().map(|shipper| &shipper.run) {
            overwrites::clear(&run.agent.state, &run.plan.name, &days_of(run));
        }
    }
    if request.files.is_empty() {
        let own = shippers.iter().filter(|shipper| shares_streams_with_service(&shipper.run.plan, request));
        own.for_each(|shipper| shipper.save());
    }
    summary
}

/// The pipelines that the request is for, each after one look at its files.
pub fn prepare(setup: &Setup, request: &Request, now: SystemTime) -> Result<Vec<Arc<Shipper>>> {
    let run_of = |plan: &Plan| -> Result<_> {
        let days = request.days.in_zone(plan.transform.zone(), Timestamp::try_from(now)?)?;
        check_fitness(plan, request)?;
        let run = Run::new(&setup.agent, plan.clone(), Form::Backfill(days.clone()));
        let is_remembered = shares_streams_with_service(plan, request);
        let remembered =
            if is_remembered { memory::load_for_backfill(&run, &days)? } else { Snapshot::default() };
        Ok((run, remembered))
    };
    let consignments = if request.files.is_empty() && !setup.chosen.iter().all(Plan::is_export) {
        let followers = setup.followers()?;
        let whole = |(run, remembered)| Consignment {
            choice: Choice::followed(&run),
            run,
            remembered,
            remote: Cargo::default(),
        };
        followers.iter().map(|plan| run_of(plan).map(whole)).collect::<Result<_>>()?
    } else {
        files::assign(setup, request, &run_of)?
    };
    let look =
        |whole: Consignment| Consignment { choice: within_days(whole.choice, &whole.run), ..whole }.look(now);
    Ok(consignments.into_iter().map(look).collect())
}

fn shares_streams_with_service(plan: &Plan, request: &Request) -> bool {
    !request.is_other_host && plan.set.is_empty() && !plan.is_export()
}

fn days_of(run: &Run) -> RangeInclusive<Date> {
    if let Form::Backfill(days) = &run.form { days.clone() } else { Date::MIN..=Date::MAX }
}

fn check_fitness(plan: &Plan, request: &Request) -> Result<()> {
    let name = &plan.name;
    if plan.outputs().is_empty() || !plan.transform.missing_required().is_empty() {
        refuse!("{}", plan.why_not_followable().unwrap_or_default());
    } else if !plan.transform.has_own_time() && request.files.is_empty() && !plan.is_export() {
        refuse!(
            "the rows of pipeline `{name}` have no time, so DATE cannot choose among them; add `time`, \
             name the FILEs of that day, or use --once"
        );
    } else if plan.is_rebuild() && request.overwrite {
        refuse!("a rebuild cannot --overwrite; delete the indices of those days, then run it without");
    }
    Ok(())
}

/// The day of a FILE that was named for `days`, in a pipeline whose rows have no time of their own.
fn only_day(plan: &Plan, days: &RangeInclusive<Date>) -> Result<Date> {
    if days.start() != days.end() {
        refuse!(
            "the rows of pipeline `{}` get their time from DATE, so it must be one day, unless the FILE is a \
             URL with a place for the day, such as s3://bucket/{{time:%Y/%m/%d}}",
            plan.name
        );
    }
    Ok(*days.start())
}

fn is_in_own_table(plan: &Plan, url: &str) -> bool {
    plan.warehouse.as_ref().is_some_and(|warehouse| urls::below(url, &warehouse.store.url("")).is_some())
}

/// False for a file whose path dates it outside the days.
fn is_within_days(run: &Run, path_fields: &[(String, String)]) -> bool {
    run.plan.transform.time_from_path(path_fields).is_none_or(|time| days_of(run).contains(&time.day()))
}

fn within_days(Choice { listed, namer }: Choice, run: &Arc<Run>) -> Choice {
    let run = run.clone();
    let is_within = move |stream: &crate::record::Stream| is_within_days(&run, &stream.path_fields);
    Choice { listed, namer: Box::new(move |path| Ok(namer(path)?.filter(&is_within))) }
}
