//! `filter`, `lookup`, `route` and `redact`: the keys that work on a parsed row.

use std::path::PathBuf;

use serde::Deserialize;

use super::ColumnSettings;
use super::shapes::{OneOrMany, Scalar, Short};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FilterSettings {
    /// A row stays only if it meets all of these.
    pub keep: OneOrMany<ConditionSettings>,
    /// A row goes if it meets any of these.
    pub drop: OneOrMany<ConditionSettings>,
}

/// Tests of one field, all of which must pass. A test with a list passes if any item does.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConditionSettings {
    pub field: String,
    /// The whole value.
    pub equals: Option<OneOrMany<Scalar>>,
    /// How the value begins.
    pub prefix: Option<OneOrMany<Scalar>>,
    /// How the value ends.
    pub suffix: Option<OneOrMany<Scalar>>,
    /// Text anywhere in the value.
    pub contains: Option<OneOrMany<Scalar>>,
    /// A regex that matches anywhere in the value.
    pub matches: Option<String>,
    /// The least that the value may be, as a number.
    pub min: Option<f64>,
    /// The most that the value may be, as a number.
    pub max: Option<f64>,
    /// Whether the value is null.
    pub null: Option<bool>,
    /// Whether the value is null or the empty string.
    pub empty: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LookupSettings {
    /// A UTF-8 CSV or TSV file, read once at the start.
    pub file: PathBuf,
    /// The row's field to look up.
    pub field: String,
    /// The table's column to find it in. Default: the first.
    pub key: Option<String>,
    /// The table's columns that become fields. Default: all but `key`.
    pub columns: Option<Vec<Short<ColumnSettings>>>,
    /// The names of the columns, for a file with no header row.
    pub header: Option<Vec<String>>,
    /// Default: a tab if the first line has one, else a comma.
    pub delimiter: Option<String>,
    /// The value of each new field when the table lacks the key. Default: null.
    pub default: Option<Scalar>,
    /// Drops a row whose key the table lacks, as `filter` would.
    #[serde(default)]
    pub drop_unmatched: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteSettings {
    /// The name of the new field.
    pub set: String,
    /// The first case that a row meets gives the value.
    pub cases: Vec<CaseSettings>,
    /// The value when no case is met. Default: null.
    pub default: Option<Scalar>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CaseSettings {
    /// Conditions, all of which must hold.
    pub when: OneOrMany<ConditionSettings>,
    /// The field's value.
    pub to: Scalar,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RedactMethod {
    MaskAddress,
    DropQuery,
    Hash,
    Replace,
    Remove,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RedactSettings {
    /// One field or several.
    pub field: OneOrMany<String>,
    pub method: RedactMethod,
    /// `mask_address`: the leading bits of an IPv4 address that stay. Default: 24.
    pub ipv4_bits: Option<u32>,
    /// `mask_address`: the leading bits of an IPv6 address that stay. Default: 48.
    pub ipv6_bits: Option<u32>,
    /// `drop_query`: the parameters to drop. Default: the whole query.
    pub parameters: Option<Vec<String>>,
    /// `hash`: a file that holds the secret key.
    pub key_file: Option<PathBuf>,
    /// `replace`: a regex, every match of which is replaced.
    pub pattern: Option<String>,
    /// `replace`: as in the pipeline's `replace`. Default: `***`.
    pub with: Option<String>,
}
