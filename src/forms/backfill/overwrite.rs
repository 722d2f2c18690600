//! `--overwrite`: deletes what these logs shipped for DATE before, wherever it went.
//!
//! A crash leaves rows missing, never doubled. The logs then fail their audit and are kept, and the
//! same command finishes the work.

use std::collections::{BTreeSet, HashMap};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use jiff::civil::Date;

use super::days_of;
use super::earlier::other_placements;
use super::edits::refuse_if_edited;
use crate::complete::Retraction;
use crate::config::elasticsearch::ElasticsearchSettings;
use crate::config::problem::Problems;
use crate::elasticsearch::Search;
use crate::forms::days::spell;
use crate::pipeline::audit::{detach, read_through};
use crate::pipeline::landing::claims::Claims;
use crate::pipeline::plan::{SearchPlan, WarehousePlan};
use crate::pipeline::shipper::Shipper;
use crate::pipeline::sieve::{Discard, Tally};
use crate::pipeline::streams::is_its_own;
use crate::position::{Origin, Position, RowId};
use crate::record::Stream;
use crate::refuse;
use crate::source::log::Log;
use crate::source::progress::{Output, Progress};
use crate::source::reader::{Cutting, Ending, Reader};
use crate::state::overwrites;
use crate::state::placements::Placement;
use crate::warehouse::ledger::Ledger;
use crate::warehouse::listing::{self, Listing};
use crate::warehouse::manifest::{self, Manifest};
use crate::warehouse::segment::{Segment, host_label, rejects_folder};
use crate::warehouse::store::Store;

const IDS_AT_ONCE: usize = 50_000;

/// Leave to delete: the replacement is known to parse.
pub struct Clearance<'a> {
    shipper: &'a Shipper,
    /// Those that may have shipped rows of the days.
    logs: Vec<Arc<Log>>,
    /// The days whose rows go: all of them, where the time settings have changed.
    days: RangeInclusive<Date>,
    others: Vec<Placement>,
}

pub fn check(shipper: &Shipper) -> Result<Clearance<'_>> {
    let (run, days) = (&shipper.run, days_of(&shipper.run));
    let name = &run.plan.name;
    if let Some(obstacle) = shipper.obstacles().first() {
        bail!("nothing was deleted, since {} cannot be shipped again: {}", obstacle.path, obstacle.reason);
    }
    let (aside, mut tally, mut span) = (run.aside(run.form.clone()), Tally::default(), days.clone());
    let mut logs = shipper.logs().to_vec();
    // A cursor that is left stands after rows that are known to be of other days.
    logs.retain(|log| {
        let state = log.state();
        !state.holder.is_gone() && state.delivered() < state.holder.length.max(1)
    });
    for log in &logs {
        // Beside a raw warehouse, only the index parses.
        let output = run.plan.outputs().pop().unwrap_or(Output::Warehouse);
        let contents = read_through(&aside, &detach(log, false), output, |_| false, &mut Discard)?;
        if contents.tally.rows > 0 || contents.days.is_none() {
            tally += contents.tally;
        }
        span = contents
            .days
            .map_or(span.clone(), |(first, last)| first.min(*span.start())..=last.max(*span.end()));
    }
    if tally.rows == 0 || tally.rejected > tally.rows + tally.left_alone + tally.filtered {
        let Tally { rows, rejected, .. } = tally;
        bail!(
            "nothing was deleted, since pipeline `{name}` finds {rows} rows of {} and rejects {rejected} lines; \
             `logferry preview FILE` shows how they are read",
            spell(&days)
        );
    }
    let others: Vec<_> = other_placements(shipper).into_iter().map(|(other, _)| other).collect();
    let time_settings = run.plan.transform.time_fingerprint();
    let rows_move = others.iter().any(|other| other.settings != time_settings);
    if rows_move && span != days {
        refuse!(
            "the time settings of pipeline `{name}` have changed, so rows move between days and whole logs \
             must be replaced: use --backfill {} --overwrite",
            spell(&span)
        );
    }
    let days = if rows_move { Date::MIN..=Date::MAX } else { days };
    refuse_if_edited(shipper, &logs, &days)?;
    let clearance = Clearance { shipper, logs, days, others };
    run.plan.warehouse.iter().try_for_each(|plan| clearance.refuse_if_compacted(&*plan.store))?;
    Ok(clearance)
}

