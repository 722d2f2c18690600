//! What a run takes from the state before it starts.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use anyhow::Result;
use jiff::civil::Date;

use super::plan::Plan;
use super::run::Run;
use crate::position::hash;
use crate::source::progress::{Keep, Progress};
use crate::state::snapshot::{Author, Snapshot};

/// Changes with anything that could move a row to another day, or make one of a reject.
pub fn fingerprint(plan: &Plan) -> u64 {
    hash(format!("{:?} {}", plan.config.transform, plan.is_raw()).as_bytes())
}

pub fn load(run: &Run, author: Author) -> Result<Snapshot> {
    Ok(adapt(Snapshot::load(&run.agent.state, &run.plan.name, author)?, &run.plan))
}

/// Fits a snapshot, from a file or from before a reload, to the settings now in force.
pub fn adapt(mut snapshot: Snapshot, plan: &Plan) -> Snapshot {
    let has_changed = snapshot.transform != fingerprint(plan);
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
        *progress = if progress.is_outside(days) {
            Progress { keep: Some(Keep::OtherDays), ..progress.clone() }
        } else {
            Progress::default()
        };
    }
    Ok(Snapshot { logs, ..Snapshot::default() })
}
