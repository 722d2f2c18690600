//! Builds the schema. Every name in it is safe in Hive and in Elasticsearch, and unique in any letter case.

use crate::config::problem::{Problems, suggestion};
use crate::row::{Field, FieldId, Kind, Role, Schema};

const BUILT_IN: [&str; 5] = ["host", "stream", "offset", "line", "row_id"];

#[derive(Default)]
pub struct Fields {
    pub schema: Schema,
    /// A faulty key kept its fields out, so a name that is not found may be no fault of its own.
    pub is_partial: bool,
    /// The fields of earlier formats, each of which the format being compiled may give too.
    shareable: Vec<FieldId>,
}

#[derive(Clone, Copy)]
pub struct BuiltIns {
    pub host: FieldId,
    pub stream: FieldId,
    pub offset: Option<FieldId>,
    pub line: Option<FieldId>,
    pub row_id: Option<FieldId>,
}

impl Fields {
    pub fn len(&self) -> usize {
        self.schema.fields.len()
    }

    pub fn add(&mut self, name: &str, kind: Kind) -> Result<FieldId, String> {
        if BUILT_IN.iter().any(|built_in| built_in.eq_ignore_ascii_case(name)) {
            return Err(format!("`{name}` is a built-in field; choose another name, such as `log_{name}`"));
        }
        if name.is_empty() || !name.bytes().all(is_name_byte) {
            return Err(format!("{name:?} cannot name a field: use ASCII letters, digits and `_`"));
        }
        self.add_unreserved(name, kind)
    }

    /// The one field of the `raw` format, which takes the built-in's place.
    pub fn add_line(&mut self) -> Result<FieldId, String> {
        self.add_unreserved("line", Kind::Text)
    }

    pub fn add_unreserved(&mut self, name: &str, kind: Kind) -> Result<FieldId, String> {
        let Some(field) = self.schema.find(name) else { return Ok(self.push(name, kind, Role::Data)) };
        let shared = self.shareable.iter().position(|shareable| *shareable == field);
        self.shareable.swap_remove(shared.ok_or_else(|| format!("there is already a field `{name}`"))?);
        let known = &mut self.schema.fields[field].kind;
        if *known == Kind::String {
            *known = kind;
        }
        Ok(field)
    }

    fn push(&mut self, name: &str, kind: Kind, role: Role) -> FieldId {
        self.schema.fields.push(Field { name: name.to_owned(), kind, role });
        self.len() - 1
    }

    pub fn end_format(&mut self, is_whole: bool) {
        self.is_partial |= !is_whole;
        self.shareable = (0..self.len()).collect();
    }

    pub fn end_parsed(&mut self) {
        self.shareable.clear();
    }

    pub fn add_built_ins(&mut self, may_show_line: bool) -> BuiltIns {
        let wants_line = may_show_line && self.schema.find("line").is_none();
        BuiltIns {
            host: self.push("host", Kind::String, Role::BuiltIn),
            stream: self.push("stream", Kind::String, Role::BuiltIn),
            offset: Some(self.push("offset", Kind::Int, Role::BuiltIn)),
            line: wants_line.then(|| self.push("line", Kind::Text, Role::BuiltIn)),
            row_id: Some(self.push("row_id", Kind::String, Role::BuiltIn)),
        }
    }

    /// Finds a data field that the setting at `key` names.
    pub fn find(&self, name: &str, key: &str, problems: &mut Problems) -> Option<FieldId> {
        let found = self.schema.find(name).filter(|field| self.schema.fields[*field].role == Role::Data);
        if found.is_none() && BUILT_IN.contains(&name) {
            problems.add(key, format!("`{name}` is built in, and is only for templates and columns"));
        } else if found.is_none() && !self.is_partial {
            let known = self.schema.data_fields().map(|(_, field)| field.name.as_str());
            problems.add(key, format!("no field is named `{name}`{}", suggestion(name, known)));
        }
        found
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Makes a field's name of a header or a path: `cs(User-Agent)` gives `cs_User_Agent`.
pub fn name_from(source: &str) -> String {
    let words = source.split(|letter: char| letter.is_ascii() && !is_name_byte(letter as u8));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}
