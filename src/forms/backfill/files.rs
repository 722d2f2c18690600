//! The FILEs of a backfill: which pipelines take each, and as what stream.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;

use super::remote::{Cargo, Table, urls};
use super::{Request, days_of, is_in_own_table, only_day};
use crate::forms::setup::Setup;
use crate::pipeline::plan::Plan;
use crate::pipeline::run::Run;
use crate::pipeline::shipper::{Choice, Shipper};
use crate::pipeline::streams::FileNamer;
use crate::refuse;
use crate::source::file::Found;
use crate::source::patterns::{Patterns, Walk, absolute};
use crate::state::snapshot::{Author, Snapshot};
use crate::warehouse::store;

const LOCAL: &str = "file://";

/// What one pipeline ships.
pub struct Consignment {
    pub run: Arc<Run>,
    pub choice: Choice,
    pub remembered: Snapshot,
    pub remote: Cargo,
}

impl Consignment {
    /// Its shipper, after one look at the files.
    pub fn look(self, now: SystemTime) -> Arc<Shipper> {
        let shipper = Shipper::new(&self.run, self.choice, self.remembered, now);
        shipper.catalog.lock().add_remote(self.remote.logs, self.remote.held);
        shipper.look(now);
        shipper
    }
}

/// A FILE.
struct Given {
    /// A `file://` one if it is local.
    url: String,
    /// The local files that it is or holds.
    files: Vec<Found>,
}

type RunOf<'a> = &'a dyn Fn(&Plan) -> Result<(Arc<Run>, Snapshot)>;

/// With no FILEs, the pipelines are exports, and each takes its whole table.
pub fn assign(setup: &Setup, request: &Request, run_of: RunOf) -> Result<Vec<Consignment>> {
    let given: Vec<_> = request.files.iter().map(|argument| Given::find(argument)).collect::<Result<_>>()?;
    let namers: Vec<_> = setup.chosen.iter().map(|plan| namer(setup, plan)).collect::<Result<_>>()?;
    let mut shares = vec![Vec::new(); namers.len()];
    for given in &given {
        for taker in takers(setup, &namers, given)? {
            shares[taker].push(given);
        }
    }
    let consign = |((plan, namer), share): ((&Plan, _), Vec<&Given>)| {
        let table = if plan.is_export() {
            Table::to_export(&setup.config, plan, request.timeout)?
        } else if share.iter().any(|given| is_in_own_table(plan, &given.url)) {
            Table::to_rebuild_from(&setup.config, plan, request.timeout)?
        } else {
            return consign_logs(run_of(plan)?, namer, &share, request);
        };
        consign_table(run_of(&table.plan)?.0, &table, &share, request)
    };
    let shares = setup.chosen.iter().zip(&namers).zip(shares);
    shares.filter(|(_, share)| !share.is_empty() || given.is_empty()).map(consign).collect()
}

fn consign_logs(
    (run, mut remembered): (Arc<Run>, Snapshot),
    namer: &FileNamer,
    share: &[&Given],
    request: &Request,
) -> Result<Consignment> {
    let (plan, days) = (&run.plan, days_of(&run));
    let listed: Vec<_> = share.iter().filter_map(|given| given.local_path()).map(str::to_owned).collect();
    let date = if listed.is_empty() || plan.transform.has_own_time() {
        *days.start()
    } else {
        only_day(plan, &days)?
    };
    let is_log = |found: &&Found| !is_in_own_table(plan, &format!("{LOCAL}{}", found.path));
    let files = || share.iter().flat_map(|given| &given.files).filter(is_log);
    let name = |found: &Found| Ok((found.path.clone(), namer.name(found, date)?));
    let streams: HashMap<_, _> = files().map(name).collect::<Result<_>>()?;
    // The state knows better than a path does which stream a rotated file is of.
    let keys: HashSet<_> = files().map(|found| found.key).collect();
    remembered.logs.retain(|(_, state)| keys.contains(&state.holder.key) && !state.holder.is_gone());
    let choice =
        Choice { listed: Some(listed), namer: Box::new(move |path| streams.get(path).cloned().transpose()) };
    let remote = share.iter().filter(|given| given.local_path().is_none());
    let urls: Vec<_> = remote.map(|given| given.url.as_str()).collect();
    Ok(Consignment { remote: Cargo::of_logs(&run, &urls, request.timeout)?, run, choice, remembered })
}

