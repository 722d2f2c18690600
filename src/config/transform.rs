//! The pipeline keys that turn a record into a row. `docs/parsing.md` is their manual.

pub mod rules;
pub mod shapes;

use std::collections::BTreeMap;

use serde::Deserialize;

use self::rules::{FilterSettings, LookupSettings, RedactSettings, RouteSettings};
use self::shapes::{MainKey, OneOrMany, Scalar, Short};
use super::units::{Interval, Size};
use crate::row::Kind;

/// The keys of [`TransformSettings`], in the order in which a line passes them.
pub const KEYS: &[&str] = &[
    "encoding",
    "multiline",
    "strip_thread_marker",
    "replace",
    "parse",
    "path_fields",
    "fields",
    "types",
    "time",
    "timezone",
    "filter",
    "lookup",
    "route",
    "redact",
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TransformSettings {
    /// The log's character encoding, by its WHATWG label. Default: UTF-8.
    pub encoding: Option<String>,
    /// Joins lines into one record.
    pub multiline: Option<MultilineSettings>,
    /// Removes one leading `[...] `, matching nested brackets.
    pub strip_thread_marker: bool,
    /// Rewrites the record before it is parsed.
    pub replace: OneOrMany<ReplaceSettings>,
    /// The record's format, or several to try in order. Default: `raw`.
    pub parse: OneOrMany<Short<ParseSettings>>,
    /// A regex whose named groups, found in the file's path, become fields.
    pub path_fields: Option<String>,
    /// Constants. `--set` adds to or overrides them.
    pub fields: BTreeMap<String, Constant>,
    /// The fields that are not strings.
    pub types: BTreeMap<String, Short<TypeSettings>>,
    /// Where the event time comes from. Web-log formats bring their own.
    pub time: Option<TimeSettings>,
    /// The IANA zone of partitions, of written times, and of times that have no offset.
    pub timezone: Option<String>,
    /// Keeps or drops rows.
    pub filter: FilterSettings,
    /// Joins small tables.
    pub lookup: OneOrMany<LookupSettings>,
    /// Sets fields by conditions.
    pub route: OneOrMany<RouteSettings>,
    /// Hides what fields hold.
    pub redact: OneOrMany<RedactSettings>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MultilineSettings {
    /// A regex that matches the first line of a record.
    pub start: String,
    /// How long a file is quiet before its last record is shipped. Default: 5 s.
    pub timeout: Option<Interval>,
    /// A line that would take a record past this size begins a new one. Default: 1 MiB.
    pub max_bytes: Option<Size>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReplaceSettings {
    /// A regex.
    pub pattern: String,
    /// The replacement, in which `${1}` and `${name}` are groups and `$$` is a dollar sign.
    pub with: String,
    /// Replaces every match, not only the first.
    #[serde(default)]
    pub all: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FormatName {
    #[default]
    Raw,
    Combined,
    Common,
    VhostCombined,
    Nginx,
    Apache,
    Delimited,
    Regex,
    Json,
    Csv,
    W3c,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ParseSettings {
    pub format: FormatName,
    /// `nginx`, `apache`: the server's own format string.
    pub log_format: Option<String>,
    /// `regex`: each named group is a field.
    pub pattern: Option<String>,
    /// `delimited`, `csv`, `json`, `w3c`: the fields, in order.
    pub columns: Option<Vec<Short<ColumnSettings>>>,
    /// `delimited`, `csv`: what separates columns. Default: a tab, and for `csv` a comma.
    pub delimiter: Option<String>,
    /// `delimited`, `csv`: a record with fewer columns is rejected.
    pub min_columns: Option<usize>,
    /// `delimited`, `csv`: the text that stands for null.
    pub null: Option<String>,
    /// `csv`: whether each file's first row names its columns. Default: true.
    pub header: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ColumnSettings {
    /// The field's name.
    pub name: String,
    /// The column's name in the header, or its path in the JSON. Default: `name`.
    pub from: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TypeSettings {
    #[serde(rename = "type")]
    pub kind: Kind,
    /// How a `timestamp` is written, as in `time.format`.
    pub format: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TimeSettings {
    /// A field, or several whose values are joined by spaces.
    pub field: OneOrMany<String>,
    /// A strftime format, `rfc3339` (the default), `epoch_seconds`, `epoch_millis` or `epoch_micros`.
    pub format: Option<String>,
}

/// A value of `fields`: a constant, or `{ required = true }` for one that `--set` must give.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Constant(pub Option<String>);

impl TryFrom<toml::Value> for Constant {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        if value.as_table() == Some(&toml::toml! { required = true }) {
            return Ok(Self(None));
        }
        let constant =
            Scalar::try_from(value).map_err(|error| format!("{error}, or {{ required = true }}"))?;
        Ok(Self(Some(constant.0)))
    }
}

impl MainKey for ParseSettings {
    const MAIN_KEY: &str = "format";
}

impl MainKey for ColumnSettings {
    const MAIN_KEY: &str = "name";
}

impl MainKey for TypeSettings {
    const MAIN_KEY: &str = "type";
}
