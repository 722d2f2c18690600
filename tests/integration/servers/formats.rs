//! Spark SQL reads logferry's files from HDFS, and logferry reads Spark's.

use std::fmt::Write;
use std::io::Read;
use std::sync::Arc;

use logferry::config::store::ObjectSettings;
use logferry::row::Kind;
use logferry::warehouse::format::extension;
use logferry::warehouse::layout::{Format, Layout};
use logferry::warehouse::partition::Partitioning;
use logferry::warehouse::store::{self, Store};

use super::cluster::{hdfs, hdfs_url, sql, unique};
use crate::formats::table::*;

/// A database, and its folder on HDFS, in which each MiB of a file is a block.
struct Database {
    name: String,
    store: Arc<dyn Store>,
}

impl Database {
    fn new() -> Self {
        let name = unique("formats");
        let hdfs = toml::from_str("properties = { 'dfs.blocksize' = '1048576' }").unwrap();
        let store = store::open(&format!("{}/tmp/{name}", hdfs_url()), &hdfs, &ObjectSettings::default());
        Self { name, store: store.unwrap() }
    }

    fn put(&self, table: &str, name: &str, file: Vec<u8>) {
        let mut upload = self.store.create(table, "test").unwrap();
        upload.write(file.into()).unwrap();
        upload.publish(name).unwrap();
    }

    /// The statement that makes `table` over its folder.
    fn create(&self, table: &str, layout: &Layout) -> String {
        let (table, location) = (format!("{}.{table}", self.name), self.store.url(table));
        if layout.format != Format::Json {
            return logferry::hive::ddl(&table, layout, &location);
        }
        // Spark lacks Hive's JSON SerDe, and has a reader of its own.
        let columns = layout.columns.iter().map(|column| format!("`{}` {}", column.name, column.hive_type));
        let columns = columns.collect::<Vec<_>>().join(", ");
        format!(
            "CREATE TABLE {table} ({columns}) USING json OPTIONS (mode 'FAILFAST') LOCATION '{location}';"
        )
    }

    fn query(&self, statements: &str) -> Vec<Vec<String>> {
        let name = &self.name;
        sql(&format!("CREATE DATABASE IF NOT EXISTS {name}; USE {name}; {statements}"))
    }
}

/// A passing test gives its space back, and a failing one leaves its files to be looked at.
impl Drop for Database {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            hdfs(&["-rm", "-r", "-skipTrash", &self.store.url("")]);
        }
    }
}

/// How Spark is to print a row of [`every_kind`]. Text holds local times, and Parquet instants.
fn printed_by_spark(format: Format) -> String {
    let time = match format {
        Format::Parquet => "unix_micros(seen)",
        _ => "date_format(seen, 'yyyy-MM-dd HH:mm:ss.SSSSSS')",
    };
    let columns = ["id", "hex(first)", time, "size", "bigint(ratio * 1024)", "cached", "hex(lastOne)"];
    format!("concat_ws('|', {})", columns.map(|column| format!("nvl(string({column}), '-')")).join(", "))
}

fn printed(row: &[Datum], format: Format) -> String {
    let print = |datum: &Datum| match datum {
        Datum::Null => "-".to_owned(),
        Datum::Text(text) => text.bytes().map(|byte| format!("{byte:02X}")).collect(),
        Datum::Int(number) => number.to_string(),
        Datum::Float(number) => ((number * 1024.0) as i64).to_string(),
        Datum::Bool(truth) => truth.to_string(),
        Datum::Time(moment) if format == Format::Parquet => moment.instant.as_microsecond().to_string(),
        Datum::Time(moment) => moment.local.strftime("%F %T%.6f").to_string(),
    };
    row.iter().map(print).collect::<Vec<_>>().join("|")
}

/// The count and the sum of checksums, as Spark prints them.
fn digest(rows: impl ExactSizeIterator<Item = String>) -> [String; 2] {
    let checksum = |row: String| {
        let mut crc = flate2::Crc::new();
        crc.update(row.as_bytes());
        u64::from(crc.sum())
    };
    [rows.len().to_string(), rows.map(checksum).sum::<u64>().to_string()]
}

