//! Remote files that are a table's: its columns, and what each file's folder says of its rows.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::civil::{Date, DateTime};

use super::bytes::Decoding;
use super::lines::Lines;
use super::partitions::{self, Partitions};
use super::{Reading, urls};
use crate::config::Config;
use crate::config::problem::Problems;
use crate::forms::backfill::{days_of, is_within_days};
use crate::hive;
use crate::pipeline::export::{self, Bound};
use crate::pipeline::plan::Plan;
use crate::pipeline::rebuild::{self, PARTITION_TIME};
use crate::pipeline::run::Run;
use crate::pipeline::streams;
use crate::record::Stream;
use crate::source::patterns::split_path;
use crate::warehouse::layout::{Format, Layout};
use crate::warehouse::partition::{DEFAULT_PARTITION, Partitioning};
use crate::warehouse::segment::Segment;
use crate::{refuse, retry};

/// A rebuilt document came from its log, so where the table lacks that name it has none.
const NO_STREAM: &str = r#""stream":null,"#;

pub struct Table {
    /// Takes the table's rows to the index, and nowhere else.
    pub plan: Plan,
    pub location: String,
    folders: Folders,
    decoding: Decoding,
}

enum Folders {
    /// Of another's table.
    Registered(Partitions),
    /// With the name of each field of the pipeline that wrote them.
    Own(Partitioning, Vec<String>),
}

impl Table {
    /// The table that `source.hive` names.
    pub fn to_export(config: &Config, plan: &Plan, patience: Duration) -> Result<Self> {
        let settings = plan.config.settings.source.hive.as_ref().context("`source.hive` is not set")?;
        let client = checked(config, plan, |problems| hive::Client::new(settings, problems))?;
        let table = retry::patiently(patience, || client.read_table())?;
        let bound = checked(config, plan, |problems| export::bind(plan, &table, problems))?;
        let registered = retry::patiently(patience, || client.read_partitions())?;
        if registered.is_empty() {
            tracing::warn!(
                pipeline = plan.name,
                "the table has no partitions; MSCK REPAIR TABLE adds its folders"
            );
        }
        let folders = Folders::Registered(Partitions::new(&table.layout.partition_keys, registered));
        let (plan, decoding) = with_lines(bound, table.layout, "", table.skipped.header);
        Ok(Self { plan, location: table.location, folders, decoding })
    }

    /// The pipeline's own.
    pub fn to_rebuild_from(config: &Config, plan: &Plan, patience: Duration) -> Result<Self> {
        let (Some(warehouse), Some(_)) = (&plan.warehouse, &plan.search) else {
            refuse!(
                "the FILE lies in the table of pipeline `{}`, which has no `[pipeline.elasticsearch]` to rebuild from it",
                plan.name
            );
        };
        let location = warehouse.store.url("");
        let described = match &warehouse.metastore {
            Some(metastore) => {
                retry::patiently(patience, || metastore.describe(&warehouse.layout, &location))?
            }
            None => None,
        };
        let mut layout = described.unwrap_or_else(|| warehouse.layout.clone());
        // What the pipeline wrote there is a field's text, which must not come back in base64.
        for column in layout.columns.iter_mut().filter(|column| column.hive_type == "binary") {
            "string".clone_into(&mut column.hive_type);
        }
        let names = plan.transform.schema().fields.iter().map(|field| field.name.clone()).collect();
        let (plan, decoding) = if layout.format == Format::Raw {
            tracing::warn!(
                pipeline = plan.name,
                "a raw table keeps no ids, so a row that is still in the index is doubled"
            );
            (Plan { warehouse: None, ..plan.clone() }, Decoding::Log)
        } else {
            with_lines(
                checked(config, plan, |problems| rebuild::bind(plan, &layout, problems))?,
                layout,
                NO_STREAM,
                0,
            )
        };
        Ok(Self { plan, location, folders: Folders::Own(warehouse.partitioning.clone(), names), decoding })
    }

    pub fn holds(&self, url: &str) -> bool {
        urls::below(url, &self.location).is_some()
            || matches!(&self.folders, Folders::Registered(partitions) if partitions.hold(url))
    }

