//! How a table's files are laid out. An existing Hive table's layout wins over the configuration's.

use serde::{Deserialize, Serialize};

use crate::config::problem::{Problems, find_field};
use crate::config::warehouse::WarehouseSettings;
use crate::row::{Field, FieldId, Kind, Schema};
use crate::warehouse::partition::Partitioning;

/// The metastore's limit on the name of a column or a partition key.
const LONGEST_NAME: usize = 128;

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

impl Layout {
    /// The layout that the configuration asks for. `None` after adding to `problems`.
    pub fn wanted(
        settings: &WarehouseSettings,
        schema: &Schema,
        default_columns: &[FieldId],
        partitioning: &Partitioning,
        problems: &mut Problems,
    ) -> Option<Self> {
        let known_problems = problems.0.len();
        let keys = partitioning.keys();
        let is_key = |name: &str| keys.iter().any(|key| key.eq_ignore_ascii_case(name));
        let column = |field: &Field| Column::new(&field.name, field.kind);
        let mut report = |message: String| problems.add("warehouse.columns", message);
        let columns: Vec<Column> = match (&settings.columns, settings.format) {
            (names, Format::Raw) => {
                if names.as_ref().is_some_and(|names| names != &["line"]) {
                    report("`raw` copies the source bytes, so it takes no columns; use `text`".to_owned());
                }
                vec![Column::new("line", Kind::String)]
            }
            (Some(names), _) => {
                let found = names.iter().map(|name| find_field(schema, name).map_err(&mut report));
                found.flatten().map(|field| column(&schema.fields[field])).collect()
            }
            (None, _) => {
                let fields = default_columns.iter().map(|field| &schema.fields[*field]);
                fields.filter(|field| !is_key(&field.name)).map(column).collect()
            }
        };
        for (index, Column { name, .. }) in columns.iter().enumerate() {
            if !is_hive_name(name) {
                report(format!(
                    "{name:?} cannot name a column, which takes up to {LONGEST_NAME} ASCII letters, digits \
                     and `_`; rename the field, or list the columns without it"
                ));
            } else if is_key(name) {
                report(format!(
                    "`{name}` is a partition key, which Hive reads from the folder and refuses as a column; \
                     leave it out, or give the folder another key"
                ));
            } else if columns[..index].iter().any(|earlier| earlier.name.eq_ignore_ascii_case(name)) {
                report(format!("two columns are named `{name}` (Hive ignores letter case)"));
            }
        }
        if problems.0.len() > known_problems {
            return None;
        }
        if columns.is_empty() {
            problems.add("warehouse.columns", "a table needs at least one column besides its partition keys");
            return None;
        }
        Some(Self {
            format: settings.format,
            columns,
            partition_keys: keys.to_vec(),
            text: TextRules::default(),
        })
    }
}

/// Whether every version of the metastore takes `name` for a column or a partition key.
pub fn is_hive_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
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
