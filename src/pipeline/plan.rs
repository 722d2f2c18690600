//! A pipeline's settings, checked and compiled, with its clients made but not yet connected.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Regex;

use crate::config::agent::PipelineSettings;
use crate::config::problem::Problems;
use crate::config::{Config, Invalid, PipelineConfig};
use crate::elasticsearch::{self, Documents, Search};
use crate::hive::{self, Metastore};
use crate::source::patterns::{Exclusion, Pattern, Patterns};
use crate::source::progress::Output;
use crate::source::reader::Cutting;
use crate::transform::{Context, Transform};
use crate::warehouse::layout::{Format, Layout};
use crate::warehouse::partition::Partitioning;
use crate::warehouse::store::{self, Store};

/// Rows index their line with 32 bits, and a line may triple when it is decoded.
const LONGEST_LINE: u64 = 1 << 30;

#[derive(Clone)]
pub struct Plan {
    pub name: String,
    pub config: PipelineConfig,
    pub patterns: Patterns,
    pub stream: Option<Regex>,
    pub since: Option<Timestamp>,
    pub cutting: Cutting,
    /// The `--set` values, which are part of every origin.
    pub set: Vec<(String, String)>,
    pub transform: Arc<Transform>,
    pub warehouse: Option<WarehousePlan>,
    pub search: Option<SearchPlan>,
}

#[derive(Clone)]
pub struct WarehousePlan {
    pub settings: crate::config::warehouse::WarehouseSettings,
    pub store: Arc<dyn Store>,
    pub partitioning: Partitioning,
    /// What the configuration asks for. An existing table may have another.
    pub layout: Layout,
    pub metastore: Option<Arc<dyn Metastore>>,
}

#[derive(Clone)]
pub struct SearchPlan {
    pub settings: crate::config::elasticsearch::ElasticsearchSettings,
    pub documents: Documents,
    pub client: Arc<dyn Search>,
}

/// Compiles every pipeline, and reports every fault of the file at once. `context_of` gives what the
/// command line adds to the pipeline of that name.
pub fn compile_all<'a>(
    config: &Config,
    context_of: impl Fn(&str) -> Context<'a>,
) -> Result<Vec<Plan>, Invalid> {
    let mut checked = config.clone();
    let (mut plans, mut names) = (Vec::new(), HashSet::new());
    for pipeline in &config.pipelines {
        let mut problems = Problems::default();
        if !names.insert(&pipeline.settings.name) {
            problems.add("name", "another pipeline has this name");
        }
        plans.extend(Plan::compile(pipeline, &context_of(&pipeline.settings.name), &mut problems));
        checked.add_faults(Some(pipeline.index), problems);
    }
    let mut problems = Problems::default();
    if let Some(host) = &config.agent.host {
        problems.check("host", super::host::check(host));
    }
    checked.add_faults(None, problems);
    checked.verdict().map(|()| plans)
}

impl Plan {
    pub fn compile(config: &PipelineConfig, context: &Context, problems: &mut Problems) -> Option<Self> {
        let settings = &config.settings;
        if settings.source.hive.is_some() {
            return super::export::unbound(config, context, problems);
        }
        let is_name_letter = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
        if !(1..=100).contains(&settings.name.len())
            || settings.name.starts_with('.')
            || !settings.name.chars().all(is_name_letter)
        {
            problems.add("name", "must be 1 to 100 letters, digits, `-`, `_` or `.`");
        }
        if settings.max_line_bytes.0 > LONGEST_LINE {
            problems.add("max_line_bytes", "must be 1GiB at most");
        }
        let patterns = Patterns {
            paths: settings
                .paths
                .keyed("paths")
                .filter_map(|(key, glob)| problems.check(key, Pattern::new(glob)))
                .collect(),
            exclude: settings
                .exclude
                .keyed("exclude")
                .filter_map(|(key, glob)| problems.check(key, Exclusion::new(glob)))
                .collect(),
        };
        let stream =
            settings.stream.as_ref().and_then(|pattern| problems.check("stream", stream_pattern(pattern)));
        let transform =
            config.has_whole_transform.then(|| Transform::compile(&config.transform, context, problems));
        let Some(transform) = transform.flatten().filter(|_| config.is_whole).map(Arc::new) else {
            check_addresses(settings, problems);
            return None;
        };
        if settings.warehouse.is_none() && settings.hive.is_some() {
            problems.add("hive", "needs `[pipeline.warehouse]`, which holds the table's files");
        }
        let since = settings
            .since
            .as_ref()
            .and_then(|since| problems.check("since", parse_since(since, transform.zone())));
        if since.is_some() && !transform.has_own_time() {
            problems.add("since", "needs rows with a time; add `time`");
        }
        check_completion(settings, &transform, problems);
        let warehouse = compile_warehouse(config, &transform, problems);
        let search = settings
            .elasticsearch
            .as_ref()
            .and_then(|settings| SearchPlan::compile(settings, &transform, problems));
        let cutting =
            Cutting { framing: transform.framing(), max_line_bytes: settings.max_line_bytes.0 as usize };
        let set = context.set.to_vec();
        Some(Self {
            name: settings.name.clone(),
            config: config.clone(),
            patterns,
            stream,
            since,
            cutting,
            set,
            transform,
            warehouse,
            search,
        })
    }

