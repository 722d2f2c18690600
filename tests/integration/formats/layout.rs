//! The layout and the codec that `[pipeline.warehouse]` asks for.

use logferry::config::problem::Problems;
use logferry::config::warehouse::{Compression, WarehouseSettings};
use logferry::row::Kind;
use logferry::warehouse::layout::Layout;
use logferry::warehouse::partition::Partitioning;

use super::table::schema;

fn settings(keys: &str) -> WarehouseSettings {
    toml::from_str(&format!("url = 'file:///table'\n{keys}")).unwrap()
}

/// The columns as SQL lists them, or the problems.
fn columns(keys: &str) -> Result<String, Vec<String>> {
    let fields = [("Site", Kind::String), ("size", Kind::Int), ("line", Kind::String), ("a;b", Kind::String)];
    let (settings, schema, mut problems) = (settings(keys), schema(&fields), Problems::default());
    let partitioning = Partitioning::compile(settings.partition.as_deref(), &schema).unwrap();
    let Some(layout) = Layout::wanted(&settings, &schema, &[0, 1], &partitioning, &mut problems) else {
        return Err(problems.0.into_iter().map(|problem| problem.message).collect());
    };
    assert!(problems.0.is_empty() && layout.partition_keys == partitioning.keys());
    let columns = layout.columns.iter().map(|column| format!("{} {}", column.name, column.hive_type));
    Ok(columns.collect::<Vec<_>>().join(", "))
}

#[test]
fn columns_are_the_listed_ones_or_the_defaults_less_the_keys() {
    assert_eq!(columns("").unwrap(), "Site string, size bigint");
    assert_eq!(columns("partition = '{site}'").unwrap(), "size bigint");
    assert_eq!(columns("columns = ['line', 'SIZE']").unwrap(), "line string, size bigint");
    assert_eq!(columns("format = 'raw'").unwrap(), "line string");
}

#[test]
fn every_fault_in_the_columns_is_reported() {
    for (keys, reasons) in [
        (
            "partition = '{site}'\ncolumns = ['sise', 'a;b', 'site', 'size', 'SIZE']",
            &["did you mean", "cannot name a column", "is a partition key", "two columns"][..],
        ),
        ("format = 'raw'\ncolumns = ['size']", &["takes no columns"]),
        ("columns = []", &["at least one column"]),
        ("partition = '{site}/{size}'", &["at least one column"]),
    ] {
        let problems = columns(keys).unwrap_err();
        assert_eq!(problems.len(), reasons.len(), "{problems:?}");
        assert!(
            problems.iter().zip(reasons).all(|(problem, reason)| problem.contains(reason)),
            "{problems:?}"
        );
    }
}

#[test]
fn the_default_codec_follows_the_format() {
    assert_eq!(settings("").compression(), Compression::Gzip);
    assert_eq!(settings("format = 'parquet'").compression(), Compression::Snappy);
    assert_eq!(settings("format = 'parquet'\ncompression = 'none'").compression(), Compression::None);
}