/// A table's files are read through its store even if they are local, so they are never pruned.
fn consign_table(run: Arc<Run>, table: &Table, share: &[&Given], request: &Request) -> Result<Consignment> {
    let urls: Vec<_> = share.iter().map(|given| given.url.as_str()).collect();
    if let Some(stray) = urls.iter().find(|url| !table.holds(url)) {
        refuse!(
            "pipeline `{}` reads the table at {} in this run, and {stray} lies outside it",
            run.plan.name,
            table.location
        );
    }
    let choice = Choice { listed: Some(Vec::new()), namer: Box::new(|_| Ok(None)) };
    let remote = Cargo::of_table(&run, table, &urls, request.timeout)?;
    Ok(Consignment { run, choice, remembered: Snapshot::default(), remote })
}

impl Given {
    fn find(argument: &str) -> Result<Self> {
        let local = argument.strip_prefix(LOCAL).unwrap_or(argument);
        if local.contains("://") {
            // Before any message quotes it, since it may hold a key.
            if let Err(reason) = store::check_url(&urls::split(argument).0) {
                refuse!("a FILE cannot be read: {reason}");
            }
            return Ok(Self { url: argument.to_owned(), files: Vec::new() });
        }
        let path = match absolute(local).and_then(|path| std::fs::metadata(&path).map(|_| path)) {
            Ok(path) => path,
            Err(error) => refuse!("cannot read {argument}: {error}"),
        };
        let mut walk = Walk::default();
        Patterns::default().walk_under(&path, &mut walk);
        Ok(Self { url: format!("{LOCAL}{path}"), files: walk.files })
    }

    fn local_path(&self) -> Option<&str> {
        self.url.strip_prefix(LOCAL)
    }
}

fn namer<'a>(setup: &'a Setup, plan: &'a Plan) -> Result<FileNamer<'a>> {
    let remembered = Snapshot::load(&setup.agent.state, &plan.name, Author::Service)?.logs;
    let paths = remembered.into_iter().map(|(_, state)| state.holder.path).collect();
    Ok(FileNamer::new(plan, &setup.agent.host, paths))
}

/// Rows in the wrong table are hard to take back, so where it is not plain, the user must say.
fn takers(setup: &Setup, namers: &[FileNamer], given: &Given) -> Result<Vec<usize>> {
    let plans = &setup.chosen;
    let those =
        |is_wanted: &dyn Fn(usize) -> bool| (0..plans.len()).filter(|at| is_wanted(*at)).collect::<Vec<_>>();
    let owners = those(&|at| is_in_own_table(&plans[at], &given.url));
    let followers = those(&|at| given.files.iter().any(|found| namers[at].follows(found)));
    let for_files = those(&|at| plans[at].patterns.paths.is_empty());
    let have_same_paths = plans.iter().all(|plan| plan.patterns.is_same_as(&plans[0].patterns));
    if !owners.is_empty() {
        Ok(owners)
    } else if setup.is_choice_given || plans.len() == 1 || (for_files.is_empty() && have_same_paths) {
        Ok(those(&|_| true))
    } else if !followers.is_empty() {
        Ok(followers)
    } else if for_files.len() == 1 {
        Ok(for_files)
    } else {
        let names: Vec<_> = plans.iter().map(|plan| plan.name.as_str()).collect();
        refuse!(
            "{} could be for any of the pipelines {}; choose with --pipeline NAME",
            given.local_path().unwrap_or(&given.url),
            names.join(", ")
        )
    }
}
