//! Whether days are complete, from the warehouse's records alone.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::board::{Board, Kind};
use super::calendar::span_of_days;
use super::roster::{self, Member};
use super::spans::{Span, Spans};
use crate::config::problem::Problems;
use crate::config::{Config, PipelineConfig};
use crate::pipeline::host;
use crate::transform::zone;
use crate::warehouse::manifest::{self, Manifest};
use crate::warehouse::store::{self, Store};

/// A pipeline's records. It needs none of the files that the other settings name, so any machine can ask.
pub struct Records {
    pub pipeline: String,
    pub zone: TimeZone,
    store: Arc<dyn Store>,
    roster: Vec<Member>,
}

#[derive(Serialize)]
pub struct Verdict {
    pub complete: bool,
    /// It is complete, and no segment is waiting to be listed.
    pub compactable: bool,
    /// The hosts that have not delivered all of it.
    pub missing: Vec<String>,
    /// The hosts where `--overwrite` has begun and not ended.
    pub replacing: Vec<String>,
    /// The hosts with segments that a compaction would not count as delivered.
    pub waiting: Vec<String>,
    pub hosts: Vec<Standing>,
}

#[derive(Serialize)]
pub struct Standing {
    pub host: String,
    pub pipeline: String,
    /// The first moment of the days that the host has not vouched for.
    pub missing_from: Option<Timestamp>,
    /// The end of the latest time that it has.
    pub through: Option<Timestamp>,
}

/// What one host added to one partition after it was complete.
#[derive(Serialize)]
pub struct Late {
    pub host: String,
    pub partition: String,
    pub segments: usize,
    /// Less those of a process that was killed before it recorded them.
    pub rows: u64,
}

impl Records {
    /// `None` for a pipeline without `[pipeline.complete]`, and after adding to `problems`.
    pub fn open(config: &Config, pipeline: &PipelineConfig, problems: &mut Problems) -> Option<Self> {
        let (complete, warehouse) =
            (pipeline.settings.complete.as_ref()?, pipeline.settings.warehouse.as_ref()?);
        problems.check("complete.hosts", host::check_list(&complete.hosts));
        let zone = problems.check("timezone", pipeline.transform.timezone.as_deref().map(zone).transpose());
        let store =
            problems.check("warehouse.url", store::open(&warehouse.url, &warehouse.hdfs, &warehouse.s3));
        Some(Self {
            pipeline: pipeline.settings.name.clone(),
            zone: zone?.unwrap_or(TimeZone::UTC),
            store: store?,
            roster: roster::of(config, pipeline),
        })
    }

    /// Takes one listing, however many hosts there are.
    pub fn verdict(&self, days: &RangeInclusive<Date>) -> Result<Verdict> {
        let (board, span) = (Board::read(&*self.store)?, span_of_days(&self.zone, days));
        let hosts: Vec<_> = self.roster.iter().map(|member| standing(&board, member, &span)).collect();
        let missing = hosts.iter().filter(|host| host.missing_from.is_some()).map(|host| &host.host);
        let wanted = Spans::from(span.clone());
        let with =
            |kind| names(board.all(kind).filter(|note| wanted.meets(&note.span)).map(|note| &note.label));
        let (complete, waiting) = (board.complete(&self.roster).covers(&span), with(Kind::Waiting));
        Ok(Verdict {
            complete,
            compactable: complete && waiting.is_empty(),
            missing: names(missing),
            replacing: with(Kind::Replacing),
            waiting,
            hosts,
        })
    }

    /// Reads every host's manifests of the days.
    pub fn late(&self, days: &RangeInclusive<Date>) -> Result<Vec<Late>> {
        let (store, mut late) = (&*self.store, Vec::new());
        for day in manifest::days(store)?.into_iter().filter(|day| days.contains(day)) {
            for host in manifest::hosts(store, day)? {
                let pages = Manifest::read(store, &host, day)?.folders.into_iter();
                late.extend(pages.filter(|(_, page)| !page.late.is_empty()).map(|(partition, page)| Late {
                    host: host.clone(),
                    partition,
                    segments: page.late.len(),
                    rows: page.late.values().flatten().fold(0, |sum, rows| sum.saturating_add(*rows)),
                }));
            }
        }
        late.sort_by(|a, b| (&a.partition, &a.host).cmp(&(&b.partition, &b.host)));
        Ok(late)
    }
}

fn standing(board: &Board, member: &Member, span: &Span) -> Standing {
    let vouched = board.vouched_by(member.key);
    let missing_from = Spans::from(span.clone()).less(&vouched).iter().next().map(|gap| gap.start);
    Standing {
        host: member.host.clone(),
        pipeline: member.pipeline.clone(),
        missing_from,
        through: vouched.end(),
    }
}

fn names<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    names.cloned().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
