//! One pipeline at work: its catalog of logs, the inboxes of its outputs, and its state.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use parking_lot::Mutex;

use super::indexing::Indexing;
use super::landing::registrar::{Pace, Registrar, Unregistered};
use super::landing::table::Table;
use super::landing::{Landing, Wiring};
use super::run::{Form, Run};
use super::worker::{Inbox, Post};
use super::{memory, streams};
use crate::metrics::{Health, OutputMetrics};
use crate::source::catalog::{Catalog, Look, Namer, Scope};
use crate::source::file::nanoseconds;
use crate::source::log::Log;
use crate::source::patterns::Obstacle;
use crate::source::progress::{Keep, Output};
use crate::state::snapshot::{Author, OutputStatus, Snapshot};
use crate::warehouse::ledger;

/// The name of the metastore among the outputs.
pub const HIVE: &str = "hive";
/// With more logs than this, the state is too dear to save before every flush.
const FEW_LOGS: usize = 200;

pub struct Shipper {
    pub run: Arc<Run>,
    /// The FILEs that it reads in place of `paths`.
    pub listed: Option<Vec<String>>,
    pub catalog: Mutex<Catalog>,
    pub outlets: Vec<Outlet>,
    pub table: Option<Arc<Table>>,
    pub hive: Option<(Arc<Unregistered>, Arc<Health>)>,
    /// As of the last full look, so that nobody waits for the catalog to learn them.
    seen: Mutex<Seen>,
    has_looked: Mutex<bool>,
    /// Held while saving. True if the last attempt failed.
    cannot_save: Mutex<bool>,
}

pub struct Outlet {
    pub output: Output,
    pub health: Arc<Health>,
    pub metrics: OutputMetrics,
    inbox: Arc<Inbox>,
}

#[derive(Default)]
struct Seen {
    logs: Arc<[Arc<Log>]>,
    obstacles: BTreeSet<Obstacle>,
}

/// Which files a run reads, and as what streams.
pub struct Choice {
    /// The FILEs of a backfill. Without them, the pipeline's `paths`.
    pub listed: Option<Vec<String>>,
    pub namer: Box<Namer>,
}

impl Choice {
    pub fn followed(run: &Arc<Run>) -> Self {
        let run = run.clone();
        let namer = move |path: &str| streams::followed(&run.plan, &run.agent.host, path).map(Some);
        Self { listed: None, namer: Box::new(namer) }
    }
}

impl Shipper {
    /// Follows the pipeline's `paths` from where the state left them.
    pub fn resume(run: &Arc<Run>, now: SystemTime) -> Result<Arc<Self>> {
        Ok(Self::new(run, Choice::followed(run), memory::load(run, Author::Service)?, now))
    }

    /// As [`Self::resume`], after one look at the files.
    pub fn resume_and_look(run: &Arc<Run>, now: SystemTime) -> Result<Arc<Self>> {
        let shipper = Self::resume(run, now)?;
        shipper.look(now);
        Ok(shipper)
    }

