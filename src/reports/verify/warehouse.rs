//! Finds the segment of each row, counts the rows in that segment's file, and looks through the table
//! for the same rows elsewhere.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use jiff::civil::Date;
use serde::Serialize;

use super::files::{self, Inventory, Yield};
use super::problem::{Kind, Problem, Remedy};
use super::{ALL_DAYS, Gauge, Job, Subject};
use crate::pipeline::audit::Contents;
use crate::pipeline::audit::warehouse::{Findings, Held, PlaceFindings, WarehouseAudit};
use crate::pipeline::landing::claims::Claims;
use crate::pipeline::plan::WarehousePlan;
use crate::position::Position;
use crate::record::Newline;
use crate::source::log::Log;
use crate::source::progress::{Keep, Output};
use crate::warehouse::listing::path_in;
use crate::warehouse::segment::Segment;

#[derive(Default, Serialize)]
pub struct WarehouseCounts {
    pub files: u64,
    /// As counted in those files.
    pub rows: u64,
    pub rejects: u64,
    /// Rows that the user's engine has merged into files of its own, which are not read.
    pub compacted: u64,
    /// Rows and rejects.
    pub waiting: u64,
    pub missing: u64,
}

pub struct WarehouseCheck<'a> {
    job: &'a Job,
    plan: &'a WarehousePlan,
    gauge: &'a Gauge,
    audit: WarehouseAudit,
    /// Taken before the audit lists anything, so that it has no segment that the audit cannot know.
    inventory: Inventory,
    unregistered: BTreeSet<String>,
    problems: &'a mut Vec<Problem>,
    pub counts: WarehouseCounts,
}

/// A log with what the audit found in it.
struct Case<'a> {
    log: &'a Log,
    waiting_from: u64,
    contents: &'a Contents,
}

impl<'a> WarehouseCheck<'a> {
    pub fn new(
        job: &'a Job,
        plan: &'a WarehousePlan,
        gauge: &'a Gauge,
        problems: &'a mut Vec<Problem>,
    ) -> Result<Self> {
        let origins = job.logs.iter().map(|log| log.stream.origin).collect();
        Ok(Self {
            inventory: Inventory::take(plan, &origins, &job.days)?,
            audit: WarehouseAudit::new(&job.aside).context("the pipeline has no warehouse")?,
            unregistered: BTreeSet::new(),
            counts: WarehouseCounts::default(),
            job,
            plan,
            gauge,
            problems,
        })
    }

    pub fn of(&mut self, Subject { log, waiting_from }: &Subject) -> Result<Contents> {
        self.audit.waiting_from = *waiting_from;
        let findings = self.audit.of(log)?;
        let case = Case { log, waiting_from: *waiting_from, contents: &findings.contents };
        let Contents { tally, days, .. } = findings.contents;
        let (length, records) = (log.state().holder.length, u128::from(tally.lines.max(1)));
        let mut unread = length;
        // Rejects have no day, so they count only in a log that has rows of these days.
        for found in findings.places.iter().filter(|_| tally.rows > 0 || days.is_none()) {
            self.check_place(&case, found);
            for held in &found.segments {
                self.check_file(&case, found, held)?;
                let share = unread.min((u128::from(length) * u128::from(held.rows) / records) as u64);
                self.gauge.advance(share);
                unread -= share;
            }
        }
        self.gauge.advance(unread);
        let claims = Claims::new(log, self.job.aside.plan.cutting.framing.newline, Position::default());
        self.check_other_folders(&case, &findings, claims)?;
        Ok(findings.contents)
    }

    fn check_place(&mut self, case: &Case, found: &PlaceFindings) {
        let (folder, day, path) = (&found.place.folder, found.place.day, case.log.path());
        let what = if found.place.is_rejects { "rejects" } else { "rows" };
        self.counts.waiting += found.waiting;
        self.counts.missing += found.missing;
        if found.missing > 0 {
            self.report(
                case,
                Kind::Missing,
                folder,
                day,
                format!("lacks {} of the {what} of {path}", found.missing),
            );
        }
        if found.doubled > 0 {
            let message = format!("holds {} of the {what} of {path} in more than one segment", found.doubled);
            self.report(case, Kind::Doubled, folder, day, message);
        }
        let is_queued = || self.job.shipper.hive.iter().any(|(queued, _)| queued.folders().contains(folder));
        let is_new = found.segments.iter().all(|held| held.segment.range().end > case.waiting_from);
        let is_on_its_way = is_new || (self.job.is_being_shipped && is_queued());
        if found.is_unregistered && !is_on_its_way && self.unregistered.insert(folder.clone()) {
            self.report(case, Kind::Unregistered, folder, day, "is not a partition of the table".to_owned());
        }
    }

