//! One pipeline's word on whether its outputs hold all of a file.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;

use super::Stay;
use crate::pipeline::audit::warehouse::{PlaceFindings, WarehouseAudit};
use crate::pipeline::audit::{self, Contents, detach};
use crate::pipeline::plan::{Plan, SearchPlan};
use crate::pipeline::run::{Form, Run};
use crate::pipeline::shipper::Shipper;
use crate::source::file::FileKey;
use crate::source::log::{Holder, Log, LogId, LogState};
use crate::source::progress::{Keep, Output, Progress};
use crate::state::overwrites;

pub struct Witness {
    shipper: Arc<Shipper>,
    logs: HashMap<FileKey, Arc<Log>>,
    /// For reading the logs again.
    aside: Arc<Run>,
    warehouse: Option<WarehouseAudit>,
    /// How far each log was delivered before that audit listed anything.
    delivered: HashMap<LogId, u64>,
}

impl Witness {
    pub fn new(shipper: &Arc<Shipper>) -> Self {
        let logs = shipper.logs();
        let present = logs.iter().filter(|log| !log.state().holder.is_gone());
        let has_files = shipper.listed.is_some();
        // `since` says nothing of a FILE on the command line.
        let aside =
            shipper.run.aside(if has_files { Form::Backfill(Date::MIN..=Date::MAX) } else { Form::Report });
        Self {
            shipper: shipper.clone(),
            logs: present.map(|log| (log.state().holder.key, log.clone())).collect(),
            warehouse: WarehouseAudit::new(&aside),
            delivered: logs.iter().map(|log| (log.id, log.state().delivered())).collect(),
            aside,
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.shipper.run.plan
    }

    /// Whether the pipeline reads the file, by this name or through a link.
    pub fn reads(&self, file: &Holder) -> bool {
        self.logs.contains_key(&file.key) || self.plan().patterns.matches(&file.path)
    }

    /// Finds the reasons to keep the file that need no server.
    pub fn consult_state(&self, file: &Holder, now: SystemTime) -> Result<(), Stay> {
        let log = self.log_of(file)?;
        let state = log.state().clone();
        if let Some(damage) = &state.holder.damage {
            return Err(Stay::Lacking(damage.clone()));
        }
        if !self.shipper.catalog.lock().is_finished(log, now) {
            return Err(Stay::NotDue("it may still be written to".to_owned()));
        }
        for (output, progress) in &state.progress {
            self.check_keep(progress.keep)?;
            if self.shipper.run.moves_cursors() && !has_taken_all(&state, *output) {
                return Err(Stay::Waiting(self.says(format!("{} has not taken all of it", output.name()))));
            }
        }
        Ok(())
    }

    pub fn consult_outputs(&mut self, file: &Holder, now: SystemTime) -> Result<(), Stay> {
        let log = self.log_of(file)?.clone();
        let detached = detach(&log, true);
        let state = log.state().clone();
        // A listing from before this log's last segment would call its rows or rejects missing.
        if self.delivered.insert(log.id, state.delivered()) != Some(state.delivered()) {
            self.warehouse = WarehouseAudit::new(&self.aside);
        }
        if let Some(warehouse) = &mut self.warehouse {
            let findings = warehouse.of(&detached).map_err(|error| self.unanswered(&error))?;
            self.check_keep(findings.contents.keep)?;
            findings.places.iter().try_for_each(|found| self.check_place(&log, found, &findings.contents))?;
        }
        let (Some(search), Some(progress)) =
            (&self.plan().search, state.progress.get(&Output::Elasticsearch))
        else {
            return Ok(());
        };
        let overwritten = overwrites::marked(&self.aside.agent.state, &self.plan().name);
        // Marks that cannot be read may be of any day.
        let is_in_doubt = !overwritten.is_ok_and(|marks| marks.iter().all(|days| progress.is_outside(days)));
        if has_taken_all(&state, Output::Elasticsearch) && !is_in_doubt {
            self.check_indices(search, progress, file, now)
        } else {
            self.check_documents(search, &detached)
        }
    }

    pub fn note_pruned(&self, file: &Holder) {
        self.logs.get(&file.key).into_iter().for_each(|log| self.shipper.catalog.lock().mark_pruned(log));
        self.shipper.run.wants_look.raise();
    }

    fn log_of(&self, file: &Holder) -> Result<&Arc<Log>, Stay> {
        let log = self.logs.get(&file.key).filter(|log| log.state().holder.stamp == file.stamp);
        log.ok_or_else(|| Stay::Waiting(self.says("it has not been read as it is now")))
    }

    fn check_keep(&self, keep: Option<Keep>) -> Result<(), Stay> {
        Err(match keep {
            None | Some(Keep::OtherDays) => return Ok(()),
            Some(Keep::RowsBeforeSince) => Stay::NotDue(self.says("it has rows from before `since`")),
            Some(Keep::RejectsNotWhole) => {
                Stay::Lacking(self.says("`redact` withheld the text of its rejects"))
            }
            Some(Keep::RejectsNotStored) => Stay::Lacking(self.says("its rejects could not be stored")),
        })
    }

    fn check_place(&self, log: &Log, found: &PlaceFindings, contents: &Contents) -> Result<(), Stay> {
        let url =
            |path: &str| self.plan().warehouse.as_ref().map(|plan| plan.store.url(path)).unwrap_or_default();
        let folder = url(&found.place.folder);
        let day = found.place.day.or(contents.days.map(|(first, _)| first));
        let day = day.map_or("DATE FILE".to_owned(), |day| day.to_string());
        if found.missing > 0 {
            let what = if found.place.is_rejects { "rejects" } else { "rows" };
            let has_moved = self.aside.went_elsewhere(Output::Warehouse, &log.stream, found.place.day);
            let remedy = if has_moved { "--overwrite moves them there" } else { "ships them" };
            let lack = format!("{folder} lacks {} of its {what}; --backfill {day} {remedy}", found.missing);
            Err(Stay::Lacking(self.says(lack)))
        } else if let Some(held) = found.segments.iter().find(|held| held.is_damaged()) {
            let name = held.segment.name();
            let lack =
                format!("{folder}/{name} has changed in length; --backfill {day} --overwrite replaces it");
            Err(Stay::Lacking(self.says(lack)))
        } else if found.is_unregistered {
            Err(Stay::Waiting(
                self.says(format!("{folder} is not registered; --backfill {day} registers it")),
            ))
        } else {
            Ok(())
        }
    }

    /// Where the index is the only copy, it must not have been deleted before its time.
    fn check_indices(
        &self,
        search: &SearchPlan,
        progress: &Progress,
        file: &Holder,
        now: SystemTime,
    ) -> Result<(), Stay> {
        let day_end = progress.days.and_then(|(_, last)| last.tomorrow().ok());
        let day_end = day_end.and_then(|day| self.plan().transform.zone().to_timestamp(day.into()).ok());
        let age_of =
            |time: Timestamp| Duration::try_from(Timestamp::try_from(now).ok()?.duration_since(time)).ok();
        let age = day_end.and_then(age_of).unwrap_or_default().max(file.stamp.quiet_for(now));
        if progress.indices.is_empty() || search.settings.retention.is_some_and(|retention| age > retention.0)
        {
            return Ok(());
        }
        let indices: Vec<_> = progress.indices.iter().cloned().collect();
        let existing = search.client.existing_indices(&indices).map_err(|error| self.unanswered(&error))?;
        match indices.iter().find(|index| !existing.contains(*index)) {
            Some(index) => Err(Stay::Lacking(self.says(format!(
                "the index {index} is gone; --backfill restores it, or set `elasticsearch.retention`"
            )))),
            None => Ok(()),
        }
    }

    /// With no cursor to go by, each document is looked for.
    fn check_documents(&self, search: &SearchPlan, log: &Arc<Log>) -> Result<(), Stay> {
        let findings = audit::index::audit(&self.aside, search, log, &|_, _| false);
        let findings = findings.map_err(|error| self.unanswered(&error))?;
        self.check_keep(findings.contents.keep)?;
        if let Some((index, _)) = findings.missing.keys().next() {
            let count: u64 =
                findings.missing.iter().filter(|(key, _)| key.0 == *index).map(|(_, count)| count).sum();
            return Err(Stay::Waiting(self.says(format!("the index {index} lacks {count} of its rows"))));
        }
        if findings.contents.tally.rejected > 0 && self.plan().keeps_rejects_locally() {
            return Err(Stay::Waiting(self.says("its rejects are not known to be stored")));
        }
        Ok(())
    }

    fn unanswered(&self, error: &anyhow::Error) -> Stay {
        Stay::Waiting(self.says(format!("{error:#}")))
    }

    fn says(&self, reason: impl std::fmt::Display) -> String {
        format!("in pipeline `{}`, {reason}", self.plan().name)
    }
}

fn has_taken_all(state: &LogState, output: Output) -> bool {
    state.progress.get(&output).is_some_and(|progress| {
        // A cursor stops short of a hole at the end.
        let is_at_end = progress.delivered.offset() >= state.holder.length || state.holder.is_finished;
        is_at_end && state.is_drained_by(output) && progress.keep != Some(Keep::OtherDays)
    })
}
