//! Bytes in, rows out. A row depends only on its record, its stream, the header in force and the
//! configuration: never on the clock, the machine or how records were batched.

mod compile;
mod convert;
mod decode;
mod draft;
mod fields;
mod multiline;
mod parse;
mod rewrite;
mod rows;
mod rules;
mod spelling;
mod stored;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod time;

use std::sync::Arc;

use jiff::tz::TimeZone;
use regex::Regex;

pub use self::rows::{Mode, Outcome, Rejected, Rows};
pub use self::spelling::Spelling;
pub use self::stored::Stored;
pub use self::time::zone;
use crate::record::{Framing, Newline, Stream};
use crate::row::{FieldId, Moment, Schema};

/// What the command line adds to the configuration.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context<'a> {
    /// `--set`, which adds to or overrides `fields`.
    pub set: &'a [(String, String)],
    /// Rows get [`Stream::date`] at 00:00 when the pipeline has no time of its own.
    pub has_backfill_date: bool,
}

/// A pipeline's keys from `encoding` to `redact`, checked and compiled.
pub struct Transform {
    schema: Schema,
    default_columns: Vec<FieldId>,
    built_ins: fields::BuiltIns,
    /// The `row_id` that a table has kept, which a row then has in place of a new one.
    stored_id: Option<FieldId>,
    encoding: &'static encoding_rs::Encoding,
    framing: Framing,
    rewrite: rewrite::Rewrite,
    /// Tried in order. Never empty.
    formats: Vec<(parse::Parser, convert::Typing)>,
    /// For a record that no format took: types the fields of its path and the constants.
    unparsed: convert::Typing,
    path_pattern: Option<Regex>,
    /// A required field that `--set` lacks has no value.
    constants: Vec<(FieldId, Option<String>)>,
    clocks: time::Clocks,
    rules: rules::Rules,
    has_backfill_date: bool,
    time_fingerprint: String,
    /// The fields that `lookup` and `route` set, and a hash of those rules and their tables.
    ruled: (std::ops::Range<FieldId>, u64),
    content_changing_keys: Vec<&'static str>,
}

impl Transform {
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The parsed fields in order, then the results of `lookup` and `route`.
    pub fn default_columns(&self) -> Vec<FieldId> {
        self.default_columns.clone()
    }

    pub fn zone(&self) -> &TimeZone {
        &self.clocks.zone
    }

    /// Whether rows get their time from the line, the path or a constant.
    pub fn has_own_time(&self) -> bool {
        self.formats.iter().any(|(_, typing)| typing.event.is_some())
    }

    /// The fields that the event time is read from.
    pub fn time_fields(&self) -> Option<&[FieldId]> {
        self.formats.iter().find_map(|(_, typing)| Some(typing.event.as_ref()?.fields.as_slice()))
    }

    /// The time of every row in a file with these path fields, where the lines have no say in it.
    pub fn time_from_path(&self, path_fields: &[(String, String)]) -> Option<Moment> {
        let mut draft = self.draft(path_fields);
        let slot = self.unparsed.event.as_ref()?.read("", &mut draft, &self.clocks)?;
        Some(draft.moments[slot])
    }

    /// How a record writes its row's date, if the date is to be found in the record's own bytes.
    pub fn date_spelling(&self) -> Option<Spelling> {
        let spelling_of = |(parser, typing): &(parse::Parser, convert::Typing)| {
            let event =
                typing.event.as_ref().filter(|event| event.fields.len() == 1 && !parser.has_header())?;
            Spelling::of(self.clocks.format(event.slot))
        };
        let is_as_written = self.unparsed.event.is_none()
            && self.framing.newline == Newline::Byte
            && !self.rewrite.has_replacements();
        let first = spelling_of(self.formats.first()?).filter(|_| is_as_written)?;
        self.formats.iter().all(|format| spelling_of(format) == Some(first)).then_some(first)
    }

    pub fn framing(&self) -> Framing {
        self.framing.clone()
    }

    /// The fields captured from `path`, which is given less its compression suffix.
    pub fn path_fields(&self, path: &str) -> Result<Vec<(String, String)>, String> {
        let Some(pattern) = &self.path_pattern else { return Ok(Vec::new()) };
        let captures = pattern
            .captures(path)
            .ok_or_else(|| format!("`path_fields` ({pattern}) does not match {path:?}"))?;
        let captured = |name: &str| Some((name.to_owned(), captures.name(name)?.as_str().to_owned()));
        let fields: Vec<_> = pattern.capture_names().flatten().filter_map(captured).collect();
        match &self.unparsed.event {
            Some(event) if self.missing_required().is_empty() && self.time_from_path(&fields).is_none() => {
                Err(format!("in the path {path:?}, {}", event.complaint))
            }
            _ => Ok(fields),
        }
    }

    /// Text that changes when `time` or `timezone` does. It is kept in the state.
    pub fn time_fingerprint(&self) -> String {
        self.time_fingerprint.clone()
    }

    /// Text that changes when the configuration gives other values to the fields that `is_used` accepts.
    /// It is kept in the state.
    pub fn definitions(&self, is_used: impl Fn(FieldId) -> bool) -> String {
        let constants = self.constants.iter().filter(|(field, _)| is_used(*field));
        let spell = |(field, value): &(FieldId, Option<String>)| {
            format!("; {} = {:?}", self.schema.fields[*field].name, value.as_deref().unwrap_or_default())
        };
        let rules =
            self.ruled.0.clone().any(&is_used).then(|| format!("; lookup and route {:016x}", self.ruled.1));
        constants.map(spell).chain(rules).collect()
    }

    /// The required fields that `--set` did not give.
    pub fn missing_required(&self) -> Vec<String> {
        let missing = self.constants.iter().filter(|(_, value)| value.is_none());
        missing.map(|(field, _)| self.schema.fields[*field].name.clone()).collect()
    }

    /// The keys in use that an output of the source's own bytes cannot honour.
    pub fn content_changing_keys(&self) -> Vec<&'static str> {
        self.content_changing_keys.clone()
    }

    pub fn rows(self: &Arc<Self>, stream: &Stream, mode: Mode) -> Rows {
        Rows::new(self.clone(), stream, mode)
    }

    /// A row that holds only the path's fields and the constants.
    fn draft(&self, path_fields: &[(String, String)]) -> draft::Draft {
        let mut draft = draft::Draft::new(self.schema.fields.len(), self.clocks.len());
        let from_path = path_fields.iter().filter_map(|(name, value)| Some((self.schema.find(name)?, value)));
        let constants = self.constants.iter().filter_map(|(field, value)| Some((*field, value.as_ref()?)));
        for (field, value) in from_path.chain(constants) {
            draft.set(field, value);
        }
        draft
    }
}