impl Clearance<'_> {
    /// The rows of a compacted segment lie among other logs' rows, so they cannot be taken back.
    fn refuse_if_compacted(&self, store: &dyn Store) -> Result<()> {
        let origins: BTreeSet<_> = self.logs.iter().map(|log| log.stream.origin).collect();
        let hosts: BTreeSet<_> = self.logs.iter().map(|log| host_label(&log.stream.host)).collect();
        let days = manifest::days(store)?.into_iter().filter(|day| self.days.contains(day));
        for (day, host) in days.flat_map(|day| hosts.iter().map(move |host| (day, host))) {
            for folder in Manifest::read(store, host, day)?.folders.keys() {
                let compacted = Listing::take(store, host, folder)?.compacted(store, day)?;
                if compacted.iter().any(|segment| origins.contains(&segment.origin)) {
                    refuse!(
                        "nothing was deleted, since {} has been compacted and its rows of these logs cannot be \
                         told from the others; correct them in SQL, or empty the partition and run --backfill \
                         {day} on every host",
                        store.url(folder)
                    );
                }
            }
        }
        Ok(())
    }

    pub fn delete(self) -> Result<()> {
        let (shipper, run) = (self.shipper, &self.shipper.run);
        // All their rejects go, even those before a cursor that stands after other days' rows.
        for mut state in self.logs.iter().map(|log| log.state()) {
            state.progress.values_mut().for_each(|progress| **progress = Progress::default());
            state.counted = 0;
        }
        if run.plan.search.is_some() && self.logs.iter().any(|log| !is_its_own(&log.stream)) {
            overwrites::mark(&run.agent.state, &run.plan.name, &days_of(run)).context(
                "nothing was deleted, since `state_dir` cannot be written; run this as the service's user",
            )?;
        }
        if let Some((plan, table)) = run.plan.warehouse.as_ref().zip(shipper.table.as_ref()) {
            table.forget_assumption()?;
            // A table that refuses the new rows must keep the old.
            table.confirm()?;
            self.delete_segments(plan).context("cannot delete the earlier rows")?;
        }
        crate::crash::point("overwrite.warehouse");
        for client in self.search_clients()? {
            self.delete_documents(&*client).context("cannot delete the earlier documents")?;
        }
        crate::crash::point("overwrite.index");
        // One FILE of a followed stream does not speak for that day's other logs.
        let has_files = shipper.listed.is_some();
        let is_cleared = |other: &&Placement| !has_files || other.shipper != run.agent.host;
        self.others.iter().filter(is_cleared).for_each(|other| run.placements.clear(other));
        Ok(())
    }

    fn delete_segments(&self, plan: &WarehousePlan) -> Result<()> {
        let run = &self.shipper.run;
        let newline = run.plan.cutting.framing.newline;
        let mut claims = HashMap::<Origin, (&Stream, Vec<Claims>)>::new();
        for log in &self.logs {
            let (_, of_logs) = claims.entry(log.stream.origin).or_insert((&log.stream, Vec::new()));
            of_logs.push(Claims::new(log, newline, Position::default()));
        }
        let is_of_the_days = |segment: &Segment| segment.day.is_none_or(|day| self.days.contains(&day));
        let mut places = BTreeSet::new();
        listing::walk(&*plan.store, "", &mut |folder, segment| {
            if claims.contains_key(&segment.origin) && is_of_the_days(&segment) {
                places.insert((segment.origin, folder.to_owned()));
            }
        })?;
        places.extend(claims.iter().map(|(origin, (stream, _))| (*origin, rejects_folder(stream))));

        let mut ledger =
            Ledger::new(plan.store.clone(), &run.agent.host, &run.plan.name, run.agent.limits.lock_patience);
        let mut emptied = BTreeSet::new();
        let retraction = Retraction::begin(run, &days_of(run))?;
        for (origin, folder) in places {
            let Some((stream, of_logs)) = claims.get_mut(&origin) else { continue };
            let (listed, mut doomed) = (ledger.segments(stream, &folder, None)?.to_vec(), Vec::new());
            for segment in listed.iter().filter(|segment| is_of_the_days(segment)) {
                // Rejects have no day, so those of an earlier FILE of this name may be another day's.
                let is_dated = segment.day.is_some() || stream.date.is_some();
                if (is_its_own(stream) && is_dated) || is_claimed(of_logs, segment)? {
                    doomed.push(segment);
                    emptied.insert(folder.clone());
                }
            }
            retraction.iter().try_for_each(|retraction| retraction.strike(&folder, &doomed))?;
            doomed.iter().try_for_each(|segment| ledger.delete(&folder, segment))?;
            ledger.release();
        }
        // The metastore may still list a folder, and some engines fail on one that is missing.
        if plan.metastore.is_none() {
            emptied.iter().try_for_each(|folder| ledger.remove_if_empty(folder))?;
        }
        Ok(())
    }

    /// One for the present index template, and one for each earlier one.
    fn search_clients(&self) -> Result<Vec<Arc<dyn Search>>> {
        let plan = &self.shipper.run.plan;
        let Some(search) = &plan.search else { return Ok(Vec::new()) };
        let earlier = self.others.iter().filter(|other| other.output == Output::Elasticsearch);
        let mut templates: BTreeSet<_> = earlier.map(|other| &other.template).collect();
        templates.remove(&search.settings.index);
        let mut clients = vec![search.client.clone()];
        for template in templates {
            let settings = ElasticsearchSettings { index: template.clone(), ..search.settings.clone() };
            let Some(earlier) = SearchPlan::compile(&settings, &plan.transform, &mut Problems::default())
            else {
                refuse!(
                    "the earlier `index`, {template:?}, names a field that is gone; define it in `fields` for this run"
                );
            };
            clients.push(earlier.client);
        }
        Ok(clients)
    }

    fn delete_documents(&self, client: &dyn Search) -> Result<()> {
        let (plan, mut done) = (&self.shipper.run.plan, BTreeSet::new());
        for log in &self.logs {
            let origin = log.stream.origin;
            if is_its_own(&log.stream) {
                if done.insert(origin) {
                    client.delete(origin, None, self.period())?;
                }
                continue;
            }
            // The id of every line, since any may have begun a row under the earlier settings.
            let (content, lines) = (log.holder().content()?, Cutting::lines(plan.cutting.framing.newline));
            let lines = Cutting { max_line_bytes: plan.cutting.max_line_bytes, ..lines };
            let mut reader = Reader::open(&content, Position::default(), &lines, Ending::Finished)?;
            let mut ids = Vec::new();
            while let Some(block) = reader.next_block()? {
                ids.extend(
                    block
                        .records()
                        .map(|(line, _)| RowId::new(origin, line.offset, line.chain).as_str().to_owned()),
                );
                if ids.len() >= IDS_AT_ONCE {
                    client.delete(origin, Some(&std::mem::take(&mut ids)), self.period())?;
                }
            }
            client.delete(origin, Some(&ids), self.period())?;
        }
        Ok(())
    }

    /// `None` for all time, and where rows have no time of their own.
    fn period(&self) -> Option<Range<Timestamp>> {
        let transform = &self.shipper.run.plan.transform;
        let start_of = |day: Date| transform.zone().to_timestamp(day.into()).ok();
        let span = start_of(*self.days.start())?..start_of(self.days.end().tomorrow().ok()?)?;
        transform.has_own_time().then_some(span)
    }
}

fn is_claimed(of_logs: &mut [Claims], segment: &Segment) -> Result<bool> {
    for claims in of_logs {
        if claims.is_ours(segment.end)? {
            return Ok(true);
        }
    }
    Ok(false)
}
