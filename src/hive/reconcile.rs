//! Reads an existing table's layout, and decides whether and how a pipeline's rows fit it.
//!
//! Columns keep their places and new ones go last, so a file that read correctly always will.
//! Each error is the reason for a refusal, worded to follow the table's name.

use super::definition::{self, JSON, OWN_FORMAT, PARQUET, TEXT, format_name};
use super::location::same_folder;
use super::objects::{Storage, Table};
use super::spark;
use super::thrift::Properties;
use super::{ExistingTable, Skipped};
use crate::warehouse::layout::{Column, Format, Layout, TextRules};

const OTHER_JSON_SERDES: [&str; 2] =
    ["org.apache.hadoop.hive.serde2.JsonSerDe", "org.openx.data.jsonserde.JsonSerDe"];
const USE_ANOTHER: &str = "name another table in `hive.table`, or a new one for logferry to create";
const EXPORT_A_COPY: &str =
    "to export its rows, copy them with CREATE TABLE … STORED AS PARQUET AS SELECT, and name the copy";
const HEADER: &str = "skip.header.line.count";
const FOOTER: &str = "skip.footer.line.count";

/// How rows go into an existing table.
#[derive(Debug)]
pub struct Fit {
    /// Ends with `added`.
    pub layout: Layout,
    /// The columns that the table must gain first.
    pub added: Vec<Column>,
    /// The wanted columns that the table lacks and will not gain.
    pub left_out: Vec<Column>,
}

/// The table, if its rows can be exported.
pub fn read(table: &Table) -> Result<ExistingTable, String> {
    let existing = inspect(table).map_err(|reason| format!("{reason}; {EXPORT_A_COPY}"))?;
    if existing.skipped.footer > 0 {
        return Err(format!("has {FOOTER}, and an export cannot skip footers; {EXPORT_A_COPY}"));
    } else if existing.skipped.header > 0 && existing.layout.format == Format::Json {
        return Err(format!("has {HEADER}, and an export skips headers only in text files; {EXPORT_A_COPY}"));
    }
    Ok(existing)
}

/// The table, if queries would show every row of a file that is added to it.
fn read_to_write(table: &Table) -> Result<ExistingTable, String> {
    let existing = inspect(table).map_err(|reason| format!("{reason}; {USE_ANOTHER}"))?;
    let (key, end) = match existing.skipped {
        Skipped { header: 0, footer: 0 } => return Ok(existing),
        Skipped { header: 0, .. } => (FOOTER, "last"),
        _ => (HEADER, "first"),
    };
    Err(format!("has {key}, which would hide the {end} rows of every file; unset it, or {USE_ANOTHER}"))
}

fn inspect(table: &Table) -> Result<ExistingTable, String> {
    let (storage, properties) = (table.storage(), table.properties());
    if table.is_view() {
        return Err("is a view, which has no files".to_owned());
    }
    if properties
        .iter()
        .any(|(key, on)| key.eq_ignore_ascii_case("transactional") && on.eq_ignore_ascii_case("true"))
    {
        return Err("is transactional (ACID), so only Hive can handle its files".to_owned());
    }
    let (format, text, skipped) = file_format(&storage, &properties)?;
    let partition_columns = table.keys();
    let partition_keys = partition_columns.iter().map(|key| key.name.clone()).collect();
    let mut layout = Layout { format, columns: storage.columns(), partition_keys, text };
    respell(&mut layout.columns, &spark::spellings(&properties));
    Ok(ExistingTable { layout, location: storage.location(), partition_columns, skipped })
}