    fn check_file(&mut self, case: &Case, found: &PlaceFindings, held: &Held) -> Result<()> {
        let (folder, segment) = (&found.place.folder, &held.segment);
        let path = path_in(folder, &segment.name());
        if held.is_compacted {
            self.counts.compacted += held.rows;
            return Ok(());
        }
        self.counts.files += 1;
        let damage = match files::read(self.plan, folder, segment)? {
            _ if held.is_damaged() => {
                format!("has {} bytes, and was published with {}", held.length, segment.size)
            }
            Err(error) => format!("cannot be decoded: {}", error.root_cause()),
            Ok(given) => {
                *if found.place.is_rejects { &mut self.counts.rejects } else { &mut self.counts.rows } +=
                    given.rows;
                if self.fits(case, held, &given) {
                    return self.check_copies(&path, held.length);
                }
                format!("holds {} rows, where {} gives {}", given.rows, case.log.path(), held.rows)
            }
        };
        self.report(case, Kind::Damaged, &path, segment.day, damage);
        Ok(())
    }

    fn fits(&self, case: &Case, Held { segment, rows, .. }: &Held, given: &Yield) -> bool {
        let (plan, range) = (&self.job.aside.plan, segment.range());
        // Lines that come after a record's timeout go out by themselves, and raw rows are counted by their LFs.
        let framing = &plan.cutting.framing;
        let may_have_more = framing.joining.is_some() || (plan.is_raw() && framing.newline != Newline::Byte);
        given.rows == *rows
            || (plan.is_raw() && given.bytes == Some(range.end - range.start))
            || (given.rows > *rows && (may_have_more || !self.is_wholly_read(case, segment)))
    }

    /// False where the segment may rightly hold rows that this audit did not meet.
    fn is_wholly_read(&self, case: &Case, segment: &Segment) -> bool {
        let (holder, end) = (case.log.holder(), segment.range().end);
        let is_early =
            case.contents.keep == Some(Keep::RowsBeforeSince) && segment.day <= self.job.since_day();
        !is_early
            && (end < holder.length
                || (end == holder.length && (!segment.end.mid_line || holder.is_finished)))
    }

    fn check_copies(&mut self, path: &str, length: u64) -> Result<()> {
        let Some(suspects) = self.inventory.foreign.get_mut(&length) else { return Ok(()) };
        let original = files::digest(self.plan, path)?;
        for suspect in std::mem::take(suspects) {
            if files::digest(self.plan, &suspect)? == original {
                let (place, message) = (self.plan.store.url(&suspect), format!("is a copy of {path}"));
                self.problems.push(Problem {
                    kind: Kind::Doubled,
                    place,
                    message,
                    remedy: Some(Remedy::Delete),
                });
            } else {
                suspects.push(suspect);
            }
        }
        Ok(())
    }

    /// Segments of this log where none of its rows belong now, as an earlier `partition` leaves them.
    fn check_other_folders(&mut self, case: &Case, findings: &Findings, mut claims: Claims) -> Result<()> {
        let places = || findings.places.iter();
        let known: HashSet<_> = places().map(|found| (&found.place.folder, found.place.day)).collect();
        let near = case.contents.days.map_or(ALL_DAYS, |(first, last)| files::widen(&(first..=last)));
        let mut strays = BTreeSet::new();
        for (folder, segment) in self.inventory.segments.get(&case.log.stream.origin).into_iter().flatten() {
            if segment.day.is_none_or(|day| self.job.days.contains(&day) && near.contains(&day))
                && !known.contains(&(folder, segment.day))
                && self.is_wholly_read(case, segment)
                && claims.is_ours(segment.end)?
            {
                let mut held =
                    places().filter(|found| !found.place.is_rejects).flat_map(|found| &found.segments);
                let is_doubled = held
                    .any(|Held { segment: other, .. }| other.day == segment.day && other.overlaps(segment));
                strays.insert((folder.clone(), segment.day, is_doubled));
            }
        }
        for (folder, day, is_doubled) in strays {
            let (kind, where_else) = match is_doubled {
                true => (Kind::Doubled, "are also in their present partitions"),
                false => (Kind::Misplaced, "the present settings do not put there"),
            };
            self.report(
                case,
                kind,
                &folder,
                day,
                format!("holds rows of {} that {where_else}", case.log.path()),
            );
        }
        Ok(())
    }

    fn report(&mut self, case: &Case, kind: Kind, path: &str, day: Option<Date>, message: String) {
        // A backfill of any of its days ships a log's rejects, and so does any at all if it has none.
        let day = day.or(case.contents.days.map(|(first, _)| first.max(*self.job.days.start())));
        let overwrite = !matches!(kind, Kind::Missing | Kind::Unregistered)
            || self.job.was_placed_otherwise(Output::Warehouse, case.log, day);
        let remedy = Some(Remedy::Backfill { day, log: case.log.path(), overwrite });
        self.problems.push(Problem { kind, place: self.plan.store.url(path), message, remedy });
    }
}
