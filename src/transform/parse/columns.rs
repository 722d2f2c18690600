//! What the formats with `columns` share: the list itself, its place in a header, and short records.

use std::sync::Arc;

use super::Mismatch;
use crate::config::problem::Problems;
use crate::config::transform::shapes::Short;
use crate::config::transform::{ColumnSettings, ParseSettings};
use crate::row::{FieldId, Kind};
use crate::transform::fields::{Fields, name_from};

pub struct Column {
    /// Its name in a header, or its path in JSON.
    pub source: String,
    pub field: FieldId,
}

/// Adds the field of each of `listed`, which are the items of `key`.
pub fn add(
    listed: &[Short<ColumnSettings>],
    key: &str,
    fields: &mut Fields,
    problems: &mut Problems,
) -> Vec<Column> {
    let mut columns: Vec<Column> = Vec::new();
    for (index, Short(column)) in listed.iter().enumerate() {
        let (source, name) = match &column.from {
            Some(source) => (source.clone(), column.name.clone()),
            None => (column.name.clone(), name_from(&column.name)),
        };
        let field = if columns.iter().any(|earlier| earlier.source == source) {
            Err(format!("{source:?} is listed twice"))
        } else {
            let remedy =
                |error| format!("{error}; a column is renamed by {{ name = \"...\", from = {source:?} }}");
            fields.add(&name, Kind::String).map_err(remedy)
        };
        columns.extend(problems.check(format!("{key}.{index}"), field).map(|field| Column { source, field }));
    }
    columns
}

/// The `columns` of a format that needs them. `example` shows some.
pub fn required(
    settings: &ParseSettings,
    key: &str,
    example: &str,
    fields: &mut Fields,
    problems: &mut Problems,
) -> Option<Vec<Column>> {
    let listed = settings.columns.as_ref().filter(|columns| !columns.is_empty());
    let remedy =
        format!("list the columns, as in `columns = {example}`: a table's columns cannot depend on its rows");
    let listed = problems.check(key, listed.ok_or(remedy))?;
    Some(add(listed, &format!("{key}.columns"), fields, problems))
}

/// Where `source` is among a header's `names`. Letter case and punctuation count only to break a tie.
pub fn position(source: &str, names: &[impl AsRef<str>]) -> Option<usize> {
    let loose = name_from(source);
    let is_like = |name: &str| !loose.is_empty() && name_from(name).eq_ignore_ascii_case(&loose);
    let exact = names.iter().position(|name| name.as_ref() == source);
    exact.or_else(|| names.iter().position(|name| is_like(name.as_ref())))
}

/// The field, if any, that takes each of a header's `names`.
pub fn match_up(columns: &[Column], names: &[impl AsRef<str>]) -> Vec<Option<FieldId>> {
    let mut fields = vec![None; names.len()];
    for column in columns {
        if let Some(at) = position(&column.source, names) {
            fields[at] = Some(column.field);
        }
    }
    fields
}

/// The header in force, which alone decides the layout of the records after it.
#[derive(Default)]
pub struct Header {
    text: Option<Arc<str>>,
    layout: Option<Layout>,
}

#[derive(Default)]
pub struct Layout {
    /// The field that each of a record's values goes to.
    pub fields: Vec<Option<FieldId>>,
    /// Where a W3C record has its date and its time of day.
    pub time_parts: [Option<usize>; 2],
}

impl Header {
    pub fn new(text: Option<Arc<str>>) -> Self {
        Self { text, layout: None }
    }

    pub fn text(&self) -> Option<&Arc<str>> {
        self.text.as_ref()
    }

    /// `work_out` runs once for each header.
    #[inline]
    pub fn layout(&mut self, work_out: impl FnOnce(&str) -> Layout) -> Option<&Layout> {
        let text = self.text.as_ref()?;
        Some(self.layout.get_or_insert_with(|| work_out(text)))
    }
}

/// `min_columns`.
pub struct Minimum {
    pub count: usize,
    complaint: String,
}

impl Minimum {
    pub fn of(settings: &ParseSettings) -> Self {
        let count = settings.min_columns.unwrap_or(0);
        Self { count, complaint: format!("there are fewer than {count} columns") }
    }

    #[inline]
    pub fn check(&self, count: usize, text: &str) -> Result<(), Mismatch<'_>> {
        if count < self.count {
            Err(Mismatch { reason: &self.complaint, at: Some(text.len()) })
        } else {
            Ok(())
        }
    }
}

/// TOML's single quotes keep `'\t'` as two characters, and nobody means those.
pub fn delimiter<'a>(setting: Option<&'a str>, default: &'a str) -> &'a str {
    match setting {
        Some(r"\t") => "\t",
        other => other.unwrap_or(default),
    }
}
