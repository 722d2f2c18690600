//! Deletes a local file once every output of every pipeline that reads it holds all of it.
//!
//! Any doubt keeps the file. A crash changes nothing: the next round asks everything again.

mod remove;
mod watch;
mod witness;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::Serialize;

pub use self::watch::Watch;
use self::witness::Witness;
use crate::pipeline::plan::Plan;
use crate::pipeline::run::{Form, Run};
use crate::pipeline::shipper::Shipper;
use crate::pipeline::worker::Flag;
use crate::source::log::{Holder, Log, Whereabouts};

/// Why a file stays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stay {
    /// It is not ours to delete, or not yet.
    NotDue(String),
    /// An output has still to take some of it, or could not be asked.
    Waiting(String),
    /// An output lacks some of it, and only an operator can change that.
    Lacking(String),
}

impl Stay {
    pub fn reason(&self) -> &str {
        let (Stay::NotDue(reason) | Stay::Waiting(reason) | Stay::Lacking(reason)) = self;
        reason
    }
}

#[derive(Debug, Serialize)]
pub struct Decision {
    pub pipeline: String,
    pub path: String,
    pub bytes: u64,
    /// `None` for a file that goes.
    pub stays_because: Option<String>,
    /// It is old enough, and stays all the same.
    pub is_overdue: bool,
    /// It is a FILE of the command line.
    #[serde(skip)]
    pub was_named: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Delete,
    Pretend,
}

/// One pass over some files. What it learns of the outputs lasts no longer than it does.
pub struct Round<'a> {
    running: &'a [Arc<Shipper>],
    /// Every pipeline of the configuration, running or not.
    plans: &'a [Plan],
    witnesses: Vec<Witness>,
    now: SystemTime,
    is_cancelled: Option<&'a Flag>,
}

impl<'a> Round<'a> {
    pub fn new(running: &'a [Arc<Shipper>], plans: &'a [Plan], now: SystemTime) -> Self {
        Self { running, plans, witnesses: Vec::new(), now, is_cancelled: None }
    }

    /// Deletes nothing once `is_cancelled` is raised.
    pub fn until(self, is_cancelled: &'a Flag) -> Self {
        Self { is_cancelled: Some(is_cancelled), ..self }
    }

    /// Decides on every file of the running pipelines, once.
    pub fn decide_all(mut self, action: Action) -> Vec<Decision> {
        let mut decisions = Vec::<Decision>::new();
        let mut places = std::collections::HashMap::new();
        for shipper in self.running {
            for log in shipper.logs().iter() {
                let holder = log.holder();
                let earlier: Option<usize> = places.get(&holder.path).copied();
                let is_decided =
                    |at: usize| decisions[at].stays_because.is_none() || decisions[at].is_overdue;
                if holder.whereabouts != Whereabouts::Present
                    || holder.is_remote()
                    || earlier.is_some_and(is_decided)
                {
                    continue;
                }
                let stay = self.prune(shipper, log, action).err();
                let decision = Decision {
                    pipeline: shipper.run.plan.name.clone(),
                    path: holder.path.clone(),
                    bytes: holder.stamp.size,
                    was_named: shipper.listed.is_some(),
                    is_overdue: matches!(stay, Some(Stay::Waiting(_) | Stay::Lacking(_))),
                    stays_because: stay.map(|stay| stay.reason().to_owned()),
                };
                match earlier {
                    Some(at) if shipper.run.plan.prune_after().is_some() => decisions[at] = decision,
                    Some(_) => {}
                    None => {
                        places.insert(holder.path, decisions.len());
                        decisions.push(decision);
                    }
                }
            }
        }
        decisions.sort_by(|a, b| a.path.cmp(&b.path));
        decisions
    }

    fn prune(&mut self, shipper: &Shipper, log: &Log, action: Action) -> Result<(), Stay> {
        self.check_cancelled()?;
        let holder = log.holder();
        let listed = &shipper.listed;
        let root = match listed {
            Some(listed) => remove::listed_root(listed, &holder.path),
            None => {
                self.check_age(&shipper.run.plan, &holder)?;
                shipper.run.plan.patterns.root_of(&holder.path)
            }
        };
        let root = root.ok_or_else(|| Stay::NotDue("`paths` does not match it".to_owned()))?;
        let doomed = remove::Doomed::find(&root, &holder)?;
        self.summon(&shipper.run).map_err(|error| Stay::Waiting(format!("{error:#}")))?;
        let readers: Vec<_> =
            (0..self.witnesses.len()).filter(|at| self.witnesses[*at].reads(&holder)).collect();
        // What is known already comes first, so that a file which must stay costs no reading.
        for witness in readers.iter().map(|at| &self.witnesses[*at]) {
            if listed.is_none() && witness.plan().prune_after().is_some() {
                self.check_age(witness.plan(), &holder)?;
            }
            witness.consult_state(&holder, self.now)?;
        }
        for at in &readers {
            self.witnesses[*at].consult_outputs(&holder, self.now)?;
        }
        if action == Action::Pretend {
            return Ok(());
        }
        self.check_cancelled()?;
        crate::crash::point("prune.decided");
        doomed.remove()?;
        crate::crash::point("prune.removed");
        readers.iter().for_each(|at| self.witnesses[*at].note_pruned(&holder));
        shipper.run.metrics.files_pruned.inc();
        tracing::info!(pipeline = shipper.run.plan.name, path = holder.path, "pruned a delivered file");
        Ok(())
    }

    fn check_cancelled(&self) -> Result<(), Stay> {
        let is_cancelled = self.is_cancelled.is_some_and(Flag::is_raised);
        if is_cancelled { Err(Stay::NotDue("logferry was told to stop".to_owned())) } else { Ok(()) }
    }

    fn check_age(&self, plan: &Plan, holder: &Holder) -> Result<(), Stay> {
        let Some(after) = plan.prune_after() else {
            return Err(Stay::NotDue(format!("pipeline `{}` has no `[pipeline.prune]`", plan.name)));
        };
        match after.checked_sub(holder.stamp.quiet_for(self.now)) {
            Some(left) => {
                let left = humantime::format_duration(Duration::from_secs(left.as_secs().div_ceil(60) * 60));
                Err(Stay::NotDue(format!("it will be old enough in {left}")))
            }
            None => Ok(()),
        }
    }

    /// A pipeline that is not running here still has a say, by its state and its outputs.
    fn summon(&mut self, run: &Run) -> Result<()> {
        if !self.witnesses.is_empty() {
            return Ok(());
        }
        let mut witnesses: Vec<_> = self.running.iter().map(Witness::new).collect();
        for plan in self.plans.iter().filter(|plan| !plan.patterns.paths.is_empty()) {
            if !self.running.iter().any(|shipper| shipper.run.plan.name == plan.name) {
                let report = Run::new(&run.agent.aside(), plan.clone(), Form::Report);
                witnesses.push(Witness::new(&Shipper::resume_and_look(&report, self.now)?));
            }
        }
        self.witnesses = witnesses;
        Ok(())
    }
}
