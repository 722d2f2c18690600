//! Rows into documents. A document is one line of JSON whatever its row holds, and depends on
//! nothing but the row and the configuration.

use std::sync::Arc;

use super::batch::{Batch, OnConflict};
use super::index_name::IndexNames;
use super::mapping::{self, Property, TIMESTAMP};
use crate::config::elasticsearch::ElasticsearchSettings;
use crate::config::problem::{Problems, find_field};
use crate::json::{push_field, push_int, push_rfc3339, push_string, push_value};
use crate::pen::{Pen, Snippet};
use crate::position::Origin;
use crate::row::{Cell, FieldId, Role, Row, Schema, Value};

/// One longer id would fail the whole request.
const LONGEST_ID: usize = 512;

#[derive(Clone)]
pub struct Documents {
    pub(super) names: IndexNames,
    pub(super) properties: Vec<Property>,
    /// Each field with its `,"name":`.
    keys: Vec<(FieldId, Snippet)>,
    /// A field that is itself named `@timestamp`. The row's time goes before it.
    own_timestamp: Option<(FieldId, Snippet)>,
    id_field: Option<(FieldId, String)>,
    on_conflict: OnConflict,
    /// The action line for the current index, up to the id.
    action: Vec<u8>,
    opening: Opening,
    id: String,
}

/// How each document of one stream begins: all of `@origin` but the offset's digits.
#[derive(Clone)]
struct Opening {
    fields: Vec<(&'static str, FieldId)>,
    origin: Option<Origin>,
    text: Vec<u8>,
}

impl Documents {
    pub fn compile(
        settings: &ElasticsearchSettings,
        schema: &Schema,
        problems: &mut Problems,
    ) -> Option<Self> {
        let known_problems = problems.0.len();
        let names = problems.check("elasticsearch.index", IndexNames::parse(&settings.index, schema));
        let properties = mapping::properties(settings, schema, problems);
        let id_field = settings.id_field.as_ref().and_then(|name| {
            let field = problems.check("elasticsearch.id_field", find_field(schema, name))?;
            // The built-in `row_id` is the id that a document has anyway.
            (Some(field) != built_in(schema, "row_id")).then(|| (field, name.clone()))
        });
        let (own_timestamp, others): (Vec<_>, Vec<_>) =
            properties.iter().partition(|property| property.name == TIMESTAMP);
        let member = |property: &&Property| (property.field, Snippet::new(&key(&property.name)));
        let mut documents = Self {
            names: names.filter(|_| problems.0.len() == known_problems)?,
            keys: others.iter().map(member).collect(),
            own_timestamp: own_timestamp.first().map(member),
            properties,
            id_field,
            on_conflict: OnConflict::Keep,
            action: Vec::new(),
            opening: Opening::new(schema),
            id: String::new(),
        };
        documents.set_replace(false);
        Some(documents)
    }

    pub fn needs_time(&self) -> bool {
        self.names.needs_time()
    }

    /// Whether a document, its id or its index depends on `field`.
    pub fn uses(&self, field: FieldId) -> bool {
        self.properties.iter().any(|property| property.field == field)
            || self.opening.fields.iter().any(|(_, used)| *used == field)
            || self.is_placed_by(field)
    }

    /// Whether a document's id or index depends on `field`.
    pub fn is_placed_by(&self, field: FieldId) -> bool {
        self.id_field.as_ref().is_some_and(|(used, _)| *used == field) || self.names.uses(field)
    }

    /// Whether `_id` comes from a field, so that a later row replaces an earlier one.
    pub fn replaces_rows(&self) -> bool {
        self.id_field.is_some()
    }

    /// Makes a record that is sent again replace its document, for records that can grow.
    pub fn set_replace(&mut self, replace: bool) {
        self.on_conflict = match (self.replaces_rows(), replace) {
            (true, _) => OnConflict::Supersede,
            (false, true) => OnConflict::Complete,
            (false, false) => OnConflict::Keep,
        };
        self.prepare_action();
    }

