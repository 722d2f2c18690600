//! The table that logferry makes for a layout, as a metastore object and as SQL, from one definition.

use super::objects::{Classes, Storage, Table, TableName};
use super::spark;
use super::thrift::Properties;
use crate::row::Kind;
use crate::warehouse::layout::{Column, Format, Layout};

/// The table property that marks a table as logferry's own, and names its format.
pub const OWN_FORMAT: &str = "logferry.format";

pub const TEXT: Classes = Classes {
    serde: "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
    input: "org.apache.hadoop.mapred.TextInputFormat",
    output: "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
};
pub const JSON: Classes = Classes { serde: "org.apache.hive.hcatalog.data.JsonSerDe", ..TEXT };
pub const PARQUET: Classes = Classes {
    serde: "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
    input: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
    output: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
};

pub fn format_name(format: Format) -> &'static str {
    match format {
        Format::Text => "text",
        Format::Json => "json",
        Format::Parquet => "parquet",
        Format::Raw => "raw",
    }
}

struct Definition {
    columns: Vec<Column>,
    keys: Vec<Column>,
    classes: Classes,
    serde_properties: Properties,
    properties: Properties,
}

impl Definition {
    fn of(layout: &Layout) -> Self {
        let (classes, columns) = match layout.format {
            Format::Text => (TEXT, layout.columns.clone()),
            Format::Json => (JSON, layout.columns.clone()),
            Format::Parquet => (PARQUET, layout.columns.clone()),
            Format::Raw => (TEXT, vec![Column::new("line", Kind::String)]),
        };
        Self {
            columns,
            keys: layout.partition_keys.iter().map(|key| Column::new(key, Kind::String)).collect(),
            classes,
            serde_properties: serde_properties(layout),
            properties: Properties::from([(OWN_FORMAT.to_owned(), format_name(layout.format).to_owned())]),
        }
    }
}

fn serde_properties(layout: &Layout) -> Properties {
    let mut properties = Properties::new();
    let mut set = |key: &str, value: &str| properties.insert(key.to_owned(), value.to_owned());
    set("serialization.format", "1");
    match layout.format {
        Format::Text => {
            set("field.delim", &spell_byte(layout.text.delimiter));
            set("serialization.format", &spell_byte(layout.text.delimiter));
            set("serialization.null.format", &layout.text.null);
            if let Some(escape) = layout.text.escape {
                set("escape.delim", &spell_byte(escape));
                set("serialization.escape.crlf", "true");
            }
        }
        Format::Raw => {
            set("serialization.last.column.takes.rest", "true");
            // No line can hold this, so none reads as null.
            set("serialization.null.format", "\n");
        }
        Format::Json | Format::Parquet => {}
    }
    properties
}

/// Hive reads a number here as a signed byte's value, and anything else as its first character.
fn spell_byte(byte: u8) -> String {
    if byte.is_ascii_digit() || !(1..0x80).contains(&byte) {
        (byte as i8).to_string()
    } else {
        char::from(byte).into()
    }
}

pub fn new_table(name: &TableName, owner: &str, layout: &Layout, location: &str) -> Table {
    let Definition { columns, keys, classes, mut serde_properties, mut properties } = Definition::of(layout);
    // Not in `ddl`, since Spark refuses a statement that sets its own properties.
    if layout.format == Format::Json {
        spark::declare_json(&mut properties, &columns, &keys);
        serde_properties.insert("path".to_owned(), location.to_owned());
    }
    let table =
        Table::external(name, owner, Storage::new(&columns, location, classes, &serde_properties), &keys);
    properties.extend(table.properties());
    table.with_properties(&properties)
}

/// The statements, for Hive or Spark SQL, that make the database and the table that `ensure_table` would.
pub fn ddl(table: &str, layout: &Layout, location: &str) -> String {
    let name = TableName::split(table);
    let (database, table) = (identifier(&name.database), identifier(&name.table));
    let Definition { columns, keys, classes, serde_properties, properties } = Definition::of(layout);
    let mut lines = vec![
        format!("CREATE DATABASE IF NOT EXISTS {database};"),
        format!("CREATE EXTERNAL TABLE IF NOT EXISTS {database}.{table} {}", column_list(&columns)),
    ];
    if layout.format == Format::Json {
        lines.insert(
            1,
            "-- The engine needs hive-hcatalog-core.jar, which comes with Hive but not with Spark.".into(),
        );
    }
    if !keys.is_empty() {
        lines.push(format!("PARTITIONED BY {}", column_list(&keys)));
    }
    lines.extend([
        format!("ROW FORMAT SERDE {}", literal(classes.serde)),
        format!("WITH SERDEPROPERTIES {}", property_list(&serde_properties)),
        format!("STORED AS INPUTFORMAT {}", literal(classes.input)),
        format!("OUTPUTFORMAT {}", literal(classes.output)),
        format!("LOCATION {}", literal(location)),
        format!("TBLPROPERTIES {};\n", property_list(&properties)),
    ]);
    lines.join("\n")
}

fn column_list(columns: &[Column]) -> String {
    list(columns.iter().map(|column| format!("{} {}", identifier(&column.name), column.hive_type)))
}

fn property_list(properties: &Properties) -> String {
    list(properties.iter().map(|(key, value)| format!("{} = {}", literal(key), literal(value))))
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("(\n  {}\n)", items.collect::<Vec<_>>().join(",\n  "))
}

/// Whether `character` can be in a column's name. The metastore's lists and the SQL shells split at the
/// others, or substitute variables, even between backticks.
pub fn fits_a_name(character: char) -> bool {
    !character.is_control() && !",;:$".contains(character)
}

/// A name that `ensure_table` would refuse has `_` for each character at fault.
fn identifier(name: &str) -> String {
    format!("`{}`", name.to_lowercase().replace(|c| !fits_a_name(c), "_").replace('`', "``"))
}

fn literal(text: &str) -> String {
    let mut out = String::from("'");
    for character in text.chars() {
        match character {
            '\t' => out.push_str(r"\t"),
            '\n' => out.push_str(r"\n"),
            '\\' => out.push_str(r"\\"),
            // The SQL shells split at `;` and substitute `${…}` before they parse.
            '\'' | '"' | ';' | '$' | '\0'..' ' | '\x7f' => out += &format!(r"\{:03o}", u32::from(character)),
            _ if character.is_control() => out += &format!(r"\u{:04x}", u32::from(character)),
            _ => out.push(character),
        }
    }
    out + "'"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_or_value_can_end_a_statement_or_reach_the_terminal() {
        let hostile = "x`'\"; DROP TABLE t; --${env:HOME}\n\u{1b}[2J\u{9b}\\";
        let mut layout = crate::hive::tests::layout(&[hostile], &[hostile]);
        layout.text.null = hostile.to_owned();
        let statements = ddl(hostile, &layout, hostile);
        assert_eq!(statements.matches(';').count(), 2);
        assert!(!statements.contains(|c: char| c == '$' || (c.is_control() && c != '\n')));
        assert!(
            statements
                .contains(r"LOCATION 'x`\047\042\073 DROP TABLE t\073 --\044{env:HOME}\n\033[2J\u009b\\'")
        );
        assert!(statements.contains("  `x``'\"_ drop table t_ --_{env_home}__[2j_\\` string"));
    }
}