/// How the files of a table, or of one of its partitions, are read.
pub fn file_format(storage: &Storage, table: &Properties) -> Result<(Format, TextRules, Skipped), String> {
    let provider = table.get(spark::PROVIDER).map(|name| name.to_lowercase());
    let (serde, input) = (storage.serde(), storage.input_format());
    let handler = table
        .get("storage_handler")
        .or(table.get("table_type").filter(|kind| kind.eq_ignore_ascii_case("iceberg")));
    let unknown = |what: String| Err(format!("{what}, and logferry handles text, JSON and Parquet files"));
    let format = match serde.as_str() {
        _ if let Some(handler) = handler => return unknown(format!("is kept by {handler:?}")),
        _ if input.contains(".orc.") => return unknown("is stored as ORC".to_owned()),
        _ if serde == PARQUET.serde && input == PARQUET.input => {
            return Ok((Format::Parquet, TextRules::default(), Skipped::default()));
        }
        _ if input != TEXT.input => {
            return unknown(match provider {
                Some(provider) => format!("belongs to Spark's data source {provider:?}"),
                None => format!("has the input format {input:?}"),
            });
        }
        name if name == JSON.serde || OTHER_JSON_SERDES.contains(&name) => Format::Json,
        name if name != TEXT.serde => return unknown(format!("has the SerDe {name:?}")),
        _ if table.get(OWN_FORMAT).is_some_and(|own| own == format_name(Format::Raw)) => Format::Raw,
        _ => Format::Text,
    };
    // Hive lets the table's properties override the SerDe's.
    let mut properties = storage.serde_properties();
    properties.extend(table.clone());
    check_lines(&properties)?;
    let count = |key| {
        let text = properties.get(key).map_or("0", String::as_str);
        text.parse().map_err(|_| format!("has {key} = {text:?}, which is not a count"))
    };
    let text = if format == Format::Text { text_rules(&properties) } else { TextRules::default() };
    Ok((format, text, Skipped { header: count(HEADER)?, footer: count(FOOTER)? }))
}

fn check_lines(properties: &Properties) -> Result<(), String> {
    let harmless: [(&str, &[&str], &str); 2] = [
        ("line.delim", &["\n", "10"], "does not end rows with a newline"),
        ("serialization.encoding", &["utf-8", "utf8"], "is not UTF-8"),
    ];
    for (key, values, harm) in harmless {
        if let Some(value) = properties.get(key).filter(|value| !values.contains(&&*value.to_lowercase())) {
            return Err(format!("has {key} = {value:?}, which {harm}"));
        }
    }
    Ok(())
}

fn text_rules(properties: &Properties) -> TextRules {
    // A number is a signed byte's value; of anything else Hive takes the first character's low byte.
    let byte =
        |text: &String| text.parse::<i8>().map(|n| n as u8).ok().or(text.chars().next().map(|c| c as u8));
    let delimiter = properties.get("field.delim").or(properties.get("serialization.format"));
    TextRules {
        delimiter: delimiter.and_then(byte).unwrap_or(1),
        null: properties.get("serialization.null.format").map_or(r"\N", String::as_str).to_owned(),
        escape: properties.get("escape.delim").map(|escape| byte(escape).unwrap_or(b'\\')),
    }
}

/// `add_columns` overrides the rule that only logferry's own tables gain columns.
pub fn fit(table: &Table, wanted: &Layout, location: &str, add_columns: Option<bool>) -> Result<Fit, String> {
    let existing = read_to_write(table)?;
    let properties = table.properties();
    let is_own = properties.contains_key(OWN_FORMAT);
    if table.storage().is_bucketed() || properties.contains_key(spark::BUCKETS) {
        return Err(format!("is bucketed, and logferry's files are not; {USE_ANOTHER}"));
    }
    // Source lines that are already delimited, or JSON, are rows of a table made for them.
    let reads_raw = wanted.format == Format::Raw && existing.layout.format != Format::Parquet && !is_own;
    if existing.layout.format != wanted.format && !reads_raw {
        let (has, want) = (format_name(existing.layout.format), format_name(wanted.format));
        return Err(format!(
            "holds {has} files, not {want}; set `warehouse.format = \"{has}\"`, or {USE_ANOTHER}"
        ));
    }
    if !same_folder(&existing.location, location) {
        let at = &existing.location;
        return Err(format!(
            "is located at {at:?}, not {location:?}; set `warehouse.url` to that, or {USE_ANOTHER}"
        ));
    }
    key_order(&existing.partition_columns, &wanted.partition_keys)?;
    if wanted.format == Format::Raw {
        return Ok(Fit { layout: wanted.clone(), added: Vec::new(), left_out: Vec::new() });
    }
    let mut fit = fit_columns(existing.layout, wanted, add_columns.unwrap_or(is_own))?;
    if wanted.format == Format::Json {
        respell(&mut fit.layout.columns, &spark::spellings(&properties));
    }
    Ok(fit)
}

/// Checks that the table still reads files of the layout `written`, and gives the columns that it
/// must gain again.
pub fn refit(
    table: &Table,
    written: &Layout,
    location: &str,
    add_columns: Option<bool>,
) -> Result<Vec<Column>, String> {
    let Fit { layout, added, .. } = fit(table, written, location, add_columns)?;
    let has_moved = written.columns.iter().enumerate().any(|(place, ours)| {
        layout
            .columns
            .iter()
            .position(|theirs| same_name(&theirs.name, &ours.name))
            .is_some_and(|found| found != place)
    });
    if written.format == Format::Text && (has_moved || layout.text != written.text) {
        return Err("has changed its columns, delimiter, escape or null token since logferry read it; \
                    restart logferry, and ship the days since again with --backfill --overwrite"
            .to_owned());
    }
    Ok(added)
}

