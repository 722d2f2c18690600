//! How a table's files are laid out. An existing Hive table's layout wins over the configuration's.

use serde::{Deserialize, Serialize};

use crate::row::Kind;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub format: Format,
    /// In file order. A column that names no field of the pipeline is null.
    pub columns: Vec<Column>,
    /// In the order of the partition template's folders.
    pub partition_keys: Vec<String>,
    /// Read only for `Format::Text`.
    pub text: TextRules,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    /// As the metastore spells it: `string`, `int`, `bigint`, `timestamp`.
    pub hive_type: String,
}

impl Column {
    pub fn new(name: &str, kind: Kind) -> Self {
        let hive_type = match kind {
            Kind::String | Kind::Ip | Kind::Text => "string",
            Kind::Int => "bigint",
            Kind::Float => "double",
            Kind::Bool => "boolean",
            Kind::Timestamp => "timestamp",
        };
        Self { name: name.to_owned(), hive_type: hive_type.to_owned() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Text,
    Json,
    Parquet,
    /// The source bytes, which a table reads as one column, `line`.
    Raw,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextRules {
    pub delimiter: u8,
    pub null: String,
    /// Without one, a separator inside a value becomes a space.
    pub escape: Option<u8>,
}

impl Default for TextRules {
    fn default() -> Self {
        Self { delimiter: b'\t', null: r"\N".to_owned(), escape: Some(b'\\') }
    }
}
