//! The service: runs until it is told to stop, reloads on SIGHUP, and tells systemd how it is.

use std::collections::HashMap;
use std::fs::File;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use parking_lot::Mutex;
use sd_notify::NotifyState;

use super::setup::Setup;
use super::signals::Signals;
use super::voyage::STOP_WITHIN;
use crate::complete::Reporter;
use crate::metrics::server::Server;
use crate::pipeline::crew::Crew;
use crate::pipeline::memory;
use crate::pipeline::run::{Form, Run};
use crate::pipeline::scanner::Scanner;
use crate::pipeline::shipper::{Choice, Shipper};
use crate::pipeline::worker::Flag;
use crate::prune::Watch;
use crate::refuse;
use crate::state::snapshot::{Author, Snapshot};

/// Longer than all the deadlines of one step together, so an outage is never taken for a hang.
const HUNG_AFTER: Duration = Duration::from_secs(30 * 60);
const TICK: Duration = Duration::from_secs(1);

/// The pipelines of one reading of the configuration.
struct Generation {
    shippers: Vec<Arc<Shipper>>,
    crew: Crew,
    stop_pruning: Arc<Flag>,
}

struct Service {
    setup: Setup,
    generation: Generation,
    server: Option<(SocketAddr, Server)>,
    /// What has hung, for `/healthz`.
    trouble: Arc<Mutex<Option<String>>>,
    /// The file on disk is not the configuration that runs.
    is_reload_refused: bool,
    _claim: File,
}

/// `reread` gives the setup anew, for SIGHUP.
pub fn run(setup: Setup, reread: impl Fn() -> Result<Setup>) -> Result<()> {
    let signals = Signals::listen()?;
    let mut service = Service::start(setup)?;
    let tick = sd_notify::watchdog_enabled().map_or(TICK, |period| TICK.min(period / 3));
    let mut shown = String::new();
    tell_systemd(&[NotifyState::Ready]);
    while !signals.stop.is_raised() {
        if signals.hangup.take() {
            service.reload(&reread)?;
        }
        if let Some(death) = service.generation.crew.stuck(Duration::MAX) {
            service.generation.stop();
            bail!("{death}");
        }
        let trouble = service.generation.crew.stuck(HUNG_AFTER);
        if trouble.is_none() {
            tell_systemd(&[NotifyState::Watchdog]);
        }
        let status = trouble.clone().unwrap_or_else(|| service.status());
        if status != shown {
            tell_systemd(&[NotifyState::Status(&status)]);
            shown = status;
        }
        *service.trouble.lock() = trouble;
        signals.bell.wait(Instant::now() + tick);
    }
    tell_systemd(&[NotifyState::Stopping]);
    service.generation.stop();
    tracing::info!("stopped");
    Ok(())
}

fn tell_systemd(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::debug!(%error, "cannot notify systemd");
    }
}

impl Service {
    fn start(setup: Setup) -> Result<Self> {
        setup.followers()?;
        let claim = setup.agent.state.claim()?;
        setup.remember_host();
        let (trouble, shippers) = (Arc::default(), shippers(&setup, HashMap::new())?);
        let server = serve(&setup, &trouble)?;
        let generation = Generation::start(&setup, shippers)?;
        tracing::info!(version = env!("CARGO_PKG_VERSION"), host = setup.agent.host, "started");
        Ok(Self { setup, generation, server, trouble, is_reload_refused: false, _claim: claim })
    }

    fn reload(&mut self, reread: &impl Fn() -> Result<Setup>) -> Result<()> {
        let now = NotifyState::monotonic_usec_now().ok();
        tell_systemd(&[NotifyState::Reloading].into_iter().chain(now).collect::<Vec<_>>());
        let vetted = reread().and_then(|setup| self.vet(setup));
        self.is_reload_refused = vetted.is_err();
        match vetted {
            Ok(setup) => self.switch_to(setup)?,
            Err(error) => {
                tracing::error!(
                    error = format!("{error:#}"),
                    "cannot reload; the old configuration keeps running"
                );
            }
        }
        tell_systemd(&[NotifyState::Ready]);
        Ok(())
    }

