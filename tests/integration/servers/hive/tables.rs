//! What Spark SQL makes of our tables, and what we make of its tables.

use logferry::hive::Metastore;
use logferry::warehouse::layout::{Format, Layout, TextRules};

use super::{Database, layout, refusal};
use crate::servers::cluster::sql;

/// Rows as Spark prints them, with `|` between values.
fn query(statements: &str) -> Vec<String> {
    sql(statements).iter().map(|row| row.join("|")).collect()
}

fn hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02X}")).collect()
}

#[test]
#[ignore = "needs tests/run"]
fn spark_reads_our_text_raw_and_json_tables_before_and_after_they_gain_a_column() {
    let database = Database::new();
    let land = |table: &str, wanted: &Layout, hour: &str, content: &str| {
        let client = database.client(table, "");
        client.ensure_table(wanted, &database.location(table)).unwrap();
        client.register(&database.publish(&format!("{table}/{hour}"), &[hour], content)).unwrap();
    };
    let text = |columns| layout(Format::Text, columns, &["Hour"]);
    land("text", &text("n bigint, pageId string"), "01", "1\ta\\\tb\\nc\\rd\\\\e\x01\n2\t\\N\n3\t\\\\N\n");
    land("text", &text("n bigint, pageId string"), "02", "4\t\n");
    land("text", &text("extra string, n bigint"), "02", "5\t\\N\tnew\n");

    land("raw", &layout(Format::Raw, "line string", &["hour"]), "01", "a\tb\x01c\\n\\\n\\N\n\n");

    let json = |columns| layout(Format::Json, columns, &["Hour"]);
    land("json", &json("pageId bigint, t timestamp"), "01", "{\"pageId\":1,\"t\":\"2026-03-14 18:05:00\"}\n");
    let wider = json("PAGEID bigint, t timestamp, Extra string");
    land("json", &wider, "01", "{\"pageId\":2,\"t\":null,\"Extra\":\"new\"}\n");
    let spelt = database.client("json", "").describe(&wider, &database.location("json")).unwrap();
    assert_eq!(spelt, Some(json("pageId bigint, t timestamp, Extra string")));

    let rows = query(&format!(
        "USE {}; SELECT n, hex(pageid), extra, hour FROM text ORDER BY n;
         SELECT hex(line), hour FROM raw ORDER BY 1; SELECT * FROM json WHERE hour = '01' ORDER BY 1",
        database.name
    ));
    let expected = [
        &format!("1|{}|NULL|01", hex("a\tb\nc\rd\\e\x01")),
        "2|NULL|NULL|01",
        "3|5C4E|NULL|01",
        "4||NULL|02",
        "5|NULL|new|02",
        "|01",
        "5C4E|01",
        &format!("{}|01", hex("a\tb\x01c\\n\\")),
        "1|2026-03-14 18:05:00|NULL|01",
        "2|NULL|new|01",
    ];
    assert_eq!(rows, expected);
}

#[test]
#[ignore = "needs tests/run"]
fn the_printed_statements_make_the_table_that_we_would() {
    let database = Database::new();
    let mut odd = layout(Format::Text, "select string, a`b bigint, it's double, 页 boolean", &["date"]);
    odd.text =
        TextRules { delimiter: b';', null: "'; DROP TABLE x; --\"${env:HOME}\\".into(), escape: Some(b'7') };
    let tables = [
        ("text", layout(Format::Text, "pageId string, time timestamp", &["dt", "hour"])),
        ("odd", odd),
        ("raw", layout(Format::Raw, "line string", &[])),
        ("parquet", layout(Format::Parquet, "a string, b double", &["dt"])),
    ];
    let location = |table: &str| database.location(&format!("it's; {table}"));
    let statements = tables.iter().map(|(table, wanted)| {
        logferry::hive::ddl(&format!("{}.{table}", database.name), wanted, &location(table))
    });
    sql(&statements.collect::<String>());

    for (table, wanted) in &tables {
        let (printed, made) = (database.client(table, ""), database.client(&format!("{table}_made"), ""));
        assert_eq!(printed.describe(wanted, &location(table)).unwrap().as_ref(), Some(wanted));
        made.ensure_table(wanted, &location(table)).unwrap();
        let (mut printed, made) = (printed.read_table().unwrap(), made.read_table().unwrap());
        printed.layout.columns.iter_mut().for_each(|column| column.name.make_ascii_lowercase());
        assert_eq!(printed, made);
    }
}

