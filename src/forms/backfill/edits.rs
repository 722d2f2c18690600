//! An edited copy of a followed log is another log, so `--overwrite` would leave the rows of the
//! original beside its own. Nothing tells those rows from a pruned generation's, so it refuses.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use jiff::civil::Date;

use crate::pipeline::audit::{detach, read_through};
use crate::pipeline::landing::claims::Claims;
use crate::pipeline::run::Form;
use crate::pipeline::shipper::Shipper;
use crate::pipeline::sieve::Taker;
use crate::pipeline::streams::is_its_own;
use crate::position::Position;
use crate::refuse;
use crate::reject::Reject;
use crate::row::Row;
use crate::source::block::End;
use crate::source::log::Log;
use crate::source::progress::Output;
use crate::warehouse::listing::{self, path_in};
use crate::warehouse::segment::Segment;

pub fn refuse_if_edited(shipper: &Shipper, logs: &[Arc<Log>], days: &RangeInclusive<Date>) -> Result<()> {
    let run = &shipper.run;
    let files: Vec<_> =
        logs.iter().filter(|log| shipper.listed.is_some() && !is_its_own(&log.stream)).collect();
    let Some(warehouse) = run.plan.warehouse.as_ref().filter(|_| !files.is_empty()) else { return Ok(()) };
    let mut segments = Vec::new();
    listing::walk(&*warehouse.store, "", &mut |folder, segment| {
        let is_of_the_days = segment.day.is_none_or(|day| days.contains(&day));
        if is_of_the_days && files.iter().any(|log| log.stream.origin == segment.origin) {
            segments.push((folder.to_owned(), segment));
        }
    })?;
    let take_own = |log: &Arc<Log>, segments: &mut Vec<(String, Segment)>| -> Result<u64> {
        let mut claims = Claims::new(log, run.plan.cutting.framing.newline, Position::default());
        let mut claimed_to = 0;
        for (folder, segment) in std::mem::take(segments) {
            if segment.origin == log.stream.origin && claims.is_ours(segment.end)? {
                claimed_to = claimed_to.max(segment.range().end);
            } else {
                segments.push((folder, segment));
            }
        }
        Ok(claimed_to)
    };
    let claimed_to: Vec<_> = files.iter().map(|log| take_own(log, &mut segments)).collect::<Result<_>>()?;
    if segments.is_empty() {
        return Ok(());
    }
    let follower = Shipper::resume_and_look(&run.aside(Form::Report), SystemTime::now())?;
    follower.logs().iter().try_for_each(|log| take_own(log, &mut segments).map(drop))?;

    let aside = run.aside(run.form.clone());
    for (log, claimed_to) in files.into_iter().zip(claimed_to) {
        let mut last = LastRow(0);
        read_through(&aside, &detach(log, false), Output::Warehouse, |_| false, &mut last)?;
        let could_be_earlier_form = |(_, segment): &&(String, Segment)| {
            segment.origin == log.stream.origin
                && segment.range().end.min(last.0) > segment.start.max(claimed_to)
        };
        if let Some((folder, segment)) = segments.iter().find(could_be_earlier_form) {
            refuse!(
                "nothing was deleted: {} has rows that were not shipped as they now stand, and {} is of its \
                 stream but of no log that is still here. If the file was edited, delete the segments and \
                 documents of its earlier form yourself. Then, or if it is another log, ship it without --overwrite",
                log.path(),
                warehouse.store.url(&path_in(folder, &segment.name()))
            );
        }
    }
    Ok(())
}

/// Where the last row ends.
struct LastRow(u64);

impl Taker for LastRow {
    fn row(&mut self, _: &Row, end: End) -> Result<Option<u64>> {
        self.0 = end.position.offset;
        Ok(None)
    }

    fn reject(&mut self, _: &Reject, _: End) -> Result<Option<u64>> {
        Ok(None)
    }
}
