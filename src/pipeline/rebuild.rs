//! The plan that makes a pipeline's documents again from its own table.
//!
//! The stored rows have passed `filter`, `lookup`, `route` and `redact`, and must not pass them twice.

use super::export::Bound;
use super::plan::{Plan, SearchPlan};
use crate::config::elasticsearch::ElasticsearchSettings;
use crate::config::problem::Problems;
use crate::config::transform::shapes::OneOrMany;
use crate::config::transform::{TimeSettings, TransformSettings};
use crate::row::{Field, FieldId, Kind, Role, Schema};
use crate::template::Template;
use crate::transform::Stored;
use crate::warehouse::layout::Layout;

/// The path field that gives rows their time where the table did not keep it. No document holds it.
pub const PARTITION_TIME: &str = "@partition_time";

/// Where each of the pipeline's fields can still be found.
struct Kept<'a> {
    schema: &'a Schema,
    /// The field of each of the table's columns.
    columns: Vec<Option<FieldId>>,
    in_folders: Vec<FieldId>,
    /// Those of `fields` and `--set` that the table does not hold.
    constants: Vec<FieldId>,
    has_ids: bool,
}

impl<'a> Kept<'a> {
    fn of(plan: &'a Plan, layout: &Layout) -> Option<Self> {
        let schema = plan.transform.schema();
        let mut columns: Vec<_> = layout.columns.iter().map(|column| schema.find(&column.name)).collect();
        let has_ids = columns.contains(&schema.find("row_id"));
        // A document's origin is one whole: without the id, its host and stream would be another's.
        let is_usable = |id: &FieldId| has_ids || schema.fields[*id].role == Role::Data;
        columns.iter_mut().for_each(|id| *id = id.filter(is_usable));
        let in_folders = plan.warehouse.as_ref()?.partitioning.named_fields();
        let names = plan.config.transform.fields.keys().chain(plan.set.iter().map(|(name, _)| name));
        let mut constants: Vec<_> = names.filter_map(|name| schema.find(name)).collect();
        constants.retain(|id| !columns.contains(&Some(*id)) && !in_folders.contains(id));
        Some(Self { schema, columns, in_folders, constants, has_ids })
    }

    fn is_column(&self, id: FieldId) -> bool {
        self.columns.contains(&Some(id))
    }

    fn is_constant(&self, name: &str) -> bool {
        self.schema.find(name).is_some_and(|id| self.constants.contains(&id))
    }

    fn knows(&self, id: FieldId) -> bool {
        self.is_column(id)
            || self.in_folders.contains(&id)
            || self.constants.contains(&id)
            || (self.has_ids && self.schema.fields[id].name == "offset")
    }

    /// Every field keeps its place in the mappings, so one that is lost is a path field with no value.
    fn stored(&self) -> Stored {
        let field = |id: FieldId| self.schema.fields[id].clone();
        // Each line makes it null, or a document would claim to be from the table's file.
        let stream = self.schema.find("stream").filter(|id| self.has_ids && !self.knows(*id));
        let others = self.schema.data_fields().map(|(id, _)| id);
        Stored {
            columns: self.columns.iter().flatten().copied().chain(stream).map(field).collect(),
            from_path: others
                .filter(|id| !self.is_column(*id) && !self.constants.contains(id))
                .map(field)
                .collect(),
        }
    }
}

pub fn bind(plan: &Plan, layout: &Layout, problems: &mut Problems) -> Option<Bound> {
    let (kept, original) = (Kept::of(plan, layout)?, &plan.config.transform);
    report_losses(plan, &kept, problems)?;
    let mut stored = kept.stored();
    let mut settings = TransformSettings {
        fields: original.fields.clone(),
        types: original.types.clone(),
        time: stored_time(plan, &kept, &mut stored),
        timezone: original.timezone.clone(),
        ..Default::default()
    };
    let mut set = plan.set.clone();
    set.retain(|(name, _)| kept.is_constant(name));
    settings.fields.retain(|name, _| kept.is_constant(name));
    settings.types.retain(|name, _| kept.is_constant(name));

    let search = &plan.search.as_ref()?.settings;
    let every_field = || kept.schema.data_fields().map(|(_, field)| field.name.clone()).collect();
    let fields = Some(search.fields.clone().unwrap_or_else(every_field));
    let search = ElasticsearchSettings { fields, ..search.clone() };
    let members = kept.columns.iter().map(|id| Some(kept.schema.fields[(*id)?].name.clone())).collect();
    Some(Bound { plan: plan.over(&stored, settings, &set, &search, problems)?, members })
}

fn stored_time(plan: &Plan, kept: &Kept, stored: &mut Stored) -> Option<TimeSettings> {
    let (fields, sources) = (&kept.schema.fields, plan.transform.time_fields()?);
    if !sources.iter().all(|id| kept.knows(*id)) {
        stored.from_path.push(Field {
            name: PARTITION_TIME.to_owned(),
            kind: Kind::String,
            role: Role::Data,
        });
        return Some(TimeSettings { field: OneOrMany::One(PARTITION_TIME.to_owned()), format: None });
    }
    // A stored timestamp no longer has the format that it had in the log.
    let is_typed = |id: &FieldId| fields[*id].kind == Kind::Timestamp && !kept.constants.contains(id);
    let format = plan.config.transform.time.as_ref().and_then(|time| time.format.clone());
    Some(TimeSettings {
        field: OneOrMany::Many(sources.iter().map(|id| fields[*id].name.clone()).collect()),
        format: format.filter(|_| !sources.iter().all(is_typed)),
    })
}

/// A lost field that names the index or the id is a fault, since documents would land beside their
/// old selves. Any other only earns a warning.
fn report_losses(plan: &Plan, kept: &Kept, problems: &mut Problems) -> Option<()> {
    let (schema, SearchPlan { settings, documents, .. }) = (plan.transform.schema(), plan.search.as_ref()?);
    let index = Template::parse(&settings.index, schema).ok()?;
    let id_field = schema.find(settings.id_field.as_deref().unwrap_or("row_id"))?;
    let mut lost = Vec::new();
    for (id, Field { name, role, .. }) in schema.fields.iter().enumerate().filter(|(id, _)| !kept.knows(*id))
    {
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
    if !kept.knows(id_field) {
        tracing::warn!(
            pipeline,
            "the table does not keep `row_id`, so a row that is still in the index is doubled"
        );
    }
    Some(())
}
