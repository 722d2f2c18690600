//! What one pipeline's workers share for the length of a run.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use jiff::civil::Date;
use parking_lot::Mutex;

use super::journal::Journal;
use super::plan::Plan;
use super::worker::Flag;
use crate::metrics::{Metrics, PipelineMetrics};
use crate::record::Stream;
use crate::source::progress::Output;
use crate::state::StateDir;
use crate::state::placements::{Placement, Placements};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    Service,
    Once,
    /// Trusts the outputs over the state, and never moves the cursors.
    Backfill(RangeInclusive<Date>),
    /// Reads the state and the outputs, and ships nothing.
    Report,
    /// Reads the rows of these days that the service would ship.
    Audit(RangeInclusive<Date>),
}

/// What all the pipelines of one process share.
#[derive(Clone)]
pub struct Agent {
    pub host: String,
    pub state: StateDir,
    pub metrics: Arc<Metrics>,
    pub limits: Limits,
}

impl Agent {
    /// With metrics that nobody sees.
    pub fn aside(&self) -> Self {
        Self { metrics: Arc::default(), ..self.clone() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub threads: usize,
    pub read_rate: Option<u64>,
    /// For each pipeline's logs.
    pub open_files: usize,
    /// The most that is read of one log before the others get their turn.
    pub turn_bytes: usize,
    /// A segment that reaches this size streams to its hidden file.
    pub stream_after_bytes: usize,
    /// For all of a pipeline's segments that do not, while none does.
    pub buffer_bytes: usize,
    /// How long to wait for another process to finish publishing.
    pub lock_patience: Duration,
    /// How long to go on streaming while another process waits.
    pub lock_turn: Duration,
}

impl Limits {
    pub fn new(threads: Option<usize>, read_rate: Option<u64>, pipelines: usize) -> Self {
        let pipelines = pipelines.max(1);
        let descriptors =
            rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
        Self {
            threads: threads.unwrap_or_else(|| {
                std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4))
            }),
            read_rate,
            open_files: (descriptors.min(16_384) as usize / 4 / pipelines).max(2),
            turn_bytes: read_rate.map_or(u64::MAX, |rate| rate / 4).clamp(1, 16 << 20) as usize,
            stream_after_bytes: 1 << 20,
            buffer_bytes: ((16 << 20) / pipelines).max(4 << 20),
            lock_patience: Duration::from_secs(20),
            lock_turn: Duration::from_secs(2),
        }
    }
}

/// Timers run on `instant`; files' ages are judged by `wall`.
#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub wall: SystemTime,
}

impl Now {
    pub fn real() -> Self {
        Self { instant: Instant::now(), wall: SystemTime::now() }
    }
}

pub struct Run {
    pub agent: Agent,
    pub plan: Plan,
    pub form: Form,
    pub metrics: PipelineMetrics,
    pub placements: Placements,
    /// By output.
    placings: [Placement; 2],
    /// Under `[pipeline.complete]`.
    pub journal: Option<Journal>,
    /// The state differs from what was last saved.
    pub is_unsaved: Flag,
    /// A worker has found a file to be other than the catalog says.
    pub wants_look: Flag,
    /// Until then, `max_read_rate` holds back an output that is working.
    pub paced_until: Mutex<Option<Instant>>,
}

impl Run {
    pub fn new(agent: &Agent, plan: Plan, form: Form) -> Arc<Self> {
        let metrics = agent.metrics.pipeline(&plan.name);
        let placements = Placements::load(&agent.state, &plan.name);
        let complete = plan.config.settings.complete.as_ref().filter(|_| !plan.is_rebuild());
        let journal = complete.map(|_| Journal::new(&agent.metrics, &plan.name));
        let (is_unsaved, wants_look, paced_until) = Default::default();
        Arc::new(Self {
            agent: agent.clone(),
            placings: [Output::Warehouse, Output::Elasticsearch].map(|output| placing(&plan, output)),
            plan,
            form,
            metrics,
            placements,
            journal,
            is_unsaved,
            wants_look,
            paced_until,
        })
    }

    /// The same pipeline, for reading its logs again without moving this run's counts.
    pub fn aside(&self, form: Form) -> Arc<Self> {
        Self::new(&self.agent.aside(), self.plan.clone(), form)
    }

    pub fn moves_cursors(&self) -> bool {
        matches!(self.form, Form::Service | Form::Once)
    }

    /// How this run places the stream's rows of `day` in `output`.
    pub fn placement(&self, output: Output, stream: &Stream, day: Option<Date>) -> Placement {
        let is_apart = super::streams::is_its_own(stream) || !self.plan.set.is_empty();
        let shipper = if is_apart { stream.origin.to_string() } else { stream.host.clone() };
        Placement { shipper, day, ..self.placings[output as usize].clone() }
    }

    /// Whether the stream's rows of `day`, or of any day, went where this run would not find them.
    pub fn went_elsewhere(&self, output: Output, stream: &Stream, day: Option<Date>) -> bool {
        let present = self.placement(output, stream, day);
        let others = self.placements.others_than(&present);
        others.iter().any(|other| other.is_elsewhere_than(&present) && (day.is_none() || other.day == day))
    }
}

/// What all of a plan's placements in `output` share.
fn placing(plan: &Plan, output: Output) -> Placement {
    let (target, template, fields) = match (output, &plan.warehouse, &plan.search) {
        (Output::Warehouse, Some(warehouse), _) => {
            let fields = plan.transform.definitions(|field| warehouse.partitioning.uses(field));
            (warehouse.store.url(""), warehouse.settings.partition.clone().unwrap_or_default(), fields)
        }
        (Output::Elasticsearch, _, Some(search)) => {
            let mut fields = plan.transform.definitions(|field| search.documents.is_placed_by(field));
            fields.extend(search.settings.id_field.iter().map(|field| format!("; id_field = {field}")));
            (String::new(), search.settings.index.clone(), fields)
        }
        _ => Default::default(),
    };
    let (settings, transform) = (plan.transform.time_fingerprint(), super::memory::fingerprint(plan));
    Placement { output, target, shipper: String::new(), day: None, template, settings, fields, transform }
}
