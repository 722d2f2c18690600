//! Sets the saved cursors against the files as they are now. It asks no server, so it answers at
//! once whether the service runs or not.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::forms::setup::Setup;
use crate::pipeline::audit::detach;
use crate::pipeline::feed::Feed;
use crate::pipeline::run::{Form, Now};
use crate::pipeline::shipper::{HIVE, Shipper};
use crate::pipeline::sieve::Discard;
use crate::source::content::Codec;
use crate::source::file::nanoseconds;
use crate::source::log::Log;
use crate::source::patterns::Obstacle;
use crate::source::progress::Output;
use crate::state::snapshot::{Author, Snapshot};

#[derive(Serialize)]
pub struct Status {
    /// The service, or `--once`.
    pub is_running: bool,
    pub host: String,
    pub pipelines: Vec<PipelineStatus>,
}

#[derive(Serialize)]
pub struct PipelineStatus {
    pub name: String,
    /// False where only backfills have run, since they move none.
    pub has_cursors: bool,
    pub outputs: Vec<OutputStatus>,
    pub streams: Vec<StreamStatus>,
    pub unreadable: BTreeSet<Obstacle>,
}

#[derive(Serialize)]
pub struct OutputStatus {
    pub name: &'static str,
    pub target: String,
    #[serde(flatten)]
    pub backlog: Backlog,
    pub last_success: Option<Timestamp>,
    pub error: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Backlog {
    Bytes(Reach),
    Partitions { unregistered: usize },
}

#[derive(Serialize)]
pub struct StreamStatus {
    pub name: String,
    pub files: usize,
    pub outputs: BTreeMap<Output, Reach>,
}

/// In uncompressed bytes of the logs that are here.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Reach {
    pub delivered_bytes: u64,
    pub behind_bytes: u64,
    /// How long the oldest of them is known to have waited.
    pub behind_seconds: u64,
}

impl Status {
    pub fn of(setup: &Setup) -> Result<Self> {
        let is_running = setup.agent.state.is_claimed();
        let shippers = setup.resume(&Form::Report)?;
        let pipelines = shippers.iter().map(|shipper| PipelineStatus::of(shipper, is_running));
        Ok(Self { is_running, host: setup.agent.host.clone(), pipelines: pipelines.collect::<Result<_>>()? })
    }
}

impl PipelineStatus {
    fn of(shipper: &Shipper, is_running: bool) -> Result<Self> {
        let (plan, state) = (&shipper.run.plan, &shipper.run.agent.state);
        let mut saved = Snapshot::load(state, &plan.name, Author::Service)?;
        let has_cursors = !saved.outputs.is_empty();
        if !has_cursors {
            saved = Snapshot::load(state, &plan.name, Author::Backfill)?;
        }
        let streams = streams(shipper);
        let status = |name: &'static str, target, backlog| {
            let saved = saved.outputs.get(name).cloned().unwrap_or_default();
            let last_success = saved.last_success.and_then(|time| Timestamp::from_second(time as i64).ok());
            OutputStatus { name, target, backlog, last_success, error: saved.error }
        };
        let of_output = |output: Output| {
            let reach =
                streams.iter().map(|stream| stream.outputs[&output]).fold(Reach::default(), Reach::and);
            status(output.name(), plan.target(output), Backlog::Bytes(reach))
        };
        let hive = plan.config.settings.hive.iter().map(|hive| {
            status(HIVE, hive.table.clone(), Backlog::Partitions { unregistered: saved.unregistered.len() })
        });
        let outputs = plan.outputs().into_iter().map(of_output).chain(hive).collect();
        let mut unreadable = shipper.obstacles();
        unreadable.extend(shipper.unstored_rejects());
        // The service may lack rights that this user has.
        unreadable.extend(saved.obstacles.into_iter().filter(|_| is_running));
        Ok(Self { name: plan.name.clone(), has_cursors, outputs, streams, unreadable })
    }
}

fn streams(shipper: &Shipper) -> Vec<StreamStatus> {
    let mut streams = BTreeMap::new();
    for log in shipper.logs().iter().filter(|log| !log.state().holder.is_gone()) {
        let name = &log.stream.name;
        let new = || StreamStatus { name: name.clone(), files: 0, outputs: BTreeMap::new() };
        let stream = streams.entry(name.clone()).or_insert_with(new);
        stream.files += 1;
        for output in shipper.run.plan.outputs() {
            let reach = stream.outputs.entry(output).or_default();
            *reach = reach.and(Reach::of(shipper, log, output));
        }
    }
    streams.into_values().collect()
}

impl Reach {
    fn of(shipper: &Shipper, log: &Log, output: Output) -> Self {
        let mut state = log.state().clone();
        let lag = state.lag(output);
        let behind_bytes = if lag > 0 && has_more(shipper, log, output) { lag } else { 0 };
        let progress = state.progress(output);
        let since = progress.waiting_since.filter(|_| behind_bytes > 0);
        let waited = since.map_or(0, |since| nanoseconds(SystemTime::now()).saturating_sub(since));
        Self {
            delivered_bytes: progress.delivered.offset(),
            behind_bytes,
            behind_seconds: waited / 1_000_000_000,
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            delivered_bytes: self.delivered_bytes + other.delivered_bytes,
            behind_bytes: self.behind_bytes + other.behind_bytes,
            behind_seconds: self.behind_seconds.max(other.behind_seconds),
        }
    }
}

/// False where all that follows the cursor is a line with no ending yet, or a hole.
fn has_more(shipper: &Shipper, log: &Log, output: Output) -> bool {
    let from = log.state().progress(output).delivered.clone();
    let delivered = from.offset();
    let mut feed = Feed::new(&shipper.run, &detach(log, false), output, from, |_| false);
    let mut read_on = || -> Result<bool> {
        feed.refresh(Now::real())?;
        while feed.head.offset() <= delivered && feed.next_block(&mut Discard)?.is_some() {}
        Ok(feed.head.offset() > delivered)
    };
    log.holder().codec != Codec::Plain || read_on().unwrap_or(true)
}