    pub fn outputs(&self) -> Vec<Output> {
        let warehouse = self.warehouse.as_ref().map(|_| Output::Warehouse);
        warehouse.into_iter().chain(self.search.as_ref().map(|_| Output::Elasticsearch)).collect()
    }

    /// The warehouse's URL, or the index template.
    pub fn target(&self, output: Output) -> String {
        let target = match output {
            Output::Warehouse => self.warehouse.as_ref().map(|warehouse| warehouse.store.url("")),
            Output::Elasticsearch => self.search.as_ref().map(|search| search.settings.index.clone()),
        };
        target.unwrap_or_default()
    }

    pub fn is_raw(&self) -> bool {
        self.warehouse.as_ref().is_some_and(|warehouse| warehouse.layout.format == Format::Raw)
    }

    /// Whether lines that cannot become rows go to `state_dir`, for want of a warehouse that parses.
    pub fn keeps_rejects_locally(&self) -> bool {
        self.warehouse.is_none() || self.is_raw()
    }

    pub fn templates_need_time(&self) -> bool {
        self.warehouse.as_ref().is_some_and(|warehouse| warehouse.partitioning.needs_time())
            || self.search.as_ref().is_some_and(|search| search.documents.needs_time())
    }

    pub fn prune_after(&self) -> Option<Duration> {
        self.config.settings.prune.as_ref().map(|prune| prune.after.0)
    }

    /// Why this pipeline cannot follow its `paths`, if it cannot.
    pub fn why_not_followable(&self) -> Option<String> {
        let name = &self.name;
        if self.outputs().is_empty() {
            Some(format!(
                "pipeline `{name}` has no output; add `[pipeline.warehouse]` or `[pipeline.elasticsearch]`"
            ))
        } else if let Some(field) = self.transform.missing_required().first() {
            Some(format!("pipeline `{name}` needs --set {field}=VALUE, which only --backfill takes"))
        } else if self.templates_need_time() && !self.transform.has_own_time() {
            Some(format!(
                "pipeline `{name}` has a template that needs a time, and its rows have none; add `time` \
                 (with `path_fields` for a date in the path), or ship with --backfill DATE FILE"
            ))
        } else {
            None
        }
    }
}

impl SearchPlan {
    pub fn compile(
        settings: &crate::config::elasticsearch::ElasticsearchSettings,
        transform: &Transform,
        problems: &mut Problems,
    ) -> Option<Self> {
        let mut documents = Documents::compile(settings, transform.schema(), problems)?;
        documents.set_replace(transform.framing().joining.is_some());
        let client = Arc::new(elasticsearch::Client::new(settings, &documents, problems)?);
        Some(Self { settings: settings.clone(), documents, client })
    }
}

/// What can be checked of the outputs when there are no fields to check them against.
fn check_addresses(settings: &crate::config::agent::PipelineSettings, problems: &mut Problems) {
    if let Some(warehouse) = &settings.warehouse {
        problems.check("warehouse.url", store::open(&warehouse.url, &warehouse.hdfs, &warehouse.s3));
    }
    if let Some(hive) = settings.hive.as_ref().filter(|hive| !hive.metastore.is_empty()) {
        hive::Client::new(hive, problems);
    }
}

fn compile_warehouse(
    config: &PipelineConfig,
    transform: &Transform,
    problems: &mut Problems,
) -> Option<WarehousePlan> {
    let settings = config.settings.warehouse.as_ref()?;
    let metastore = config.settings.hive.as_ref().and_then(|hive| hive::Client::new(hive, problems));
    if settings.format == Format::Raw {
        for key in transform.content_changing_keys() {
            problems.add(key, "would change the content, which `format = \"raw\"` copies byte for byte");
        }
    }
    let store = problems.check("warehouse.url", store::open(&settings.url, &settings.hdfs, &settings.s3));
    let partitioning = problems.check(
        "warehouse.partition",
        Partitioning::compile(settings.partition.as_deref(), transform.schema()),
    )?;
    let layout =
        Layout::wanted(settings, transform.schema(), &transform.default_columns(), &partitioning, problems)?;
    let metastore = metastore.map(|client| Arc::new(client) as Arc<dyn Metastore>);
    Some(WarehousePlan { settings: settings.clone(), store: store?, partitioning, layout, metastore })
}

fn check_completion(settings: &PipelineSettings, transform: &Transform, problems: &mut Problems) {
    let Some(complete) = &settings.complete else { return };
    if settings.warehouse.is_none() {
        problems.add("complete", "needs `[pipeline.warehouse]`, which holds the hosts' records");
    }
    if !transform.has_own_time() {
        problems.add("complete", "needs rows with a time; add `time`");
    }
    problems.check("complete.hosts", super::host::check_list(&complete.hosts));
}

fn stream_pattern(pattern: &str) -> Result<Regex, String> {
    match Regex::new(pattern) {
        Ok(regex) if regex.captures_len() > 1 => Ok(regex),
        Ok(_) => Err("needs a group in parentheses, whose match names the stream".to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

fn parse_since(value: &toml::Value, zone: &TimeZone) -> Result<Timestamp, String> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let local = || zone.to_timestamp(text.parse()?);
    text.parse()
        .or_else(|_| local())
        .map_err(|_| format!("{text:?} is not a time such as \"2026-03-14T10:00:00\""))
}
