//! Which of a log's documents the cluster lacks. Asking takes the `read` privilege.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use jiff::civil::Date;

use super::{Contents, read_through};
use crate::elasticsearch::{Batch, Documents};
use crate::pipeline::plan::SearchPlan;
use crate::pipeline::run::Run;
use crate::pipeline::sieve::Taker;
use crate::reject::Reject;
use crate::row::{Moment, Row};
use crate::source::block::End;
use crate::source::log::Log;
use crate::source::progress::Output;

const PAGE: usize = 5000;

#[derive(Default)]
pub struct Findings {
    pub contents: Contents,
    pub present: u64,
    /// By index and day.
    pub missing: BTreeMap<(Arc<str>, Option<Date>), u64>,
    /// Rows with no document, for which `is_excused` was true.
    pub excused: u64,
}

/// `is_excused` is asked, with its offset and row id, about each row that has no document.
pub fn audit(
    run: &Arc<Run>,
    plan: &SearchPlan,
    log: &Arc<Log>,
    is_excused: &dyn Fn(u64, &str) -> bool,
) -> Result<Findings> {
    let mut asker = Asker {
        plan,
        documents: plan.documents.clone(),
        batch: Batch::default(),
        wanted: Vec::new(),
        rows: Vec::new(),
        is_excused,
        findings: Findings::default(),
    };
    let contents =
        read_through(run, log, Output::Elasticsearch, |field| plan.documents.uses(field), &mut asker)?;
    asker.ask()?;
    Ok(Findings { contents, ..asker.findings })
}

struct Asker<'a> {
    plan: &'a SearchPlan,
    documents: Documents,
    batch: Batch,
    wanted: Vec<(Arc<str>, String)>,
    /// One for each of `wanted`.
    rows: Vec<Source>,
    is_excused: &'a dyn Fn(u64, &str) -> bool,
    findings: Findings,
}

struct Source {
    offset: u64,
    id: crate::position::RowId,
    day: Option<Date>,
}

impl Asker<'_> {
    fn ask(&mut self) -> Result<()> {
        let (wanted, rows) = (std::mem::take(&mut self.wanted), std::mem::take(&mut self.rows));
        let missing = self.plan.client.missing(&wanted)?;
        self.findings.present += (wanted.len() - missing.len()) as u64;
        missing.into_iter().for_each(|at| self.lacks(&wanted[at].0, &rows[at]));
        Ok(())
    }

    fn lacks(&mut self, index: &Arc<str>, row: &Source) {
        if (self.is_excused)(row.offset, row.id.as_str()) {
            self.findings.excused += 1;
        } else {
            *self.findings.missing.entry((index.clone(), row.day)).or_default() += 1;
        }
    }
}

impl Taker for Asker<'_> {
    fn row(&mut self, row: &Row, _: End) -> Result<Option<u64>> {
        let index = self.documents.index_of(row).clone();
        let source = Source { offset: row.record.offset, id: row.id(), day: row.time.map(Moment::day) };
        self.batch.clear();
        if self.documents.append(row, &mut self.batch).is_ok() {
            self.wanted.push((index, self.batch.id(0).to_owned()));
            self.rows.push(source);
        } else {
            self.lacks(&index, &source);
        }
        if self.wanted.len() == PAGE {
            self.ask()?;
        }
        Ok(None)
    }

    fn reject(&mut self, _: &Reject, _: End) -> Result<Option<u64>> {
        Ok(None)
    }
}
