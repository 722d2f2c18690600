//! What a partition's entry in the metastore must say for queries to see each of its rows, once.
//!
//! Each error is the reason for a refusal, worded to follow the table's name.

use super::location::same_folder;
use super::objects::{Registration, Table};
use super::thrift::Properties;
use super::{Partition, reconcile, spark};
use crate::warehouse::layout::Column;
use crate::warehouse::partition::DEFAULT_PARTITION;

/// The partition's values, which follow `keys`, in the order of the table's keys.
pub fn values(table: &Table, keys: &[String], partition: &Partition) -> Result<Vec<String>, String> {
    if keys.len() != partition.values.len() {
        return Err(format!("takes {} partition values, not {}", keys.len(), partition.values.len()));
    }
    let order = reconcile::key_order(&table.keys(), keys)?;
    let values = order.into_iter().map(|place| partition.values[place].as_str());
    Ok(values.map(|value| if value.is_empty() { DEFAULT_PARTITION } else { value }.to_owned()).collect())
}

/// The values as Hive's own statements register them: for an integer key, `5` in place of `05`.
pub fn as_hive_spells(table: &Table, values: &[String]) -> Vec<String> {
    let respell = |(key, value): (Column, &String)| match value.parse::<i64>() {
        Ok(number) if reconcile::is_integer(&key.hive_type) => number.to_string(),
        _ => value.clone(),
    };
    table.keys().into_iter().zip(values).map(respell).collect()
}

/// The metastore takes any text, but queries then read it as null, or fail on the whole table.
pub fn check_values(table: &Table, values: &[String]) -> Result<(), String> {
    for (key, value) in table.keys().iter().zip(values).filter(|(_, value)| *value != DEFAULT_PARTITION) {
        let fits = match key.hive_type.as_str() {
            "date" => value.parse::<jiff::civil::Date>().is_ok_and(|day| day.to_string() == *value),
            other => !reconcile::is_integer(other) || value.parse::<i64>().is_ok(),
        };
        if !fits {
            return Err(format!(
                "has the partition key `{}` as {}, and {value:?} is not one; change `warehouse.partition`",
                key.name, key.hive_type
            ));
        }
    }
    Ok(())
}

/// Whether queries of a registered partition read the files in our folder, as they are written.
pub fn check_partition(found: &Registration, table: &Table, partition: &Partition) -> Result<(), String> {
    let (storage, properties) = (found.storage(), table.properties());
    if !same_folder(&storage.location(), &partition.location) {
        return Err(format!(
            "has that partition at {:?}, so queries would miss these rows; \
             move its files here and run ALTER TABLE … PARTITION … SET LOCATION",
            storage.location()
        ));
    }
    if reconcile::file_format(&storage, &properties) != reconcile::file_format(&table.storage(), &properties)
    {
        return Err(
            "has that partition in another format than its own, so queries would misread these rows; \
                    rewrite the partition in the table's format"
                .to_owned(),
        );
    }
    Ok(())
}

/// Old metastores write `false` and `-1` for statistics that they do not have.
pub fn has_row_counts(properties: &Properties) -> bool {
    properties.iter().any(|(key, value)| match key.as_str() {
        "COLUMN_STATS_ACCURATE" => value.contains("true"),
        "numRows" => value != "-1",
        key => key.starts_with(spark::STATISTICS),
    })
}

pub fn without_statistics(mut properties: Properties) -> Properties {
    const KEYS: [&str; 6] = [
        "COLUMN_STATS_ACCURATE",
        "STATS_GENERATED_VIA_STATS_TASK",
        "numRows",
        "rawDataSize",
        "numFiles",
        "totalSize",
    ];
    properties.retain(|key, _| !KEYS.contains(&key.as_str()) && !key.starts_with(spark::STATISTICS));
    properties
}
