//! The formats. A parser cuts a record into text cells or says where it stopped, in time linear in
//! the record's length. It never panics, whatever the record holds.

pub mod columns;
pub mod csv;
mod delimited;
mod greedy;
mod json;
mod log_format;
mod pattern;
mod w3c;
mod weblog;

use regex::CaptureLocations;

pub use self::columns::Header;
use self::csv::Csv;
use self::delimited::Delimited;
use self::json::Json;
use self::pattern::Pattern;
use self::w3c::W3c;
use self::weblog::Scanner;
use super::compile::refuse_unused;
use super::draft::Draft;
use super::fields::Fields;
use super::time::TimeFormat;
use crate::config::problem::Problems;
use crate::config::transform::{FormatName, ParseSettings};
use crate::row::FieldId;
use crate::scan::{count_special, find};

pub enum Parser {
    Raw(FieldId),
    Weblog(Scanner),
    Delimited(Delimited),
    Pattern(Pattern),
    Json(Json),
    Csv(Csv),
    W3c(W3c),
}

pub enum Parsed {
    Row {
        /// See [`crate::row::Row::plain`].
        is_plain: bool,
    },
    /// A header, a directive or a row with nothing in it.
    Header,
}

impl Parsed {
    /// A row of `text`, at least `outside_cells` of whose special bytes are in no `Cell::Text`.
    #[inline]
    fn row(text: &str, outside_cells: usize) -> Self {
        Self::Row { is_plain: count_special(text.as_bytes()) == outside_cells }
    }
}

#[derive(Clone, Copy)]
pub struct Mismatch<'a> {
    pub reason: &'a str,
    pub at: Option<usize>,
}

/// Refuses a carriage return from `from` on, in text that no field will keep: it may end lines there.
#[inline]
fn check_no_lines_are_hidden(text: &str, from: usize) -> Result<(), Mismatch<'static>> {
    let reason = "a carriage return is inside the line; lines must end in LF or CRLF";
    find(b'\r', text.as_bytes(), from).map_or(Ok(()), |at| Err(Mismatch { reason, at: Some(at) }))
}

/// What parsing one stream keeps between records.
pub struct State {
    pub header: Header,
    /// By the format's place in the list; only a regex uses its own.
    groups: Vec<Option<CaptureLocations>>,
}

impl State {
    pub fn new(formats: usize) -> Self {
        Self { header: Header::default(), groups: vec![None; formats] }
    }
}

impl Parser {
    pub fn compile(
        settings: &ParseSettings,
        key: &str,
        fields: &mut Fields,
        problems: &mut Problems,
    ) -> Option<Self> {
        refuse_stray_keys(settings, key, problems);
        match settings.format {
            FormatName::Raw => problems.check(key, fields.add_line()).map(Self::Raw),
            FormatName::Delimited => Delimited::compile(settings, key, fields, problems).map(Self::Delimited),
            FormatName::Regex => Pattern::compile(settings, key, fields, problems).map(Self::Pattern),
            FormatName::Json => Json::compile(settings, key, fields, problems).map(Self::Json),
            FormatName::Csv => Csv::compile(settings, key, fields, problems).map(Self::Csv),
            FormatName::W3c => W3c::compile(settings, key, fields, problems).map(Self::W3c),
            FormatName::Combined
            | FormatName::Common
            | FormatName::VhostCombined
            | FormatName::Nginx
            | FormatName::Apache => {
                let scanner =
                    log_format::pieces(settings).and_then(|pieces| Scanner::compile(pieces, fields));
                problems.check(format!("{key}.log_format"), scanner).map(Self::Weblog)
            }
        }
    }

    /// Reads a JSON object whose members have exactly these names.
    pub fn of_members(members: impl Iterator<Item = (String, FieldId)>) -> Self {
        Self::Json(Json::of_members(members))
    }

    /// The times that the format brings. The first is the event time.
    pub fn times(&self) -> &[(FieldId, TimeFormat)] {
        match self {
            Self::Weblog(scanner) => &scanner.times,
            Self::W3c(w3c) => &w3c.times,
            _ => &[],
        }
    }

    pub fn has_header(&self) -> bool {
        matches!(self, Self::W3c(_) | Self::Csv(Csv { has_header: true, .. }))
    }

    /// `index` is this parser's place among the formats that `state` was made for.
    #[inline]
    pub fn parse(
        &self,
        text: &str,
        index: usize,
        state: &mut State,
        draft: &mut Draft,
    ) -> Result<Parsed, Mismatch<'_>> {
        match self {
            Self::Raw(line) => {
                draft.slice(*line, 0..text.len());
                Ok(Parsed::row(text, 0))
            }
            Self::Weblog(scanner) => scanner.parse(text, draft),
            Self::Delimited(delimited) => delimited.parse(text, draft),
            Self::Pattern(pattern) => pattern.parse(text, &mut state.groups[index], draft),
            Self::Json(json) => json.parse(text, draft),
            Self::Csv(csv) => csv.parse(text, &mut state.header, draft),
            Self::W3c(w3c) => w3c.parse(text, &mut state.header, draft),
        }
    }
}

fn refuse_stray_keys(settings: &ParseSettings, key: &str, problems: &mut Problems) {
    let taken: &[&str] = match settings.format {
        FormatName::Raw | FormatName::Combined | FormatName::Common | FormatName::VhostCombined => &[],
        FormatName::Nginx | FormatName::Apache => &["log_format"],
        FormatName::Regex => &["pattern"],
        FormatName::Delimited => &["columns", "delimiter", "min_columns", "null"],
        FormatName::Csv => &["columns", "delimiter", "min_columns", "null", "header"],
        FormatName::Json | FormatName::W3c => &["columns"],
    };
    let given = [
        ("log_format", settings.log_format.is_some()),
        ("pattern", settings.pattern.is_some()),
        ("columns", settings.columns.is_some()),
        ("delimiter", settings.delimiter.is_some()),
        ("min_columns", settings.min_columns.is_some()),
        ("null", settings.null.is_some()),
        ("header", settings.header.is_some()),
    ];
    refuse_unused(&given, taken, "format", key, problems);
}
