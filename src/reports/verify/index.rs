//! Looks for the document of each row.

use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::problem::{Kind, Problem, Remedy};
use super::{Job, Subject};
use crate::pipeline::audit::{self, Contents};
use crate::pipeline::plan::SearchPlan;
use crate::reject::id_of;
use crate::source::patterns::is_absent;
use crate::source::progress::Output;
use crate::state::rejects::LocalRejects;

/// They add up to the rows.
#[derive(Default, Serialize)]
pub struct IndexCounts {
    pub documents: u64,
    /// They are in the local rejects.
    pub refused: u64,
    /// Older than `retention`.
    pub expired: u64,
    pub waiting: u64,
    pub missing: u64,
}

pub struct IndexCheck<'a> {
    job: &'a Job,
    plan: &'a SearchPlan,
    rejected: HashSet<Vec<u8>>,
    problems: &'a mut Vec<Problem>,
    pub counts: IndexCounts,
}

impl<'a> IndexCheck<'a> {
    pub fn new(job: &'a Job, plan: &'a SearchPlan, problems: &'a mut Vec<Problem>) -> Result<Self> {
        let rejects = LocalRejects::new(&job.aside.agent.state, &job.aside.plan.name);
        let lines = match std::fs::read(rejects.path()) {
            Err(error) if is_absent(&error) => Vec::new(),
            lines => lines.with_context(|| format!("cannot read {}", rejects.path().display()))?,
        };
        let rejected = lines.split(|byte| *byte == b'\n').filter_map(id_of).map(<[u8]>::to_vec).collect();
        Ok(Self { job, plan, rejected, problems, counts: IndexCounts::default() })
    }

    pub fn of(&mut self, Subject { log, waiting_from }: &Subject) -> Result<Contents> {
        let refused = Cell::new(0);
        let is_excused = |offset, id: &str| {
            let is_refused = self.rejected.contains(id.as_bytes());
            refused.set(refused.get() + u64::from(is_refused));
            is_refused || offset >= *waiting_from
        };
        let findings = audit::index::audit(&self.job.aside, self.plan, log, &is_excused)?;
        self.counts.documents += findings.present;
        self.counts.refused += refused.get();
        self.counts.waiting += findings.excused - refused.get();
        for ((index, day), count) in findings.missing {
            if day
                .and_then(|day| self.age_of(day))
                .zip(self.plan.settings.retention)
                .is_some_and(|(age, most)| age > most.0)
            {
                self.counts.expired += count;
                continue;
            }
            self.counts.missing += count;
            let overwrite = self.job.was_placed_otherwise(Output::Elasticsearch, log, day);
            self.problems.push(Problem {
                kind: Kind::Missing,
                place: index.to_string(),
                message: format!("lacks {count} of the documents of {}", log.path()),
                remedy: Some(Remedy::Backfill { day, log: log.path(), overwrite }),
            });
        }
        Ok(findings.contents)
    }

    /// Counted from the day's start, when its index may have been made.
    fn age_of(&self, day: Date) -> Option<Duration> {
        let start = self.job.aside.plan.transform.zone().to_timestamp(day.into()).ok()?;
        Timestamp::now().duration_since(start).try_into().ok()
    }
}