#[test]
#[ignore = "needs tests/run"]
fn spark_reads_every_pairing_of_format_and_codec() {
    let (database, schema) = (Database::new(), every_kind());
    // Enough for two row groups, and for several pieces of each codec and blocks of HDFS.
    let rows = random_rows(11, 80_000);
    let lines: Vec<_> =
        rows.iter().map(|row| format!("{}\t\\N\x01中文", printed(row, Format::Raw))).collect();
    let raw_rows: Vec<_> = lines.iter().map(|line| vec![text(line), text("\n")]).collect();
    let (mut statements, mut expected) = (String::new(), Vec::new());
    for format in [Format::Text, Format::Json, Format::Parquet, Format::Raw] {
        let layout = layout(format, &schema);
        let ((buffers, _), row, digest) = match format {
            Format::Raw => {
                (encode(&layout, &schema, &raw_rows), "line".to_owned(), digest(lines.iter().cloned()))
            }
            _ => {
                let digest = digest(rows.iter().map(|row| printed(row, format)));
                (encode(&layout, &schema, &rows), printed_by_spark(format), digest)
            }
        };
        for codec in CODECS {
            let (table, file) =
                (format!("{format:?}_{codec:?}").to_lowercase(), pack(&layout, codec, 2, &buffers));
            assert!(file.len() > 3 << 20, "{table} has only {} bytes", file.len());
            database.put(&table, &format!("part{}", extension(format, codec)), file);
            statements += &database.create(&table, &layout);
            // Parquet has two readers: Spark's own, and Hive's.
            for by_spark in [true, false].into_iter().filter(|own| *own || format == Format::Parquet) {
                let _ = write!(
                    statements,
                    "SET spark.sql.hive.convertMetastoreParquet={by_spark};
                     SELECT '{table}', count(*), sum(crc32({row})) FROM {table};"
                );
                expected.push([&[table.clone()][..], &digest].concat());
            }
        }
    }
    let mut results = database.query(&statements);
    results.retain(|row| !row[0].starts_with("spark.sql"));
    assert_eq!(results, expected);
}

const TYPES: &str = "tiny tinyint, small smallint, whole int, single float, money decimal(7,2), \
                     huge decimal(38,0), day date, at timestamp, code varchar(8), yes boolean";

fn typed_row() -> Vec<Datum> {
    let (huge, at) = (text(&"9".repeat(38)), time("2026-03-14 18:05:00.25"));
    let numbers =
        [Datum::Int(-128), Datum::Int(404), Datum::Int(-7), Datum::Float(0.5), text("-1234.50"), huge];
    numbers.into_iter().chain([text("1969-12-31"), at, text("中\t\\N\n"), Datum::Bool(true)]).collect()
}

#[test]
#[ignore = "needs tests/run"]
fn spark_reads_parquet_in_an_existing_tables_types() {
    let (database, layout) = (Database::new(), super::hive::layout(Format::Parquet, TYPES, &[]));
    let fields: Vec<_> = layout.columns.iter().map(|column| (column.name.as_str(), Kind::String)).collect();
    let (buffers, _) = encode(&layout, &schema(&fields), &[typed_row()]);
    database.put("typed", "part.parquet", pack(&layout, CODECS[2], 1, &buffers));
    let select = "SELECT tiny, small, whole, single, money, huge, day, at, hex(code), yes FROM typed WHERE small = 404";
    let results = database.query(&format!(
        "{} SET TIME ZONE '{ZONE}'; {select}; SET spark.sql.hive.convertMetastoreParquet=false; {select}",
        database.create("typed", &layout)
    ));
    let rows: Vec<_> =
        results.iter().filter(|row| !row[0].starts_with("spark.sql")).map(|row| row.join(" ")).collect();
    let huge = "9".repeat(38);
    let expected =
        format!("-128 404 -7 0.5 -1234.50 {huge} 1969-12-31 2026-03-14 18:05:00.25 E4B8AD095C4E0A true");
    assert_eq!(rows, [expected.as_str(); 2]);
}