    /// The folders that hold all its rows of the run's days.
    pub(super) fn roots(&self, run: &Run) -> Vec<&str> {
        match &self.folders {
            Folders::Registered(partitions) => partitions.roots(run, &self.location),
            Folders::Own(..) => vec![&self.location],
        }
    }

    pub(super) fn reading<'a>(&'a self, run: &'a Run) -> Box<dyn Reading + 'a> {
        match &self.folders {
            Folders::Registered(partitions) => {
                Box::new(partitions::Files { run, partitions, decoding: &self.decoding })
            }
            Folders::Own(partitioning, names) => Box::new(OwnFiles { run, table: self, partitioning, names }),
        }
    }
}

fn with_lines(
    Bound { plan, members }: Bound,
    layout: Layout,
    opening: &'static str,
    header: usize,
) -> (Plan, Decoding) {
    let lines = Lines { layout, zone: plan.transform.zone().clone(), members, opening, header };
    (plan, Decoding::Table(Arc::new(lines)))
}

/// Reports what `compile` finds as faults of the configuration, with their lines.
fn checked<T>(config: &Config, plan: &Plan, compile: impl FnOnce(&mut Problems) -> Option<T>) -> Result<T> {
    let (mut config, mut problems) = (config.clone(), Problems::default());
    let compiled = compile(&mut problems);
    config.add_faults(Some(plan.config.index), problems);
    config.verdict()?;
    compiled.with_context(|| format!("pipeline `{}` cannot read the table", plan.name))
}

struct OwnFiles<'a> {
    run: &'a Run,
    table: &'a Table,
    partitioning: &'a Partitioning,
    names: &'a [String],
}

impl OwnFiles<'_> {
    /// The fields that `folder` gives its rows. `None` if it is no partition.
    fn fields(&self, folder: &str) -> Option<Vec<(String, String)>> {
        let values = self.partitioning.field_values(folder)?.into_iter();
        let given = values.filter(|(_, value)| value != DEFAULT_PARTITION);
        Some(given.map(|(field, value)| (self.names[field].clone(), value)).collect())
    }

    fn may_hold_days(&self, folder: &str) -> bool {
        let days = days_of(self.run);
        self.fields(folder).is_none_or(|fields| is_within_days(self.run, &fields))
            && self
                .partitioning
                .period(folder)
                .is_none_or(|(start, end)| start.date() <= *days.end() && end > (*days.start()).into())
    }
}

impl Reading for OwnFiles<'_> {
    fn enters(&self, folder: &str) -> bool {
        urls::below(folder, &self.table.location).is_none_or(|folder| self.may_hold_days(&folder))
    }

    fn name(&self, url: &str, date: Date) -> Result<Option<Stream>, String> {
        let (plan, location) = (&self.run.plan, &self.table.location);
        let path = urls::below(url, location).ok_or_else(|| format!("it does not lie in {location}"))?;
        let (folder, name) = split_path(&path);
        let mut fields = self.fields(folder).ok_or("its folder is not a partition of the table")?;
        if !self.may_hold_days(folder) {
            return Ok(None);
        }
        let day = Segment::parse(name).and_then(|segment| segment.day);
        let earliest = self.partitioning.period(folder).map(|(start, _)| start).max(day.map(DateTime::from));
        if day.is_some_and(|day| !days_of(self.run).contains(&day)) {
            return Ok(None);
        } else if matches!(self.table.decoding, Decoding::Log) {
            return streams::remote(plan, url, earliest.map_or(date, DateTime::date)).map(Some);
        }
        fields.extend(earliest.map(|time| (PARTITION_TIME.to_owned(), time.to_string())));
        let date = earliest.map(DateTime::date).or(plan.templates_need_time().then_some(date));
        Ok(Some(streams::table_file(plan, url, fields, date)))
    }

    fn decoding(&self) -> Decoding {
        self.table.decoding.clone()
    }

    fn needs_date(&self) -> bool {
        false
    }
}
