//! How a one-shot run ended, and what its exit status is.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::metrics::Health;
use crate::pipeline::run::{Form, Run};
use crate::pipeline::shipper::{Outlet, Shipper};
use crate::prune::Decision;
use crate::source::patterns::Obstacle;
use crate::state::rejects::LocalRejects;
use crate::warehouse::segment::REJECTED;

#[derive(Debug, Serialize)]
pub struct Summary {
    pub exit_status: u8,
    /// Why the exit status is not 0.
    pub problems: Vec<String>,
    pub seconds: f64,
    pub pipelines: Vec<PipelineSummary>,
    /// The files that `--prune` deleted, and those that it would have but for a reason.
    pub pruning: Vec<Decision>,
}

#[derive(Debug, Serialize)]
pub struct PipelineSummary {
    pub name: String,
    /// Of a backfill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub days: Option<String>,
    pub files: usize,
    pub bytes: u64,
    pub lines: u64,
    pub rows: u64,
    /// Rows of other days, or before `since`.
    pub left_alone: u64,
    pub rejected: u64,
    pub filtered: u64,
    pub values_nulled: u64,
    pub lost_bytes: u64,
    pub outputs: Vec<OutputSummary>,
    pub hive: Option<HiveSummary>,
    /// Where the rejects are, if there are any.
    pub rejects: Vec<String>,
    /// Files whose last line has no ending yet, and is left for a later run.
    pub unfinished_lines: Vec<String>,
    pub unreadable: Vec<Obstacle>,
    pub files_pruned: usize,
}

#[derive(Debug, Serialize)]
pub struct OutputSummary {
    pub name: &'static str,
    pub target: String,
    pub delivered: u64,
    pub already_there: u64,
    pub refused: u64,
    pub values_altered: u64,
    pub files_published: u64,
    pub undelivered_bytes: u64,
    #[serde(flatten)]
    pub trouble: Trouble,
}

#[derive(Debug, Serialize)]
pub struct HiveSummary {
    pub table: String,
    pub registered: u64,
    pub unregistered: usize,
    #[serde(flatten)]
    pub trouble: Trouble,
}

#[derive(Debug, Default, Serialize)]
pub struct Trouble {
    pub error: Option<String>,
    #[serde(skip)]
    is_refusal: bool,
}

impl Trouble {
    /// An error that was overcome is no trouble.
    fn of(health: &Health, is_behind: bool) -> Self {
        if is_behind {
            Self { error: health.error(), is_refusal: health.is_refused() }
        } else {
            Self::default()
        }
    }
}

impl PipelineSummary {
    pub fn of(shipper: &Shipper) -> Self {
        shipper.measure(SystemTime::now());
        let (plan, metrics, logs) = (&shipper.run.plan, &shipper.run.metrics, shipper.logs());
        let outputs: Vec<_> =
            shipper.outlets.iter().map(|outlet| OutputSummary::of(shipper, outlet)).collect();
        let hive = shipper.hive.as_ref().zip(plan.config.settings.hive.as_ref());
        let hive = hive.map(|((unregistered, health), settings)| HiveSummary {
            table: settings.table.clone(),
            registered: metrics.partitions_registered.get(),
            unregistered: unregistered.count(),
            trouble: Trouble::of(health, unregistered.count() > 0),
        });
        let unfinished_lines = logs.iter().filter_map(|log| {
            let state = log.state();
            let is_waiting =
                !state.holder.is_gone() && !state.holder.is_finished && state.holder.damage.is_none();
            (is_waiting && state.is_drained() && state.delivered() < state.holder.sketch.anchor)
                .then(|| state.holder.path.clone())
        });
        let is_refused = outputs.iter().any(|output| output.refused > 0);
        Self {
            name: plan.name.clone(),
            days: if let Form::Backfill(days) = &shipper.run.form {
                Some(super::days::spell(days))
            } else {
                None
            },
            files: logs.iter().filter(|log| !log.state().holder.is_gone()).count(),
            bytes: metrics.bytes_read.get(),
            lines: metrics.lines_read.get(),
            rows: metrics.rows_parsed.get(),
            left_alone: metrics.rows_left_alone.get(),
            rejected: metrics.rows_rejected.get(),
            filtered: metrics.rows_filtered.get(),
            values_nulled: metrics.values_nulled.get(),
            lost_bytes: metrics.lost_bytes.get(),
            rejects: rejects_places(&shipper.run, is_refused),
            outputs,
            hive,
            unfinished_lines: unfinished_lines.collect(),
            unreadable: shipper.obstacles().into_iter().chain(shipper.unstored_rejects()).collect(),
            files_pruned: 0,
        }
    }