    /// One line for `systemctl status`.
    fn status(&self) -> String {
        self.generation.status() + if self.is_reload_refused { "; the last reload was refused" } else { "" }
    }

    /// Does all that can fail before the old pipelines stop.
    fn vet(&mut self, setup: Setup) -> Result<Setup> {
        if setup.agent.state.path() != self.setup.agent.state.path() {
            refuse!("a changed `state_dir` needs a restart");
        }
        for plan in setup.followers()? {
            Snapshot::load(&setup.agent.state, &plan.name, Author::Service)?;
        }
        if setup.config.agent.metrics.listen != self.server.as_ref().map(|(address, _)| *address) {
            self.server = serve(&setup, &self.trouble)?;
        }
        Ok(setup)
    }

    fn switch_to(&mut self, setup: Setup) -> Result<()> {
        self.generation.stop();
        // From memory, where a deleted file is still open.
        let snapshots = self
            .generation
            .shippers
            .iter()
            .map(|shipper| (shipper.run.plan.name.clone(), shipper.snapshot()));
        let series = setup.agent.metrics.take_labels_in_use();
        self.generation = Generation::start(&setup, shippers(&setup, snapshots.collect())?)?;
        setup.agent.metrics.retire(series);
        setup.remember_host();
        self.setup = setup;
        tracing::info!("reloaded the configuration");
        Ok(())
    }
}

fn serve(setup: &Setup, trouble: &Arc<Mutex<Option<String>>>) -> Result<Option<(SocketAddr, Server)>> {
    let Some(address) = setup.config.agent.metrics.listen else { return Ok(None) };
    let trouble = trouble.clone();
    let liveness = Arc::new(move || trouble.lock().clone().map_or(Ok(()), Err));
    Ok(Some((address, Server::start(address, setup.agent.metrics.clone(), liveness)?)))
}

fn shippers(setup: &Setup, mut earlier: HashMap<String, Snapshot>) -> Result<Vec<Arc<Shipper>>> {
    let shipper = |plan| {
        let run = Run::new(&setup.agent, plan, Form::Service);
        let remembered = match earlier.remove(&run.plan.name) {
            Some(snapshot) => memory::adapt(snapshot, &run),
            None => memory::load(&run, Author::Service)?,
        };
        Ok(Shipper::new(&run, Choice::followed(&run), remembered, SystemTime::now()))
    };
    setup.followers()?.into_iter().map(shipper).collect()
}

impl Generation {
    fn start(setup: &Setup, shippers: Vec<Arc<Shipper>>) -> Result<Self> {
        let (mut crew, stop_pruning) = (Crew::start(&shippers, None)?, Arc::<Flag>::default());
        for shipper in &shippers {
            crew.add(&shipper.run.plan.name, Scanner::post(shipper))?;
            Reporter::join(&mut crew, &setup.config, shipper)?;
        }
        if let Some(pruning) = shippers.iter().find(|shipper| shipper.run.plan.prune_after().is_some()) {
            crew.add(&pruning.run.plan.name, Watch::post(&shippers, &setup.plans, stop_pruning.clone()))?;
        }
        Ok(Self { shippers, crew, stop_pruning })
    }

    fn stop(&self) {
        self.stop_pruning.raise();
        if !self.crew.stop(STOP_WITHIN) {
            tracing::warn!("an output did not finish in time; its rows are read again at the next start");
        }
        self.shippers.iter().for_each(|shipper| shipper.save());
    }

    fn status(&self) -> String {
        let failing = self.shippers.iter().flat_map(|shipper| {
            let failing = shipper.healths().filter(|health| health.error().is_some());
            failing.map(|health| format!("{} of {}", health.output, shipper.run.plan.name))
        });
        let failing: Vec<_> = failing.collect();
        let metrics = || self.shippers.iter().map(|shipper| &shipper.run.metrics);
        let files: i64 = metrics().map(|metrics| metrics.files_followed.get()).sum();
        let lines: u64 = metrics().map(|metrics| metrics.lines_read.get()).sum();
        let health = if failing.is_empty() {
            "all outputs well".to_owned()
        } else {
            format!("failing: {}", failing.join(", "))
        };
        format!("files: {files}, lines read: {lines}; {health}")
    }
}
