//! The formats. A parser cuts a record into text cells or says where it stopped, in time linear in
//! the record's length. It never panics, whatever the record holds.

mod delimited;
mod log_format;
mod pattern;
mod weblog;

use std::sync::Arc;

use regex::CaptureLocations;

use self::delimited::Delimited;
use self::pattern::Pattern;
use self::weblog::Scanner;
use super::draft::Draft;
use super::fields::Fields;
use super::time::TimeFormat;
use crate::config::problem::Problems;
use crate::config::transform::{FormatName, ParseSettings};
use crate::row::FieldId;

pub enum Parser {
    Raw(FieldId),
    Weblog(Scanner),
    Delimited(Delimited),
    Pattern(Pattern),
}

pub enum Parsed {
    Row {
        /// At least this many of the bytes that `count_special` counts are in no `Cell::Text`.
        special_outside_cells: usize,
    },
    /// A header or a directive.
    #[expect(dead_code)]
    Header,
}

#[derive(Clone, Copy)]
pub struct Mismatch<'a> {
    pub reason: &'a str,
    pub at: Option<usize>,
}

/// What parsing one stream keeps between records.
pub struct State {
    pub header: Option<Arc<str>>,
    /// One for each format that is a regex.
    groups: Vec<Option<CaptureLocations>>,
}

impl State {
    pub fn new<'a>(parsers: impl Iterator<Item = &'a Parser>) -> Self {
        Self { header: None, groups: parsers.map(|_| None).collect() }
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

    /// The times that the format brings. The first is the event time.
    pub fn times(&self) -> &[(FieldId, TimeFormat)] {
        match self {
            Self::Weblog(scanner) => &scanner.times,
            _ => &[],
        }
    }

    pub fn has_header(&self) -> bool {
        false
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
                Ok(Parsed::Row { special_outside_cells: 0 })
            }
            Self::Weblog(scanner) => scanner.parse(text, draft),
            Self::Delimited(delimited) => delimited.parse(text, draft),
            Self::Pattern(pattern) => pattern.parse(text, &mut state.groups[index], draft),
        }
    }
}

fn refuse_stray_keys(settings: &ParseSettings, key: &str, problems: &mut Problems) {
    let taken: &[&str] = match settings.format {
        FormatName::Raw | FormatName::Combined | FormatName::Common | FormatName::VhostCombined => &[],
        FormatName::Nginx | FormatName::Apache => &["log_format"],
        FormatName::Regex => &["pattern"],
        FormatName::Delimited => &["columns", "delimiter", "min_columns", "null"],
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
    for (name, _) in given.into_iter().filter(|(name, is_given)| *is_given && !taken.contains(name)) {
        problems.add(format!("{key}.{name}"), format!("this format takes no `{name}`"));
    }
}