    fn troubles(&self) -> impl Iterator<Item = &Trouble> {
        self.outputs.iter().map(|output| &output.trouble).chain(self.hive.iter().map(|hive| &hive.trouble))
    }

    fn problems(&self) -> Vec<String> {
        let because =
            |trouble: &Trouble| trouble.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        let mut problems = Vec::new();
        for output in self.outputs.iter().filter(|output| output.undelivered_bytes > 0) {
            let OutputSummary { name, undelivered_bytes, trouble, .. } = output;
            problems.push(format!("{undelivered_bytes} bytes have not reached {name}{}", because(trouble)));
        }
        if let Some(hive) = self.hive.as_ref().filter(|hive| hive.unregistered > 0) {
            problems.push(format!(
                "partitions are not registered ({}){}",
                hive.unregistered,
                because(&hive.trouble)
            ));
        }
        problems.extend(self.unreadable.iter().map(|Obstacle { path, reason }| format!("{path}: {reason}")));
        if self.lost_bytes > 0 {
            problems.push(format!("{} bytes were destroyed before they were delivered", self.lost_bytes));
        }
        let turned_away = self.rejected + self.outputs.iter().map(|output| output.refused).sum::<u64>();
        if 2 * turned_away > self.rows + self.left_alone + self.rejected + self.filtered {
            problems.push("most lines were rejected; `logferry preview FILE` shows why".to_owned());
        }
        problems.into_iter().map(|problem| format!("{}: {problem}", self.name)).collect()
    }
}

fn rejects_places(run: &Run, has_refused_rows: bool) -> Vec<String> {
    let (has_rejects, is_local) = (run.metrics.rows_rejected.get() > 0, run.plan.keeps_rejects_locally());
    let warehouse = run.plan.warehouse.as_ref().filter(|_| has_rejects && !is_local);
    let local = LocalRejects::new(&run.agent.state, &run.plan.name).path().display().to_string();
    let local = (has_refused_rows || (has_rejects && is_local)).then_some(local);
    warehouse.map(|warehouse| warehouse.store.url(REJECTED)).into_iter().chain(local).collect()
}

impl OutputSummary {
    fn of(shipper: &Shipper, Outlet { output, health, metrics, .. }: &Outlet) -> Self {
        let undelivered_bytes = metrics.lag_bytes.get() as u64;
        Self {
            name: output.name(),
            target: shipper.run.plan.target(*output),
            delivered: metrics.rows_delivered.get(),
            already_there: metrics.rows_already_there.get(),
            refused: metrics.rows_refused.get(),
            values_altered: metrics.values_altered.get(),
            files_published: metrics.files_published.get(),
            undelivered_bytes,
            trouble: Trouble::of(health, undelivered_bytes > 0),
        }
    }
}

impl Summary {
    pub fn new(
        pipelines: Vec<PipelineSummary>,
        pruning: Vec<Decision>,
        cut_short: Option<String>,
        took: Duration,
    ) -> Self {
        let mut problems: Vec<_> = pipelines.iter().flat_map(PipelineSummary::problems).collect();
        if let Some(days) = pipelines.first().and_then(|pipeline| pipeline.days.as_ref())
            && pipelines.iter().all(|pipeline| pipeline.rows == 0)
            && problems.is_empty()
            && cut_short.is_none()
        {
            problems.push(format!("no rows were found for {days}"));
        }
        problems.extend(cut_short.map(|reason| format!("the run is unfinished: {reason}")));
        let is_refused =
            pipelines.iter().flat_map(PipelineSummary::troubles).any(|trouble| trouble.is_refusal);
        let exit_status = if is_refused { 2 } else { u8::from(!problems.is_empty()) };
        Self { exit_status, problems, seconds: took.as_secs_f64(), pipelines, pruning }
    }
}