    pub fn new(run: &Arc<Run>, choice: Choice, remembered: Snapshot, now: SystemTime) -> Arc<Self> {
        let (plan, metrics) = (&run.plan, &run.agent.metrics);
        let scope = Scope {
            patterns: plan.patterns.clone(),
            listed: choice.listed.clone(),
            namer: choice.namer,
            newline: plan.cutting.framing.newline,
            settle: plan.config.settings.settle.0,
            outputs: plan.outputs(),
            is_patient: run.form == Form::Service,
            max_open_files: run.agent.limits.open_files,
        };
        let health = |name: &'static str| {
            let health = metrics.health(&plan.name, name);
            let last_success = remembered.outputs.get(name).and_then(|status| status.last_success);
            health.metrics.last_success.set(last_success.unwrap_or(0) as f64);
            health
        };
        let outlet = |output: Output| Outlet {
            output,
            health: health(output.name()),
            metrics: metrics.output(&plan.name, output.name()),
            inbox: Arc::default(),
        };
        let outlets = plan.outputs().into_iter().map(outlet).collect();
        let warehouse = plan.warehouse.as_ref();
        let hive = warehouse.filter(|warehouse| warehouse.metastore.is_some()).map(|_| {
            let unregistered = Arc::<Unregistered>::default();
            remembered.unregistered.iter().for_each(|folder| unregistered.add_changed(folder));
            (unregistered, health(HIVE))
        });
        run.journal.iter().zip(remembered.lost_at).for_each(|(journal, time)| journal.note_loss(time));
        let owner = ledger::owner(&run.agent.host, &plan.name);
        let catalog = Catalog::new(scope, remembered.logs, now);
        Arc::new(Self {
            run: run.clone(),
            listed: choice.listed,
            outlets,
            table: warehouse.map(|warehouse| Arc::new(Table::new(warehouse, owner))),
            hive,
            seen: Mutex::new(Seen { logs: catalog.logs().cloned().collect(), obstacles: BTreeSet::new() }),
            catalog: Mutex::new(catalog),
            has_looked: Mutex::default(),
            cannot_save: Mutex::default(),
        })
    }

    /// The workers of the outputs. One that feeds another comes before it.
    pub fn posts(self: &Arc<Self>) -> Vec<Post> {
        let (run, mut posts) = (&self.run, Vec::new());
        for Outlet { output, health, inbox, .. } in &self.outlets {
            let (role, health, inbox) = (output.name(), health.clone(), inbox.clone());
            match (output, run.plan.warehouse.as_ref().zip(self.table.clone()), &run.plan.search) {
                (Output::Warehouse, Some((plan, table)), _) => {
                    let own = self.clone();
                    let wiring = Wiring {
                        inbox: inbox.clone(),
                        health,
                        table,
                        unregistered: self.hive.as_ref().map(|(unregistered, _)| unregistered.clone()),
                        save_intentions: Box::new(move || own.save_intentions()),
                    };
                    posts.push(Post { role, worker: Box::new(Landing::new(run, plan, wiring)), inbox });
                }
                (Output::Elasticsearch, _, Some(plan)) => {
                    let worker = Box::new(Indexing::new(run, plan, inbox.clone(), health));
                    posts.push(Post { role, worker, inbox });
                }
                _ => {}
            }
        }
        posts.extend(self.registrar());
        posts
    }

    fn registrar(&self) -> Option<Post> {
        let (plan, (unregistered, health)) = (self.run.plan.warehouse.clone()?, self.hive.clone()?);
        let inbox = unregistered.inbox.clone();
        let (run, metastore, table) = (self.run.clone(), plan.metastore.clone()?, self.table.clone()?);
        let worker = Registrar { run, plan, metastore, table, unregistered, health, pace: Pace::default() };
        Some(Post { role: HIVE, worker: Box::new(worker), inbox })
    }

    pub fn logs(&self) -> Arc<[Arc<Log>]> {
        self.seen.lock().logs.clone()
    }

    pub fn obstacles(&self) -> BTreeSet<Obstacle> {
        self.seen.lock().obstacles.clone()
    }

    /// The logs whose rejects have no other home.
    pub fn unstored_rejects(&self) -> Vec<Obstacle> {
        let reason = "its rejects could not be stored under `state_dir`";
        let is_unstored = |log: &&Arc<Log>| {
            log.state().progress.values().any(|progress| progress.keep == Some(Keep::RejectsNotStored))
        };
        let logs = self.logs();
        let unstored = logs.iter().filter(is_unstored);
        unstored.map(|log| Obstacle { path: log.path(), reason: reason.to_owned() }).collect()
    }

    pub fn healths(&self) -> impl Iterator<Item = &Arc<Health>> {
        self.outlets
            .iter()
            .map(|outlet| &outlet.health)
            .chain(self.hive.iter().map(|(_, health)| health))
            .chain(self.run.journal.iter().map(|journal| &journal.health))
    }

    /// Looks at every file. Returns whether something is unsettled, and wants another look soon.
    pub fn look(&self, now: SystemTime) -> bool {
        let mut catalog = self.catalog.lock();
        let look = catalog.look(now);
        let seen = Seen { logs: catalog.logs().cloned().collect(), obstacles: catalog.obstacles().clone() };
        let followed = seen.logs.iter().filter(|log| !log.state().holder.is_gone());
        self.run.metrics.files_followed.set(followed.count() as i64);
        self.run.metrics.files_unreadable.set(seen.obstacles.len() as i64);
        let earlier = std::mem::replace(&mut *self.seen.lock(), seen).obstacles;
        if earlier != *catalog.obstacles() {
            self.run.is_unsaved.raise();
        }
        // The other forms list them in their reports.
        for Obstacle { path, reason } in
            catalog.obstacles().difference(&earlier).filter(|_| self.is_service())
        {
            tracing::warn!(
                pipeline = self.run.plan.name,
                path,
                reason,
                "cannot ship a file; the others go on"
            );
        }
        self.act_on(look)
    }

    /// As [`Self::look`], for files that were written to.
    pub fn look_at<'a>(&self, paths: impl IntoIterator<Item = &'a str>, now: SystemTime) -> bool {
        let look = self.catalog.lock().look_at(paths, now);
        self.act_on(look)
    }

    fn act_on(&self, look: Look) -> bool {
        // What went before a backfill or a report began is for the service to account for.
        let is_ours = std::mem::replace(&mut *self.has_looked.lock(), true) || self.run.moves_cursors();
        for loss in look.losses.iter().filter(|_| is_ours) {
            self.run.metrics.lost_bytes.inc_by(loss.bytes);
            if let Some(journal) =
                self.run.journal.as_ref().filter(|_| loss.outputs.contains(&Output::Warehouse))
            {
                journal.note_loss(jiff::Timestamp::now());
            }
            tracing::error!(
                pipeline = self.run.plan.name,
                path = loss.path,
                bytes = loss.bytes,
                "a log was destroyed before it was delivered; keep rotated files for longer, and prefer `create` to `copytruncate`"
            );
        }
        if look.is_dirty {
            self.run.is_unsaved.raise();
        }
        self.outlets.iter().for_each(|outlet| outlet.inbox.post(&look.changed));
        look.look_again
    }

    fn is_service(&self) -> bool {
        self.run.form == Form::Service
    }

    /// Sets the gauges. Returns whether any output is behind.
    pub fn measure(&self, now: SystemTime) -> bool {
        let unregistered = self.hive.as_ref().map_or(0, |(unregistered, _)| unregistered.count());
        self.run.metrics.partitions_unregistered.set(unregistered as i64);
        let (logs, now, mut is_behind) = (self.logs(), nanoseconds(now), unregistered > 0);
        for Outlet { output, metrics, .. } in &self.outlets {
            let (mut bytes, mut since) = (0, now);
            for log in logs.iter() {
                let mut state = log.state();
                if let lag @ 1.. = state.lag(*output) {
                    bytes += lag;
                    since = since.min(state.progress(*output).waiting_since.unwrap_or(now));
                }
            }
            metrics.lag_bytes.set(bytes as i64);
            metrics.lag_seconds.set(Duration::from_nanos(now - since).as_secs_f64());
            is_behind |= bytes > 0;
        }
        is_behind
    }

    pub fn snapshot(&self) -> Snapshot {
        let logs = self.logs().iter().map(|log| (log.stream.clone(), log.state().clone())).collect();
        Snapshot { logs, ..self.snapshot_less_logs() }
    }

    /// Comes after the cursors are read: a folder is noted before any passes its rows, so none can be missed.
    fn snapshot_less_logs(&self) -> Snapshot {
        let status = |health: &Arc<Health>| {
            let last_success = Some(health.metrics.last_success.get() as u64).filter(|time| *time > 0);
            (health.output.to_owned(), OutputStatus { last_success, error: health.error() })
        };
        Snapshot {
            logs: Vec::new(),
            unregistered: self.hive.iter().flat_map(|(unregistered, _)| unregistered.folders()).collect(),
            lost_at: self.run.journal.as_ref().and_then(|journal| journal.lost_at()),
            transform: memory::fingerprint(&self.run.plan),
            targets: memory::targets(&self.run.plan),
            outputs: self.healths().map(status).collect(),
            obstacles: self.obstacles().into_iter().collect(),
        }
    }

    /// A failure stops nothing: the outputs can tell what the state would have.
    pub fn save(&self) {
        let mut cannot_save = self.cannot_save.lock();
        let author = if self.run.moves_cursors() { Author::Service } else { Author::Backfill };
        self.run.is_unsaved.take();
        let saved = Snapshot::save(&self.run.agent.state, &self.run.plan.name, author, &self.logs(), || {
            self.snapshot_less_logs()
        });
        match (&saved, *cannot_save) {
            (Err(error), false) if author == Author::Service => {
                tracing::warn!(error = format!("{error:#}"), "shipping goes on, but a restart will be slow");
            }
            (Ok(()), true) => tracing::info!(pipeline = self.run.plan.name, "the state is saved again"),
            _ => {}
        }
        *cannot_save = saved.is_err();
        if saved.is_err() {
            self.run.is_unsaved.raise();
        }
    }

    fn save_intentions(&self) {
        if self.is_service() && self.logs().len() <= FEW_LOGS {
            self.save();
        }
    }
}