#[test]
#[ignore = "needs tests/run"]
fn an_existing_table_keeps_its_layout_and_gains_columns_only_when_told() {
    let database = Database::new();
    let (name, location) = (&database.name, database.location("old"));
    sql(&format!(
        "CREATE DATABASE {name};
         CREATE EXTERNAL TABLE {name}.old (Status int, unfilled date, URL string) PARTITIONED BY (hour int, site string)
         STORED AS TEXTFILE LOCATION '{location}/' TBLPROPERTIES ('serialization.null.format' = '')"
    ));
    let wanted = layout(Format::Text, "url string, agent string, status bigint", &["Site", "hour"]);
    let client = database.client("old", "");
    let mut expected = layout(Format::Text, "status int, unfilled date, url string", &["Site", "hour"]);
    expected.text = TextRules { delimiter: 1, null: String::new(), escape: None };
    assert_eq!(client.ensure_table(&wanted, &location).unwrap(), expected);
    assert_eq!(client.read_table().unwrap().layout.columns.len(), 3);
    client
        .register(&database.publish("old/site=a%2Fb c/hour=05", &["a/b c", "05"], "200\x01\x01/1\n"))
        .unwrap();
    client.register(&database.publish("old/site=none/hour=06", &["", "06"], "404\x01\x01\n")).unwrap();
    let unfit = refusal(client.register(&database.publish("old/site=a/hour=noon", &["a", "noon"], "")));
    assert!(unfit.contains("`hour` as int"), "{unfit}");
    let moved = database.publish("old/elsewhere", &["a/b c", "05"], "");
    assert!(refusal(client.register(&moved)).contains("SET LOCATION"));
    assert!(!client.is_registered(&moved).unwrap());

    let client = database.client("old", "add_columns = true");
    assert_eq!(client.ensure_table(&wanted, &location).unwrap().columns[3].name, "agent");
    let third = database.publish("old/site=a%2Fb c/hour=05", &["a/b c", "05"], "500\x01\x01/3\x01curl\n");
    client.register(&third).unwrap();
    assert_eq!(
        query(&format!(
            "SELECT status, url, agent, hour, site = 'a/b c' AND hour = 5 FROM {name}.old ORDER BY 1"
        )),
        ["200|/1|NULL|5|true", "404|NULL|NULL|6|false", "500|/3|curl|5|true"]
    );
}

#[test]
#[ignore = "needs tests/run"]
fn a_table_that_cannot_take_our_files_is_refused_by_name() {
    let cases = [
        ("(a string) STORED AS ORC", "ORC"),
        ("(a string) STORED AS SEQUENCEFILE", "SequenceFileInputFormat"),
        ("(a string) STORED AS PARQUET", "holds parquet files, not text"),
        ("(a string) USING csv", "Spark's data source \"csv\""),
        ("(a string) CLUSTERED BY (a) INTO 4 BUCKETS STORED AS TEXTFILE", "bucketed"),
        (
            "(a string) STORED AS TEXTFILE TBLPROPERTIES ('skip.header.line.count' = '1')",
            "skip.header.line.count",
        ),
        ("(a string) PARTITIONED BY (dt string) STORED AS TEXTFILE", "partition keys (dt)"),
        ("(n date) STORED AS TEXTFILE", "`n` as \"date\", which cannot hold bigint"),
        ("(other string) STORED AS TEXTFILE", "none of them"),
        (
            "(a string) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde' STORED AS TEXTFILE",
            "OpenCSVSerde",
        ),
    ];
    let database = Database::new();
    let (name, location) = (&database.name, database.location("t"));
    let mut statements = format!(
        "CREATE DATABASE {name}; USE {name}; CREATE VIEW seen AS SELECT 1 AS a;
         CREATE TABLE managed (a string) STORED AS TEXTFILE"
    );
    for (number, (clauses, _)) in cases.iter().enumerate() {
        statements += &format!("; CREATE TABLE t{number} {clauses} LOCATION '{location}'");
    }
    sql(&statements);

    let wanted = layout(Format::Text, "a string, n bigint", &[]);
    let numbered = cases.iter().enumerate().map(|(number, (_, reason))| (format!("t{number}"), *reason));
    let named = [("seen", "view"), ("managed", "is located at")];
    for (table, reason) in numbered.chain(named.map(|(table, reason)| (table.to_owned(), reason))) {
        let message = refusal(database.client(&table, "").ensure_table(&wanted, &location));
        assert!(message.contains(reason) && message.contains(&format!("{name}.{table}")), "{message}");
    }
}

