//! `w3c`, the extended log format of IIS and CloudFront. Each record is read by the last `#Fields:`
//! before it, and its `date` and `time`, which are in UTC, become the one field `time`.

use super::columns::{self, Column, Header, Layout};
use super::csv::{MOST_COLUMNS, Values};
use super::{Mismatch, Parsed};
use crate::config::problem::Problems;
use crate::config::transform::shapes::Short;
use crate::config::transform::{ColumnSettings, ParseSettings};
use crate::row::{FieldId, Kind};
use crate::transform::draft::Draft;
use crate::transform::fields::{Fields, name_from};
use crate::transform::time::TimeFormat;

/// The fields that IIS offers, which are the default `columns`.
const STANDARD: [(&str, Kind); 20] = [
    ("s-sitename", Kind::String),
    ("s-computername", Kind::String),
    ("s-ip", Kind::Ip),
    ("cs-method", Kind::String),
    ("cs-uri-stem", Kind::String),
    ("cs-uri-query", Kind::String),
    ("s-port", Kind::Int),
    ("cs-username", Kind::String),
    ("c-ip", Kind::Ip),
    ("cs-version", Kind::String),
    ("cs(User-Agent)", Kind::String),
    ("cs(Cookie)", Kind::String),
    ("cs(Referer)", Kind::String),
    ("cs-host", Kind::String),
    ("sc-status", Kind::Int),
    ("sc-substatus", Kind::Int),
    ("sc-win32-status", Kind::Int),
    ("sc-bytes", Kind::Int),
    ("cs-bytes", Kind::Int),
    // Milliseconds in IIS, and seconds with a fraction elsewhere.
    ("time-taken", Kind::Float),
];

pub struct W3c {
    pub times: [(FieldId, TimeFormat); 1],
    columns: Vec<Column>,
}

impl W3c {
    pub fn compile(
        settings: &ParseSettings,
        key: &str,
        fields: &mut Fields,
        problems: &mut Problems,
    ) -> Option<Self> {
        let time = problems.check(key, fields.add("time", Kind::Timestamp))?;
        let standard =
            || STANDARD.map(|(name, _)| Short(ColumnSettings { name: name.to_owned(), from: None })).into();
        let mut listed: Vec<_> = settings.columns.clone().unwrap_or_else(standard);
        listed.retain(|Short(column)| column.from.is_some() || column.name != "time");
        for Short(column) in listed.iter_mut().filter(|column| column.0.from.is_none()) {
            let name = name_from(&column.name).to_ascii_lowercase();
            column.from = Some(std::mem::replace(&mut column.name, name));
        }
        let columns = columns::add(&listed, &format!("{key}.columns"), fields, problems);
        for column in &columns {
            if let Some(at) = columns::position(&column.source, &STANDARD.map(|(name, _)| name)) {
                fields.schema.fields[column.field].kind = STANDARD[at].1;
            }
        }
        Some(Self { times: [(time, TimeFormat::Rfc3339)], columns })
    }

    pub fn parse(&self, text: &str, header: &mut Header, draft: &mut Draft) -> Result<Parsed, Mismatch<'_>> {
        if let Some(directive) = text.strip_prefix('#') {
            super::check_no_lines_are_hidden(text, 0)?;
            if directive.split_once(':').is_some_and(|(name, _)| name.trim().eq_ignore_ascii_case("fields")) {
                *header = Header::new(Some(text.into()));
            }
            return Ok(Parsed::Header);
        }
        let layout = header.layout(|header| self.layout(header));
        let layout = layout.ok_or(Mismatch { reason: "no `#Fields:` line has come yet", at: None })?;
        let miscount =
            |at| Mismatch { reason: "the number of values is not that of `#Fields:`", at: Some(at) };
        let has_tabs = memchr::memchr(b'\t', text.as_bytes()).is_some();
        let mut values = Values::new(text.trim_end_matches(' '), if has_tabs { b'\t' } else { b' ' });
        let mut time_parts = [None; 2];
        for (index, field) in layout.fields.iter().enumerate() {
            let value = values.next().ok_or(miscount(text.len()))??;
            let written = &text[value.at.clone()];
            if let Some(part) = layout.time_parts.iter().position(|at| *at == Some(index)) {
                time_parts[part] = Some(written);
            }
            if let Some(field) = field.filter(|_| value.is_quoted || written != "-") {
                value.store(field, text, draft);
            }
        }
        if let Some(extra) = values.next() {
            return Err(miscount(extra?.at.start));
        }
        match time_parts {
            [Some(date), Some(time)] => {
                draft.make(self.times[0].0, |made| made.extend([date, "T", time, "Z"]))
            }
            [Some(part), None] | [None, Some(part)] => draft.set(self.times[0].0, part),
            [None, None] => {}
        }
        Ok(Parsed::row(text, if has_tabs { layout.fields.len() - 1 } else { 0 }))
    }

    fn layout(&self, directive: &str) -> Layout {
        let listed = directive.split_once(':').unwrap_or_default().1;
        let names: Vec<_> = listed.split_ascii_whitespace().take(MOST_COLUMNS).collect();
        let time_parts = ["date", "time"].map(|part| columns::position(part, &names));
        Layout { fields: columns::match_up(&self.columns, &names), time_parts }
    }
}
