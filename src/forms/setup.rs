//! From a configuration and a command line to pipelines that are ready to run.

use std::sync::Arc;
use std::time::SystemTime;
use std::{fs, io};

use anyhow::Result;

use crate::config::Config;
use crate::config::problem::suggestion;
use crate::metrics::Metrics;
use crate::pipeline::host;
use crate::pipeline::plan::{Plan, compile_all};
use crate::pipeline::run::{Agent, Form, Limits, Run};
use crate::pipeline::shipper::Shipper;
use crate::refuse;
use crate::state::StateDir;
use crate::transform::Context;

/// What the command line adds.
#[derive(Clone, Copy, Default)]
pub struct Overrides<'a> {
    /// Empty for all of them.
    pub pipelines: &'a [String],
    pub host: Option<&'a str>,
    pub context: Context<'a>,
}

pub struct Setup {
    pub config: Config,
    pub agent: Agent,
    /// All that the configuration has, since each has a say in pruning.
    pub plans: Vec<Plan>,
    /// Those that `--pipeline` names.
    pub chosen: Vec<Plan>,
    pub is_choice_given: bool,
}

impl Setup {
    /// Writes nothing, and uses no network.
    pub fn new(config: Config, overrides: Overrides, metrics: Arc<Metrics>) -> Result<Self> {
        let is_chosen = |name: &str| {
            overrides.pipelines.is_empty() || overrides.pipelines.iter().any(|given| given == name)
        };
        let plans =
            compile_all(
                &config,
                |name| if is_chosen(name) { overrides.context } else { Context::default() },
            )?;
        let names = || plans.iter().map(|plan| plan.name.as_str());
        if let Some(unknown) = overrides.pipelines.iter().find(|given| !names().any(|name| name == *given)) {
            let (hint, known) = (suggestion(unknown, names()), names().collect::<Vec<_>>().join(", "));
            refuse!("no pipeline is named `{unknown}`{hint}; {} has {known}", config.path.display());
        }
        let chosen: Vec<_> = plans.iter().filter(|plan| is_chosen(&plan.name)).cloned().collect();
        let (settings, state) = (&config.agent, StateDir::new(config.state_dir()));
        let agent = Agent {
            host: host::resolve(overrides.host.or(settings.host.as_deref()), &state)?,
            state,
            metrics,
            limits: Limits::new(
                settings.threads.map(usize::from),
                settings.max_read_rate.map(|rate| rate.0),
                chosen.len(),
            ),
        };
        Ok(Self { config, agent, plans, chosen, is_choice_given: !overrides.pipelines.is_empty() })
    }

    /// The chosen pipelines that have `paths`. Refuses if there is none, or one cannot follow them.
    pub fn followers(&self) -> Result<Vec<Plan>> {
        let followers: Vec<_> =
            self.chosen.iter().filter(|plan| !plan.patterns.paths.is_empty()).cloned().collect();
        if let Some(reason) = followers.iter().find_map(Plan::why_not_followable) {
            refuse!("{reason}");
        }
        if followers.is_empty() {
            refuse!("there are no `paths` to read; add some, or name the files, as in --backfill DATE FILE");
        }
        Ok(followers)
    }

    /// The followers where the state left them, each after one look at its files.
    pub fn resume(&self, form: &Form) -> Result<Vec<Arc<Shipper>>> {
        let resume =
            |plan| Shipper::resume_and_look(&Run::new(&self.agent, plan, form.clone()), SystemTime::now());
        self.followers()?.into_iter().map(resume).collect()
    }

    /// For the reports, which would take a state that they may not read for one that is lost.
    pub fn require_readable_state(&self) -> Result<()> {
        let state = self.agent.state.path();
        let is_denied = |error: &io::Error| error.kind() == io::ErrorKind::PermissionDenied;
        let entries = fs::read_dir(state).into_iter().flatten().flatten();
        let files = entries.map(|entry| entry.path()).filter(|path| path.is_file());
        let mut paths = std::iter::once(state.to_owned()).chain(files);
        match paths.find(|path| fs::File::open(path).as_ref().is_err_and(is_denied)) {
            Some(path) => refuse!(
                "this user may not read {} (`state_dir`); run this with sudo, or as the service's user",
                path.display()
            ),
            None => Ok(()),
        }
    }

    /// Only the machine's own name is remembered: one that was given needs no remembering.
    pub fn remember_host(&self) {
        if self.config.agent.host.is_none() {
            self.agent.state.remember_host(&self.agent.host);
        }
    }
}