fn respell(columns: &mut [Column], spellings: &[String]) {
    for column in columns {
        if let Some(spelling) = spellings.iter().find(|spelling| same_name(spelling, &column.name)) {
            column.name.clone_from(spelling);
        }
    }
}

fn fit_columns(mut layout: Layout, wanted: &Layout, may_add: bool) -> Result<Fit, String> {
    let mut missing = Vec::new();
    for ours in &wanted.columns {
        match layout.columns.iter_mut().find(|theirs| same_name(&theirs.name, &ours.name)) {
            Some(theirs) if !holds(&theirs.hive_type, &ours.hive_type, wanted.format) => {
                return Err(format!(
                    "has the column `{}` as {:?}, which cannot hold {} values in {} files; \
                     change the field in `types`, or the column",
                    ours.name,
                    theirs.hive_type,
                    ours.hive_type,
                    format_name(wanted.format)
                ));
            }
            // The metastore forgets letter case, and the names in JSON and Parquet files must not vary.
            Some(theirs) => theirs.name.clone_from(&ours.name),
            None => missing.push(ours.clone()),
        }
    }
    layout.partition_keys.clone_from(&wanted.partition_keys);
    if may_add {
        layout.columns.extend(missing.iter().cloned());
        if !missing.is_empty() {
            check_names(&layout)?;
        }
        return Ok(Fit { layout, added: missing, left_out: Vec::new() });
    }
    if missing.len() == wanted.columns.len() {
        return Err(format!(
            "has the columns ({}), and the pipeline none of them: it has ({}); give the fields the table's names",
            names(&layout.columns),
            names(&missing)
        ));
    }
    Ok(Fit { layout, added: Vec::new(), left_out: missing })
}

/// Whether a column of type `theirs` can take the values of a field whose own type would be `ours`.
fn holds(theirs: &str, ours: &str, format: Format) -> bool {
    let theirs = theirs.split(['(', '<']).next().unwrap_or_default();
    let is_fraction = matches!(theirs, "float" | "double" | "decimal");
    match ours {
        _ if theirs == ours || matches!(theirs, "string" | "varchar" | "char") => true,
        // An untyped field may hold anything, but only Hive's text reader makes a collection of it.
        "string" => format == Format::Text || !matches!(theirs, "array" | "map" | "struct" | "uniontype"),
        "bigint" => is_integer(theirs) || is_fraction,
        "double" => is_fraction,
        "timestamp" => matches!(theirs, "date" | "int" | "bigint"),
        _ => false,
    }
}

pub fn is_integer(hive_type: &str) -> bool {
    matches!(hive_type, "tinyint" | "smallint" | "int" | "bigint")
}

/// For each of the table's partition keys, its place among the template's.
pub fn key_order(theirs: &[Column], ours: &[String]) -> Result<Vec<usize>, String> {
    let order: Option<Vec<_>> =
        theirs.iter().map(|key| ours.iter().position(|name| same_name(name, &key.name))).collect();
    order.filter(|order| order.len() == ours.len()).ok_or_else(|| {
        format!(
            "has the partition keys ({}), and `warehouse.partition` gives ({}); give it the table's keys, or {USE_ANOTHER}",
            names(theirs), ours.join(", ")
        )
    })
}

/// Whether a table can have this layout's columns and keys.
pub fn check_names(layout: &Layout) -> Result<(), String> {
    if layout.columns.is_empty() && layout.format != Format::Raw {
        return Err("would have no columns; name at least one in `warehouse.columns`".to_owned());
    }
    let mut seen = std::collections::HashSet::new();
    for name in layout.columns.iter().map(|column| &column.name).chain(&layout.partition_keys) {
        if !(1..=128).contains(&name.chars().count()) || !name.chars().all(definition::fits_a_name) {
            return Err(format!(
                "cannot have a column named {name:?}; use 1 to 128 letters, digits and underscores"
            ));
        }
        if !seen.insert(name.to_lowercase()) {
            return Err(format!(
                "cannot have `{name}` twice among its columns and partition keys, in any letter case; rename one"
            ));
        }
    }
    Ok(())
}

fn same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

pub fn names(columns: &[Column]) -> String {
    columns.iter().map(|column| column.name.escape_debug().to_string()).collect::<Vec<_>>().join(", ")
}
