//! One folder of a partition template: its key, its name for a row, and its value from a name.

use std::sync::LazyLock;

use regex::Regex;

use super::name::{self, DEFAULT_PARTITION};
use super::period;
use crate::row::{FieldId, Row, Schema};
use crate::template::{Part, Template};
use crate::warehouse::layout::is_hive_name;

/// Bytes in one folder's name, on HDFS and on local file systems.
const LONGEST_FOLDER: usize = 255;
/// The metastore's limit on `key=value/key=value/...`.
const LONGEST_PARTITION_NAME: usize = 767;
/// Room for the default partition's name, and for the digest of a long value.
const LEAST_VALUE_ROOM: usize = 32;

#[derive(Clone, Debug)]
pub struct Level {
    /// `None` for a constant folder with no `=`, which is only part of the path.
    pub key: Option<String>,
    /// `key=`, or nothing for a bare folder.
    prefix: String,
    /// Each of its `Part::Time`s is one directive.
    value: Template,
    /// Matches the values, with one group for each directive of the event time.
    shape: Regex,
    /// As `shape`, but prefers short matches. Where the two differ, a value can be read in two ways.
    lazy_shape: Regex,
    limit: usize,
    name: String,
}

impl Level {
    /// Cuts a template at each `/`, also inside a time's format.
    pub fn split(parts: &[Part], schema: &Schema) -> Result<Vec<Self>, String> {
        let mut folders = vec![Vec::new()];
        for part in parts.iter().flat_map(split_directives) {
            let Part::Literal(text) = &part else {
                extend_last(&mut folders, part);
                continue;
            };
            for (index, piece) in text.split('/').enumerate() {
                if index > 0 {
                    folders.push(Vec::new());
                }
                if !piece.is_empty() {
                    extend_last(&mut folders, Part::Literal(piece.to_owned()));
                }
            }
        }
        let share = (LONGEST_PARTITION_NAME / folders.len()).saturating_sub(1);
        folders.into_iter().map(|parts| Self::new(parts, share, schema)).collect()
    }

    /// `share` is this folder's part of the longest partition name.
    fn new(mut parts: Vec<Part>, share: usize, schema: &Schema) -> Result<Self, String> {
        let mut named = None;
        match parts.first_mut() {
            None => return Err("a folder has no name; remove the extra `/`".to_owned()),
            Some(Part::Literal(text)) if text.starts_with(['.', '_']) => {
                return Err(format!("the folder {text:?} begins with `.` or `_`, so no query would see it"));
            }
            Some(Part::Literal(text)) => {
                if let Some((key, value)) = text.split_once('=') {
                    named = Some(key.to_ascii_lowercase());
                    *text = value.to_owned();
                }
            }
            Some(_) => {}
        }
        let prefix = named.as_ref().map(|key| format!("{key}=")).unwrap_or_default();
        if parts == [Part::Literal(String::new())] {
            return Err(format!("the folder {prefix:?} has no value"));
        }
        let key = if named.is_some() { named } else { implied_key(&parts, schema)? };
        if let Some(key) = key.as_ref().filter(|key| !is_hive_name(key)) {
            return Err(format!(
                "{key:?} cannot be a partition key, which takes ASCII letters, digits and `_`; \
                 write the folder as `key=...`"
            ));
        }
        // The metastore's name spells out the key of a bare folder too.
        let key_length = key.as_ref().map_or(0, |key| key.len() + 1);
        let room = share.min(LONGEST_FOLDER).saturating_sub(key_length);
        if room < LEAST_VALUE_ROOM {
            return Err(format!(
                "the metastore takes {LONGEST_PARTITION_NAME} bytes for a partition's name; \
                 use fewer folders or shorter keys"
            ));
        }
        let (shape, lazy_shape) = (shape_of(&parts, "s")?, shape_of(&parts, "sU")?);
        let limit = prefix.len() + room;
        Ok(Self {
            key,
            prefix,
            value: Template::from_parts(parts),
            shape,
            lazy_shape,
            limit,
            name: String::new(),
        })
    }