#[test]
#[ignore = "needs tests/run"]
fn registering_again_drops_the_statistics_that_new_rows_outdate_and_heals_a_dropped_table() {
    let database = Database::new();
    let tables = [("flat", "flat", &[][..], &[][..]), ("daily", "daily/1", &["dt"], &["1"])];
    let clients = tables.map(|(table, _, keys, _)| {
        let client = database.client(table, "");
        client.ensure_table(&layout(Format::Text, "a string", keys), &database.location(table)).unwrap();
        client
    });
    let flush = || {
        for ((_, folder, _, values), client) in tables.iter().zip(&clients) {
            let partition = database.publish(folder, values, "row\n");
            client.register(&partition).unwrap();
            assert!(client.is_registered(&partition).unwrap());
        }
    };
    let row_counts = |before: &str| {
        let describe = "DESCRIBE EXTENDED flat; DESCRIBE EXTENDED daily PARTITION (dt = '1')";
        let rows = query(&format!("USE {}; {before} {describe}", database.name));
        rows.iter().filter(|row| row.contains("Statistics|") && row.contains(", 1 rows")).count()
    };
    flush();
    let analyze =
        "ANALYZE TABLE flat COMPUTE STATISTICS; ANALYZE TABLE daily PARTITION (dt) COMPUTE STATISTICS;";
    assert_eq!(row_counts(analyze), 2);
    flush();
    assert_eq!(row_counts(""), 0);
    let counts = format!("USE {}; SELECT count(*) FROM flat; SELECT count(*) FROM daily", database.name);
    assert_eq!(query(&counts), ["2", "2"]);

    sql(&format!("USE {}; DROP TABLE flat; DROP TABLE daily", database.name));
    flush();
    assert_eq!(query(&counts), ["3", "3"], "the tables are external, so their files outlived them");
}

#[test]
#[ignore = "needs tests/run"]
fn a_folder_that_hive_registered_under_a_plain_number_is_not_registered_twice() {
    let database = Database::new();
    let (name, location) = (&database.name, database.location("t"));
    let partition = database.publish("t/hour=05", &["05"], "row\n");
    sql(&format!(
        "CREATE DATABASE {name}; USE {name};
         CREATE EXTERNAL TABLE t (a string) PARTITIONED BY (hour int) STORED AS TEXTFILE LOCATION '{location}';
         ALTER TABLE t ADD PARTITION (hour = 5) LOCATION '{}'",
        partition.location
    ));
    let client = database.client("t", "");
    client.ensure_table(&layout(Format::Text, "a string", &["hour"]), &location).unwrap();
    client.register(&partition).unwrap();
    assert_eq!(query(&format!("SELECT * FROM {name}.t")), ["row|5"]);

    sql(&format!("ALTER TABLE {name}.t SET SERDEPROPERTIES ('field.delim' = ',')"));
    let changed = refusal(client.register(&database.publish("t/hour=06", &["06"], "row\n")));
    assert!(changed.contains("restart logferry"), "{changed}");
}
