//! The schema that Spark keeps in a table's properties, and trusts over the table's own columns.

use serde_json::{Value, json};

use super::thrift::Properties;
use crate::warehouse::layout::Column;

pub const PROVIDER: &str = "spark.sql.sources.provider";
pub const BUCKETS: &str = "spark.sql.sources.schema.numBuckets";
pub const STATISTICS: &str = "spark.sql.statistics.";
const SCHEMA: &str = "spark.sql.sources.schema";
/// An old metastore holds 4,000 bytes in a property, and a character has up to four.
const PART_LENGTH: usize = 1000;

/// Has Spark read the table with its own JSON reader, since it does not come with Hive's.
pub fn declare_json(properties: &mut Properties, columns: &[Column], keys: &[Column]) {
    properties.insert(PROVIDER.to_owned(), "json".to_owned());
    if !keys.is_empty() {
        properties.insert("spark.sql.partitionProvider".to_owned(), "catalog".to_owned());
        properties.insert(format!("{SCHEMA}.numPartCols"), keys.len().to_string());
    }
    let keys: Vec<_> =
        keys.iter().map(|key| Column { name: key.name.to_lowercase(), ..key.clone() }).collect();
    for (place, key) in keys.iter().enumerate() {
        properties.insert(format!("{SCHEMA}.partCol.{place}"), key.name.clone());
    }
    store(properties, columns.iter().chain(&keys).map(field).collect());
}

/// Puts `added` before the last `key_count` fields, if Spark has a schema here.
pub fn append_columns(properties: &mut Properties, added: &[Column], key_count: usize) {
    if let Some(mut fields) = load(properties) {
        let end = fields.len().saturating_sub(key_count);
        fields.splice(end..end, added.iter().map(field));
        store(properties, fields);
    }
}

/// The columns' names in the letter case that Spark's JSON reader insists on.
pub fn spellings(properties: &Properties) -> Vec<String> {
    let fields = load(properties).unwrap_or_default();
    fields.iter().filter_map(|field| field["name"].as_str().map(String::from)).collect()
}

fn field(column: &Column) -> Value {
    let spark_type = match column.hive_type.as_str() {
        "tinyint" => "byte",
        "smallint" => "short",
        "int" => "integer",
        "bigint" => "long",
        same => same,
    };
    json!({ "name": column.name, "type": spark_type, "nullable": true, "metadata": {} })
}

fn load(properties: &Properties) -> Option<Vec<Value>> {
    let count =
        properties.get(&format!("{SCHEMA}.numParts")).and_then(|count| count.parse().ok()).unwrap_or(0_usize);
    let parts = (0..count).map_while(|place| properties.get(&format!("{SCHEMA}.part.{place}")));
    let text = properties.get(SCHEMA).cloned().unwrap_or_else(|| parts.map(String::as_str).collect());
    serde_json::from_str::<Value>(&text).ok()?["fields"].as_array().cloned()
}

/// Writes it in parts, the form that every version of Spark reads.
fn store(properties: &mut Properties, fields: Vec<Value>) {
    properties.retain(|key, _| key != SCHEMA && !key.starts_with(&format!("{SCHEMA}.part.")));
    let text: Vec<char> = json!({ "type": "struct", "fields": fields }).to_string().chars().collect();
    properties.insert(format!("{SCHEMA}.numParts"), text.len().div_ceil(PART_LENGTH).to_string());
    for (place, part) in text.chunks(PART_LENGTH).enumerate() {
        properties.insert(format!("{SCHEMA}.part.{place}"), part.iter().collect());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::Kind;

    #[test]
    fn a_wide_schema_is_split_and_gains_columns_before_its_keys() {
        let column = |name: &str| Column::new(name, Kind::Int);
        let columns: Vec<_> = (0..200).map(|n| column(&format!("Größe{n}"))).collect();
        let mut properties = Properties::new();
        declare_json(&mut properties, &columns, &[column("DT")]);
        append_columns(&mut properties, &[column("New")], 1);
        assert!(properties.values().all(|value| value.len() <= 4000));
        assert_eq!(spellings(&properties)[199..], ["Größe199", "New", "dt"]);
    }
}
