//! What a run takes from the state before it starts.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;

use anyhow::Result;
use jiff::civil::Date;

use super::plan::Plan;
use super::run::Run;
use crate::position::{hash, hash_parts};
use crate::source::progress::{Keep, Output, Progress};
use crate::state::snapshot::{Author, Snapshot};

/// Changes with anything that could move a row to another day, or make one of a reject.
pub fn fingerprint(plan: &Plan) -> u64 {
    hash(format!("{:?} {}", plan.config.transform, plan.is_raw()).as_bytes())
}

/// An output that keeps any one of its addresses is the same output.
pub fn targets(plan: &Plan) -> BTreeMap<Output, Vec<u64>> {
    let table = plan.config.settings.hive.as_ref().map_or("", |hive| &hive.table).to_lowercase();
    let warehouse =
        plan.warehouse.iter().map(|warehouse| vec![hash_parts([&warehouse.store.url(""), &table])]);
    let search = plan
        .search
        .iter()
        .map(|search| search.settings.urls.iter().map(|url| hash(url.as_bytes())).collect());
    plan.outputs().into_iter().zip(warehouse.chain(search)).collect()
}

/// The cursors say nothing of a new place. If it is the old one by another name, it recognises its
/// rows, unless they went out under other templates.
fn start_over(snapshot: &mut Snapshot, output: Output, run: &Run) {
    snapshot.outputs.remove(output.name());
    let mut went_elsewhere = HashMap::new();
    for (stream, state) in &mut snapshot.logs {
        if !*went_elsewhere
            .entry(stream.host.clone())
            .or_insert_with(|| run.went_elsewhere(output, stream, None))
        {
            state.progress.remove(&output);
        }
    }
}

pub fn load(run: &Run, author: Author) -> Result<Snapshot> {
    Ok(adapt(Snapshot::load(&run.agent.state, &run.plan.name, author)?, run))
}

/// Fits a snapshot, from a file or from before a reload, to the settings now in force.
pub fn adapt(mut snapshot: Snapshot, run: &Run) -> Snapshot {
    for (output, present) in targets(&run.plan) {
        if snapshot
            .targets
            .get(&output)
            .is_some_and(|earlier| !earlier.iter().any(|one| present.contains(one)))
        {
            start_over(&mut snapshot, output, run);
        }
    }
    let has_changed = snapshot.transform != fingerprint(&run.plan);
    for progress in snapshot.logs.iter_mut().flat_map(|(_, state)| state.progress.values_mut()) {
        (progress.drained, progress.is_holding) = (None, false);
        if has_changed && progress.delivered.offset() > 0 {
            progress.days = Some((Date::MIN, Date::MAX));
        }
    }
    snapshot
}

/// A backfill trusts the outputs over the cursors. It keeps one only to pass over what is known to
/// hold no row of `days`.
pub fn load_for_backfill(run: &Run, days: &RangeInclusive<Date>) -> Result<Snapshot> {
    let mut logs = load(run, Author::Service)?.logs;
    let known: HashSet<_> = logs.iter().map(|(_, state)| state.holder.key).collect();
    let noted = load(run, Author::Backfill)?.logs;
    logs.extend(noted.into_iter().filter(|(_, state)| !known.contains(&state.holder.key)));
    for progress in logs.iter_mut().flat_map(|(_, state)| state.progress.values_mut()) {
        if progress.is_outside(days) {
            progress.keep = Some(Keep::OtherDays);
        } else {
            **progress = Progress::default();
        }
    }
    Ok(Snapshot { logs, ..Snapshot::default() })
}