    #[inline]
    pub fn index_of(&mut self, row: &Row) -> &Arc<str> {
        if self.names.update(row) {
            self.prepare_action();
        }
        self.names.current()
    }

    /// Adds `row` for the index last given by [`Self::index_of`]. An error is a reason to reject the
    /// row, and leaves the batch as it was.
    #[inline]
    pub fn append(&mut self, row: &Row, batch: &mut Batch) -> Result<(), String> {
        if self.opening.origin != Some(row.origin) {
            self.opening.prepare(row);
        }
        if let Some((field, name)) = &self.id_field {
            self.id.clear();
            row.get(*field).push_to(&mut self.id);
            match self.id.len() {
                0 => return Err(format!("the id field `{name}` is empty")),
                1..=LONGEST_ID => {}
                _ => return Err(format!("the id field `{name}` is over {LONGEST_ID} bytes")),
            }
            self.push(row, self.id.as_bytes(), batch, |out| push_string(out, &self.id));
        } else {
            let id = row.id();
            let mut quoted = [b'"'; 34];
            quoted[1..33].copy_from_slice(id.as_bytes());
            self.push(row, id.as_bytes(), batch, |out| out.extend_from_slice(&quoted));
        }
        Ok(())
    }

    #[inline]
    fn push(&self, row: &Row, id: &[u8], batch: &mut Batch, push_id: impl FnOnce(&mut Vec<u8>)) {
        batch.push(self.names.current(), id, self.on_conflict, |out| {
            out.extend_from_slice(&self.action);
            push_id(out);
            out.extend_from_slice(b"}}\n");
            let start = out.len();
            self.push_document(row, out);
            start
        });
    }

    #[inline(never)]
    fn push_document(&self, row: &Row, out: &mut Vec<u8>) {
        let mut pen = Pen::new(out);
        pen.extend(&self.opening.text);
        push_int(&mut pen, row.record.offset as i64);
        pen.push(b'}');
        if let Some(moment) = row.time {
            pen.extend(br#","@timestamp":"#);
            push_rfc3339(&mut pen, moment);
        } else if let Some(member) = &self.own_timestamp {
            push_unless_null(&mut pen, member, row);
        }
        for member in &self.keys {
            push_unless_null(&mut pen, member, row);
        }
        pen.extend(b"}\n");
    }

    fn prepare_action(&mut self) {
        let verb = if self.on_conflict == OnConflict::Keep { "create" } else { "index" };
        self.action.clear();
        for piece in [r#"{""#, verb, r#"":{"_index":""#, self.names.current(), r#"","_id":"#] {
            self.action.extend_from_slice(piece.as_bytes());
        }
    }
}

impl Opening {
    fn new(schema: &Schema) -> Self {
        let fields = ["host", "stream"].into_iter().filter_map(|name| Some((name, built_in(schema, name)?)));
        Self { fields: fields.collect(), origin: None, text: Vec::new() }
    }

    /// The origin is a hash of the host and the stream, so they hold for as long as it does.
    fn prepare(&mut self, row: &Row) {
        self.origin = Some(row.origin);
        self.text = format!(r#"{{"@origin":{{"hash":"{}""#, row.origin).into_bytes();
        for (name, field) in &self.fields {
            let value = row.get(*field);
            if !matches!(value, Value::Null | Value::Text("")) {
                self.text.extend_from_slice(&key(name));
                push_value(&mut self.text, value);
            }
        }
        self.text.extend_from_slice(&key("offset"));
    }
}

#[inline(always)]
fn push_unless_null(pen: &mut Pen, (field, key): &(FieldId, Snippet), row: &Row) {
    if !matches!(row.cells[*field], Cell::Null) {
        pen.extend_snippet(key);
        push_field(pen, row, *field);
    }
}

fn key(name: &str) -> Vec<u8> {
    let mut key = vec![b','];
    push_string(&mut key, name);
    key.push(b':');
    key
}

fn built_in(schema: &Schema, name: &str) -> Option<FieldId> {
    schema.fields.iter().position(|field| field.role == Role::BuiltIn && field.name == name)
}
