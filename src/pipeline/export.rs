//! Plans that index a table's rows: the export of any table, and the `rebuild` of an index from the
//! pipeline's own. None of them has a warehouse, so none can write to the table that it reads.

use std::sync::Arc;

use super::plan::{Plan, SearchPlan};
use crate::config::PipelineConfig;
use crate::config::elasticsearch::ElasticsearchSettings;
use crate::config::problem::Problems;
use crate::config::transform::TransformSettings;
use crate::hive::{self, ExistingTable};
use crate::row::{Field, Kind, Role, Schema};
use crate::source::reader::Cutting;
use crate::template::Template;
use crate::transform::{Context, Stored, Transform};
use crate::warehouse::format::types::ColumnType;
use crate::warehouse::layout::{Column, Format};

/// A double keeps this many decimal digits.
const DIGITS_OF_A_DOUBLE: u8 = 15;

/// A plan for reading a table, with the member of the JSON line that each column becomes, if any.
pub struct Bound {
    pub plan: Plan,
    pub members: Vec<Option<String>>,
}

impl Plan {
    pub fn is_export(&self) -> bool {
        self.config.settings.source.hive.is_some()
    }

    /// Whether this run reads the pipeline's own table.
    pub fn is_rebuild(&self) -> bool {
        self.config.settings.warehouse.is_some() && self.warehouse.is_none()
    }

    pub(super) fn over(
        &self,
        stored: &Stored,
        mut settings: TransformSettings,
        set: &[(String, String)],
        search: &ElasticsearchSettings,
        problems: &mut Problems,
    ) -> Option<Self> {
        // A partition's timestamp has no offset. It is in the zone that the table's own are read in.
        settings.timezone.get_or_insert_with(|| "UTC".to_owned());
        let context = Context { set, has_backfill_date: true };
        let transform = Arc::new(Transform::compile_for(Some(stored), &settings, &context, problems)?);
        let search = Some(SearchPlan::compile(search, &transform, problems)?);
        let cutting = Cutting { framing: transform.framing(), ..self.cutting };
        Some(Self { transform, search, cutting, warehouse: None, ..self.clone() })
    }
}

/// An export before the metastore is asked: all is checked but the keys that name fields.
pub(super) fn unbound(config: &PipelineConfig, context: &Context, problems: &mut Problems) -> Option<Plan> {
    let (settings, transform) = (&config.settings, &config.transform);
    let of_logs = [
        ("paths", !settings.paths.is_empty()),
        ("warehouse", settings.warehouse.is_some()),
        ("encoding", transform.encoding.is_some()),
        ("multiline", transform.multiline.is_some()),
        ("strip_thread_marker", transform.strip_thread_marker),
        ("replace", !transform.replace.is_empty()),
        ("parse", !transform.parse.is_empty()),
        ("path_fields", transform.path_fields.is_some()),
    ];
    for (key, _) in of_logs.iter().filter(|(_, is_given)| *is_given) {
        problems.add(*key, "does not go with `source.hive`, which takes a table's rows to Elasticsearch");
    }
    let mut bare = config.clone();
    let mut of_hive = Problems::default();
    hive::Client::new(&bare.settings.source.hive.take()?, &mut of_hive);
    of_hive.0.into_iter().for_each(|fault| problems.add(format!("source.{}", fault.key), fault.message));
    bare.transform = TransformSettings { timezone: transform.timezone.clone(), ..Default::default() };
    bare.settings.warehouse = None;
    if let Some(search) = &mut bare.settings.elasticsearch {
        (search.fields, search.rename, search.id_field) = Default::default();
        if Template::parse(&search.index, &Schema::default()).is_err() {
            search.index = format!("{}sample", search.index.split(['{', '}']).next().unwrap_or_default());
        }
    } else if config.is_whole {
        problems.add("source.hive", "needs `[pipeline.elasticsearch]`, where the table's rows go");
    }
    Some(Plan { config: config.clone(), ..Plan::compile(&bare, context, problems)? })
}

/// The table's columns and partition keys are the fields, which then pass the keys from `fields` on.
pub fn bind(plan: &Plan, table: &ExistingTable, problems: &mut Problems) -> Option<Bound> {
    let field = |column: &Column| {
        let kind = if table.layout.format == Format::Raw { Kind::Text } else { kind_of(column) };
        Field { name: column.name.clone(), kind, role: Role::Data }
    };
    let key = |column: &Column| Field { kind: kind_of(column), ..field(column) };
    let search = plan.config.settings.elasticsearch.as_ref()?;
    // JSON files spell a collection in JSON, which serves as a string.
    let is_readable =
        |column: &&Column| table.layout.format == Format::Json || !column.hive_type.contains('<');
    let columns = table.layout.columns.iter();
    let is_wanted =
        |column: &&Column| search.fields.as_ref().is_none_or(|names| names.contains(&column.name));
    let lost = columns.clone().filter(|column| !is_readable(column)).filter(is_wanted);
    let lost: Vec<_> = lost.map(|column| format!("`{}`", column.name.escape_debug())).collect();
    if !lost.is_empty() {
        let remedy = "list only the other columns in `fields`";
        let fault = format!("arrays, maps and structs cannot be exported ({}); {remedy}", lost.join(", "));
        problems.add("elasticsearch.fields", fault);
        return None;
    }
    let stored = Stored {
        columns: columns.clone().filter(is_readable).map(field).collect(),
        from_path: table.partition_columns.iter().map(key).collect(),
    };
    let plan = plan.over(&stored, plan.config.transform.clone(), &plan.set, search, problems)?;
    let members = columns.map(|column| is_readable(&column).then(|| column.name.clone())).collect();
    Some(Bound { plan, members })
}

fn kind_of(column: &Column) -> Kind {
    match ColumnType::of(column) {
        ColumnType::Int { .. } => Kind::Int,
        ColumnType::Float | ColumnType::Double => Kind::Float,
        ColumnType::Decimal { precision: ..=DIGITS_OF_A_DOUBLE, .. } => Kind::Float,
        ColumnType::Boolean => Kind::Bool,
        ColumnType::Timestamp => Kind::Timestamp,
        _ => Kind::String,
    }
}