    pub fn name_for(&mut self, row: &Row) -> &str {
        if self.value.update(row) {
            self.name.clone_from(&self.prefix);
            name::push_escaped(&mut self.name, self.value.rendered(), self.limit);
        }
        &self.name
    }

    /// The field that is all of this folder's value.
    pub fn field(&self) -> Option<FieldId> {
        let mut parts = self.value.parts().iter().filter(|part| **part != Part::Literal(String::new()));
        if let (Some(Part::Field(field)), None) = (parts.next(), parts.next()) { Some(*field) } else { None }
    }

    /// `None` unless some row could have a folder of this name.
    pub fn value_of(&self, folder: &str) -> Option<String> {
        let value = name::unescape(folder.strip_prefix(&self.prefix)?);
        let mut canonical = self.prefix.clone();
        name::push_escaped(&mut canonical, &value, self.limit);
        let fits = self.shape.is_match(if value == DEFAULT_PARTITION { "" } else { &value });
        (canonical == folder && (fits || name::was_cut(&value))).then_some(value)
    }

    /// Each directive of the event time, with what it printed in `value`, if that is beyond doubt.
    pub fn time_readings<'a>(&'a self, value: &'a str) -> Vec<(&'a str, &'a str)> {
        let texts = |shape: &Regex| -> Vec<&str> {
            let groups = shape.captures(value);
            groups
                .iter()
                .flat_map(|groups| groups.iter().skip(1).flatten())
                .map(|group| group.as_str())
                .collect()
        };
        let readings = texts(&self.shape);
        if name::was_cut(value) || readings != texts(&self.lazy_shape) {
            return Vec::new();
        }
        let directives = self.value.parts().iter().filter_map(|part| match part {
            Part::Time { field: None, format } => Some(format.as_str()),
            _ => None,
        });
        directives.zip(readings).collect()
    }
}

/// Turns a time into its directives and the text between them.
fn split_directives(part: &Part) -> Vec<Part> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("%[^A-Za-z%]*[A-Za-z%]|[^%]+").expect("the pattern is valid"));
    let Part::Time { field, format } = part else { return vec![part.clone()] };
    let tokens = TOKEN.find_iter(format).map(|token| match token.as_str() {
        "%%" => Part::Literal("%".to_owned()),
        directive if directive.starts_with('%') => Part::Time { field: *field, format: directive.to_owned() },
        text => Part::Literal(text.to_owned()),
    });
    tokens.collect()
}

fn extend_last(folders: &mut [Vec<Part>], part: Part) {
    let Some(parts) = folders.last_mut() else { return };
    match (parts.last_mut(), part) {
        (Some(Part::Literal(text)), Part::Literal(more)) => text.push_str(&more),
        (_, part) => parts.push(part),
    }
}

/// A bare folder is named after its one field, or after the finest unit of its time.
fn implied_key(parts: &[Part], schema: &Schema) -> Result<Option<String>, String> {
    let mut fields = Vec::new();
    let mut time_format = String::new();
    for part in parts {
        match part {
            Part::Literal(_) => {}
            Part::Field(field) => fields.push(*field),
            Part::Time { format, .. } => time_format.push_str(format),
        }
    }
    match (fields.as_slice(), time_format.is_empty()) {
        ([], true) => Ok(None),
        ([], false) => Ok(Some(period::finest_unit(&time_format).to_owned())),
        ([field], true) => Ok(Some(schema.fields[*field].name.to_ascii_lowercase())),
        _ => Err("a folder made of several values needs a key, as in `key={a}-{b}`".to_owned()),
    }
}

fn shape_of(parts: &[Part], flags: &str) -> Result<Regex, String> {
    let pieces = parts.iter().map(|part| match part {
        Part::Literal(text) => regex::escape(text),
        Part::Time { field: None, format } => format!("({})", period::pattern(format)),
        Part::Field(_) | Part::Time { .. } => ".*".to_owned(),
    });
    Regex::new(&format!("(?{flags})^{}$", pieces.collect::<String>())).map_err(|error| error.to_string())
}
