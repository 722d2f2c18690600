//! Takes back what was said of days whose rows `--overwrite` is about to delete.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use jiff::civil::Date;

use super::board::Kind;
use super::desk::Desk;
use super::markers::MARKER;
use crate::pipeline::run::Run;
use crate::warehouse::listing::path_in;
use crate::warehouse::segment::Segment;

pub struct Retraction(Desk);

impl Retraction {
    /// Makes the days incomplete until a backfill of them ends well. `None` without `[pipeline.complete]`.
    pub fn begin(run: &Arc<Run>, days: &RangeInclusive<Date>) -> Result<Option<Self>> {
        let Some((desk, journal)) = Desk::new(run).zip(run.journal.as_ref()) else { return Ok(None) };
        desk.turn()?.post(&desk.note(Kind::Replacing, desk.calendar.days(days)))?;
        journal.is_replacing.raise();
        Ok(Some(Self(desk)))
    }

    /// Call before deleting `segments`, so that none can later pass for compacted.
    pub fn strike(&self, folder: &str, segments: &[&Segment]) -> Result<()> {
        let manifests: BTreeSet<_> =
            segments.iter().filter_map(|segment| Some((&segment.host, segment.day?))).collect();
        for (host, day) in manifests {
            self.0.store.delete(&path_in(folder, MARKER))?;
            self.0.turn()?.amend(host, day, |manifest| {
                let page = manifest.folders.entry(folder.to_owned()).or_default();
                segments.iter().for_each(|segment| page.forget(&segment.name()));
                Ok(())
            })?;
        }
        Ok(())
    }
}
