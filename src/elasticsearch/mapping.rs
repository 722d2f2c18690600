//! Which fields a document holds, under which names and with which types. No name or value that
//! these mappings meet makes the server refuse a document.

use serde_json::{Map, Value, json};

use crate::config::elasticsearch::ElasticsearchSettings;
use crate::config::problem::{Problems, find_field};
use crate::row::{FieldId, Kind, Schema};

pub(super) const TIMESTAMP: &str = "@timestamp";
const ORIGIN: &str = "@origin";
pub(super) const ORIGIN_HASH: &str = "@origin.hash";

/// Lucene refuses a term over 32,766 bytes, and a character takes at most four.
const LONGEST_KEYWORD: usize = 8191;

/// Names that the server keeps for itself.
const METADATA: [&str; 16] = [
    "_data_stream_timestamp",
    "_doc_count",
    "_feature",
    "_field_names",
    "_id",
    "_ignored",
    "_ignored_source",
    "_index",
    "_index_mode",
    "_nested_path",
    "_routing",
    "_seq_no",
    "_source",
    "_tier",
    "_type",
    "_version",
];

#[derive(Clone)]
pub(super) struct Property {
    pub field: FieldId,
    pub name: String,
    pub kind: Kind,
}

pub(super) fn properties(
    settings: &ElasticsearchSettings,
    schema: &Schema,
    problems: &mut Problems,
) -> Vec<Property> {
    let fields: Vec<FieldId> = match &settings.fields {
        None => schema.data_fields().map(|(field, _)| field).collect(),
        Some(names) => (names.iter().enumerate())
            .filter_map(|(at, name)| {
                problems.check(format!("elasticsearch.fields.{at}"), find_field(schema, name))
            })
            .collect(),
    };
    let mut properties: Vec<_> = (fields.into_iter())
        .map(|field| {
            let described = &schema.fields[field];
            Property { field, name: described.name.clone(), kind: described.kind }
        })
        .collect();
    for (old, new) in &settings.rename {
        let key = format!("elasticsearch.rename.{old}");
        let Some(field) = problems.check(&key, find_field(schema, old)) else { continue };
        match properties.iter_mut().find(|property| property.field == field) {
            Some(property) => property.name.clone_from(new),
            None => problems.add(key, format!("documents do not hold `{old}`; list it in `fields`")),
        }
    }
    flatten_impossible_paths(&mut properties);
    check_names(&properties, problems);
    properties
}

/// The server reads `a.b` as `b` inside an object `a`, which cannot be when `a` is a value or is blank.
fn flatten_impossible_paths(properties: &mut [Property]) {
    let names: Vec<_> = properties.iter().map(|property| property.name.clone()).collect();
    let is_taken = |path: &str| {
        names.iter().any(|name| name == path)
            || [TIMESTAMP, ORIGIN].contains(&path)
            || METADATA.contains(&path)
    };
    for Property { name, .. } in properties {
        if name.split('.').any(|step| step.trim().is_empty())
            || name.match_indices('.').any(|(dot, _)| is_taken(&name[..dot]))
        {
            *name = name.replace('.', "_");
        }
    }
}

fn check_names(properties: &[Property], problems: &mut Problems) {
    for (at, Property { name, .. }) in properties.iter().enumerate() {
        let fault = if name.trim().is_empty() {
            "is blank"
        } else if name == ORIGIN || METADATA.contains(&name.as_str()) {
            "is reserved"
        } else if properties[..at].iter().any(|earlier| earlier.name == *name) {
            "would be in a document twice"
        } else {
            continue;
        };
        let remedy = "change it in `rename`, or leave it out of `fields`";
        problems.add("elasticsearch.rename", format!("the field name `{name}` {fault}; {remedy}"));
    }
}

pub(super) fn mappings(properties: &[Property]) -> Value {
    let mut typed: Map<_, _> =
        properties.iter().map(|property| (property.name.clone(), mapping(property.kind))).collect();
    typed.insert(TIMESTAMP.to_owned(), mapping(Kind::Timestamp));
    let keyword = mapping(Kind::String);
    // The offset is for sorting, which doc values serve.
    let offset = json!({"type": "long", "index": false});
    typed.insert(
        ORIGIN.to_owned(),
        json!({"properties": {"host": keyword, "stream": keyword, "hash": keyword, "offset": offset}}),
    );
    json!({
        "date_detection": false,
        "dynamic_templates": [{"strings": {"match_mapping_type": "string", "mapping": keyword}}],
        "properties": typed,
    })
}

fn mapping(kind: Kind) -> Value {
    match kind {
        Kind::String => json!({"type": "keyword", "ignore_above": LONGEST_KEYWORD}),
        Kind::Text => json!({"type": "text", "norms": false}),
        Kind::Int => json!({"type": "long"}),
        Kind::Float => json!({"type": "double"}),
        Kind::Bool => json!({"type": "boolean"}),
        Kind::Timestamp => json!({"type": "date", "ignore_malformed": true}),
        Kind::Ip => json!({"type": "ip", "ignore_malformed": true}),
    }
}
