//! The other settings under which a backfill's rows have gone out before.

use std::collections::BTreeSet;

use anyhow::Result;

use super::days_of;
use crate::forms::days::spell;
use crate::pipeline::shipper::Shipper;
use crate::refuse;
use crate::source::progress::Output;
use crate::state::placements::Placement;

/// Each with whether the outputs would fail to recognise those rows now.
pub fn other_placements(shipper: &Shipper) -> Vec<(Placement, bool)> {
    let (run, days) = (&shipper.run, days_of(&shipper.run));
    let logs = shipper.logs();
    let present: BTreeSet<_> = logs
        .iter()
        .flat_map(|log| run.plan.outputs().into_iter().map(|output| run.placement(output, &log.stream, None)))
        .collect();
    let mut others = Vec::new();
    for present in &present {
        for other in run.placements.others_than(present) {
            // Under other time settings, a row of these days may have gone out as of the day beside them.
            let slack = jiff::Span::new().days(i32::from(other.settings != present.settings));
            let reach = days.start().saturating_sub(slack)..=days.end().saturating_add(slack);
            if other.day.is_none_or(|day| reach.contains(&day)) {
                let is_elsewhere = other.is_elsewhere_than(present);
                others.push((other, is_elsewhere));
            }
        }
    }
    others
}

/// Refuses a plain backfill that would double rows, and warns of one that will not correct them.
pub fn check(shipper: &Shipper) -> Result<()> {
    let (others, name, days) =
        (other_placements(shipper), &shipper.run.plan.name, spell(&days_of(&shipper.run)));
    if let Some((other, _)) = others.iter().find(|(_, is_elsewhere)| *is_elsewhere) {
        let (place, key) =
            if other.output == Output::Warehouse { ("warehouse", "partition") } else { ("index", "index") };
        refuse!(
            "rows of {days} went to the {place} of pipeline `{name}` under other settings ({key} = {:?}; {}{}), \
             so they would not be recognised and would be doubled; add --overwrite to replace them",
            other.template,
            other.settings,
            other.fields
        );
    }
    if shipper.run.placements.is_unreadable {
        tracing::warn!(
            pipeline = name,
            "cannot read `state_dir`, so a change of templates would go unnoticed"
        );
    }
    if !others.is_empty() {
        tracing::warn!(
            pipeline = name,
            days,
            "lines of these days were parsed or filtered otherwise when they went out, and stay as they went; \
             --overwrite applies the present settings to them"
        );
    }
    Ok(())
}
