//! The FILEs of a backfill: which pipelines take each, and as what stream.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::days_of;
use crate::forms::setup::Setup;
use crate::pipeline::plan::Plan;
use crate::pipeline::run::Run;
use crate::pipeline::shipper::Choice;
use crate::pipeline::streams::FileNamer;
use crate::refuse;
use crate::source::file::Found;
use crate::source::patterns::{Patterns, Walk, absolute};
use crate::state::snapshot::{Author, Snapshot};

/// What one pipeline ships.
pub struct Consignment {
    pub run: Arc<Run>,
    pub choice: Choice,
    pub remembered: Snapshot,
}

/// A FILE, with the files that it is or holds.
struct Given {
    path: String,
    files: Vec<Found>,
}

pub fn assign(
    setup: &Setup,
    arguments: &[String],
    run_of: impl Fn(&Plan) -> Result<(Arc<Run>, Snapshot)>,
) -> Result<Vec<Consignment>> {
    let given: Vec<_> = arguments.iter().map(|argument| Given::find(argument)).collect::<Result<_>>()?;
    let namers: Vec<_> = setup.chosen.iter().map(|plan| namer(setup, plan)).collect::<Result<_>>()?;
    let mut shares = vec![Vec::new(); namers.len()];
    for given in &given {
        for taker in takers(setup, &namers, given)? {
            shares[taker].push(given);
        }
    }
    let mut consignments = Vec::new();
    for ((plan, namer), share) in
        setup.chosen.iter().zip(&namers).zip(shares).filter(|(_, share)| !share.is_empty())
    {
        let (run, mut remembered) = run_of(plan)?;
        let date = *days_of(&run).start();
        let files = || share.iter().flat_map(|given| &given.files);
        let name = |found: &Found| Ok((found.path.clone(), namer.name(found, date)?));
        let streams: HashMap<_, _> = files().map(name).collect::<Result<_>>()?;
        // The state knows better than a path does which stream a rotated file is of.
        let keys: HashSet<_> = files().map(|found| found.key).collect();
        remembered.logs.retain(|(_, state)| keys.contains(&state.holder.key) && !state.holder.is_gone());
        let choice = Choice {
            listed: Some(share.iter().map(|given| given.path.clone()).collect()),
            namer: Box::new(move |path| streams.get(path).cloned().transpose()),
        };
        consignments.push(Consignment { run, choice, remembered });
    }
    Ok(consignments)
}

impl Given {
    fn find(argument: &str) -> Result<Self> {
        let path = absolute(argument).and_then(|path| std::fs::metadata(&path).map(|_| path));
        let path = match path {
            Ok(path) => path,
            Err(error) => refuse!("cannot read {argument}: {error}"),
        };
        let mut walk = Walk::default();
        Patterns::default().walk_under(&path, &mut walk);
        Ok(Self { path, files: walk.files })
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
    let followers = those(&|at| given.files.iter().any(|found| namers[at].follows(found)));
    let for_files = those(&|at| plans[at].patterns.paths.is_empty());
    let have_same_paths = plans.iter().all(|plan| plan.patterns.is_same_as(&plans[0].patterns));
    if setup.is_choice_given || plans.len() == 1 || (for_files.is_empty() && have_same_paths) {
        Ok(those(&|_| true))
    } else if !followers.is_empty() {
        Ok(followers)
    } else if for_files.len() == 1 {
        Ok(for_files)
    } else {
        let names: Vec<_> = plans.iter().map(|plan| plan.name.as_str()).collect();
        refuse!(
            "{} could be for any of the pipelines {}; choose with --pipeline NAME",
            given.path,
            names.join(", ")
        )
    }
}