#[test]
#[ignore = "needs tests/run"]
fn logferry_reads_what_spark_and_hive_write() {
    let hadoop = |codec| {
        format!(
            "SET hive.exec.compress.output=true;
             SET mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.{codec}Codec"
        )
    };
    let writers = [
        (Format::Text, "SET hive.exec.compress.output=false".to_owned(), ""),
        (Format::Text, hadoop("Default"), ".deflate"),
        (Format::Text, hadoop("Gzip"), ".gz"),
        (Format::Text, hadoop("BZip2"), ".bz2"),
        (Format::Text, hadoop("Snappy"), ".snappy"),
        (Format::Json, "SET spark.sql.session.timeZone=America/New_York".to_owned(), ".json"),
        (Format::Parquet, "SET spark.sql.parquet.outputTimestampType=INT96".to_owned(), ".parquet"),
        (
            Format::Parquet,
            "SET spark.sql.parquet.outputTimestampType=TIMESTAMP_MICROS".to_owned(),
            ".parquet",
        ),
        (Format::Parquet, "SET spark.sql.hive.convertMetastoreParquet=false".to_owned(), ""),
    ];
    let (database, mut statements) = (Database::new(), String::new());
    for (index, (format, setting, _)) in writers.iter().enumerate() {
        // Hive's text has no zone, and shows the clock of the JVM, which is also the session's until it is set.
        let offset = if *format == Format::Text { "" } else { "+08:00" };
        let _ = write!(
            statements,
            r"{} {setting}; INSERT INTO t{index} SELECT -128, 404, -7, 0.5, -1234.5, {}BD, date'1969-12-31',
              timestamp'2026-03-14 18:05:00.25{offset}', '中\t\\N\n', true FROM range(0, 5000, 1, 1);",
            database.create(&format!("t{index}"), &super::hive::layout(*format, TYPES, &[])),
            "9".repeat(38),
        );
    }
    database.query(&statements);
    for (index, (format, setting, extension)) in writers.iter().enumerate() {
        let files = database.store.list(&format!("t{index}"), &|name| name.starts_with("part")).unwrap();
        let (name, mut file) = (&files[0].name, Vec::new());
        assert!(name.ends_with(extension), "{name} after {setting}");
        database.store.read(&format!("t{index}/{name}")).unwrap().unwrap().read_to_end(&mut file).unwrap();
        let rows = read(name, &file, &super::hive::layout(*format, TYPES, &[])).unwrap();
        assert_eq!((rows.len(), rows.last()), (5000, Some(&typed_row())), "{name} after {setting}");
    }
}

#[test]
#[ignore = "needs tests/run"]
fn partition_folders_are_named_as_hive_names_them() {
    let database = Database::new();
    let punctuation: String = ('\x01'..='\x7f').filter(|letter| !letter.is_alphanumeric()).collect();
    let sites = ["", "../x", "中文 é", &punctuation[..32], &punctuation[32..]];
    let hex = sites.map(|site| format!("(1, string(X'{}'))", printed(&[text(site)], Format::Text)));
    database.query(&format!(
        "{} SET hive.exec.dynamic.partition.mode=nonstrict; INSERT INTO sites VALUES {}",
        database.create("sites", &super::hive::layout(Format::Text, "id int", &["site"])),
        hex.join(", ")
    ));
    let mut partitioning =
        Partitioning::compile(Some("site={site}"), &schema(&[("site", Kind::String)])).unwrap();
    let mut ours = sites.map(|site| {
        with_row(&[text(site)], |row| partitioning.update(row));
        partitioning.folder().to_owned()
    });
    let listing = database.store.list("sites", &|name| name.starts_with("site=")).unwrap();
    let mut theirs: Vec<_> = listing.into_iter().map(|entry| entry.name).collect();
    ours.sort();
    theirs.sort();
    assert_eq!(theirs, ours);
}
