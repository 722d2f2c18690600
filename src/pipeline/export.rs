//! Plans that index a table's rows: the export of any table, and the rebuild of an index from the
//! pipeline's own. None of them has a warehouse, so none can write to the table that it reads.

use std::sync::Arc;

use super::plan::{Plan, SearchPlan};
use crate::config::PipelineConfig;
use crate::config::elasticsearch::ElasticsearchSettings;
use crate::config::problem::Problems;
use crate::config::transform::shapes::OneOrMany;
use crate::config::transform::{TimeSettings, TransformSettings};
use crate::hive::{self, ExistingTable};
use crate::row::{Field, FieldId, Kind, Role, Schema};
use crate::source::reader::Cutting;
use crate::template::Template;
use crate::transform::{Context, Stored, Transform};
use crate::warehouse::format::types::ColumnType;
use crate::warehouse::layout::{Column, Format, Layout};

/// The path field that gives rows their time where the table did not keep it. No document holds it.
pub const PARTITION_TIME: &str = "@partition_time";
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

    fn over(
        &self,
        stored: &Stored,
        settings: &TransformSettings,
        set: &[(String, String)],
        search: &ElasticsearchSettings,
        problems: &mut Problems,
    ) -> Option<Self> {
        let context = Context { set, has_backfill_date: true };
        let transform = Arc::new(Transform::compile_for(Some(stored), settings, &context, problems)?);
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
pub fn export(plan: &Plan, table: &ExistingTable, problems: &mut Problems) -> Option<Bound> {
    let field = |column: &Column| {
        let kind = if table.layout.format == Format::Raw { Kind::Text } else { kind_of(column) };
        Field { name: column.name.clone(), kind, role: Role::Data }
    };
    let key = |column: &Column| Field { kind: kind_of(column), ..field(column) };
    let stored = Stored {
        columns: table.layout.columns.iter().map(field).collect(),
        from_path: table.partition_columns.iter().map(key).collect(),
    };
    let mut settings = plan.config.transform.clone();
    let search = plan.config.settings.elasticsearch.as_ref()?;
    // A partition's timestamp has no offset, and the table's own are read in this zone too.
    settings.timezone.get_or_insert_with(|| "UTC".to_owned());
    let plan = plan.over(&stored, &settings, &plan.set, search, problems)?;
    Some(Bound { plan, members: stored.columns.into_iter().map(|column| Some(column.name)).collect() })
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

/// The same fields as `plan` has, read from its table. They have passed `filter`, `lookup`, `route`
/// and `redact` already, and must not pass them twice.
pub fn rebuild(plan: &Plan, layout: &Layout, problems: &mut Problems) -> Option<Bound> {
    let (schema, search) = (plan.transform.schema(), &plan.search.as_ref()?.settings);
    let mut kept: Vec<_> = layout.columns.iter().map(|column| schema.find(&column.name)).collect();
    let keeps_ids = kept.contains(&schema.find("row_id"));
    // A document's origin is one whole: without the id, its host and stream would be another's.
    let is_usable = |id: &FieldId| keeps_ids || schema.fields[*id].role == Role::Data;
    kept.iter_mut().for_each(|id| *id = id.filter(is_usable));
    let is_column = |name: &str| kept.contains(&schema.find(name));

    let original = &plan.config.transform;
    let mut settings = TransformSettings {
        fields: original.fields.clone(),
        types: original.types.clone(),
        timezone: Some(original.timezone.clone().unwrap_or_else(|| "UTC".to_owned())),
        ..Default::default()
    };
    let mut set = plan.set.clone();
    let in_folders = plan.warehouse.as_ref()?.partitioning.named_fields();
    let is_stored =
        |name: &str| is_column(name) || schema.find(name).is_some_and(|id| in_folders.contains(&id));
    set.retain(|(name, _)| !is_stored(name));
    settings.fields.retain(|name, _| !is_stored(name));
    let constants: Vec<_> = settings
        .fields
        .keys()
        .chain(set.iter().map(|(name, _)| name))
        .filter_map(|name| schema.find(name))
        .collect();
    settings.types.retain(|name, _| schema.find(name).is_some_and(|id| constants.contains(&id)));

    let is_known = |id: FieldId| {
        is_stored(&schema.fields[id].name)
            || constants.contains(&id)
            || (keeps_ids && schema.fields[id].name == "offset")
    };
    let others = schema.data_fields().filter(|(id, _)| !kept.contains(&Some(*id)) && !constants.contains(id));
    let mut stored = Stored {
        columns: kept.iter().flatten().map(|id| schema.fields[*id].clone()).collect(),
        from_path: others.map(|(_, field)| field.clone()).collect(),
    };
    if keeps_ids && !is_column("stream") {
        // Each line makes it null, or a document would claim to be from the table's file.
        stored.columns.extend(schema.find("stream").map(|id| schema.fields[id].clone()));
    }
    settings.time = stored_time(plan, &is_known, &mut stored);
    report_losses(plan, &is_known, problems)?;

    let every_field = || schema.data_fields().map(|(_, field)| field.name.clone()).collect();
    let search = ElasticsearchSettings {
        fields: Some(search.fields.clone().unwrap_or_else(every_field)),
        ..search.clone()
    };
    let members = kept.iter().map(|id| Some(schema.fields[(*id)?].name.clone())).collect();
    Some(Bound { plan: plan.over(&stored, &settings, &set, &search, problems)?, members })
}

fn stored_time(plan: &Plan, is_known: &dyn Fn(FieldId) -> bool, stored: &mut Stored) -> Option<TimeSettings> {
    let (schema, sources) = (plan.transform.schema(), plan.transform.time_fields()?);
    if !sources.iter().all(|id| is_known(*id)) {
        stored.from_path.push(Field {
            name: PARTITION_TIME.to_owned(),
            kind: Kind::String,
            role: Role::Data,
        });
        return Some(TimeSettings { field: OneOrMany::One(PARTITION_TIME.to_owned()), format: None });
    }
    // A timestamp column no longer has the format that it had in the log.
    let is_typed = |id: &FieldId| {
        let field = &schema.fields[*id];
        field.kind == Kind::Timestamp && stored.columns.contains(field)
    };
    let format = plan.config.transform.time.as_ref().and_then(|time| time.format.clone());
    Some(TimeSettings {
        field: OneOrMany::Many(sources.iter().map(|id| schema.fields[*id].name.clone()).collect()),
        format: format.filter(|_| !sources.iter().all(is_typed)),
    })
}

/// A lost field that names the index or the id is a fault, since documents would land beside their
/// old selves. Any other only earns a warning.
fn report_losses(plan: &Plan, is_known: &dyn Fn(FieldId) -> bool, problems: &mut Problems) -> Option<()> {
    let (schema, SearchPlan { settings, documents, .. }) = (plan.transform.schema(), plan.search.as_ref()?);
    let index = Template::parse(&settings.index, schema).ok()?;
    let id_field = schema.find(settings.id_field.as_deref().unwrap_or("row_id"))?;
    let mut lost = Vec::new();
    for (id, Field { name, role, .. }) in schema.fields.iter().enumerate().filter(|(id, _)| !is_known(*id)) {
        if index.uses(id) || (id == id_field && *role == Role::Data) {
            let key = if index.uses(id) { "elasticsearch.index" } else { "elasticsearch.id_field" };
            problems.add(key, format!("the table does not keep `{name}`, so it cannot rebuild this index"));
            return None;
        } else if *role == Role::Data && documents.uses(id) {
            lost.push(name.as_str());
        }
    }
    let (pipeline, fields) = (&plan.name, lost.join(", "));
    if !lost.is_empty() {
        tracing::warn!(pipeline, fields, "the table does not keep these fields, so the documents lack them");
    }
    if !is_known(id_field) {
        tracing::warn!(
            pipeline,
            "the table does not keep `row_id`, so a row that is still in the index is doubled"
        );
    }
    Some(())
}
