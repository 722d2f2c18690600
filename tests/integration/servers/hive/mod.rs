//! The metastore client on a real metastore, with Spark SQL as the other party.
//!
//! Tables lie in local folders, which the metastore and Spark share with the test.

mod kerberos;
mod tables;

use std::fs;
use std::sync::Barrier;

use logferry::config::problem::Problems;
use logferry::hive::{Client, Metastore, Partition};
use logferry::warehouse::layout::{Column, Format, Layout, TextRules};
use tempfile::TempDir;

use super::cluster::{Stack, metastore_uri, unique};

fn client(settings: &str) -> Client {
    let mut problems = Problems::default();
    Client::new(&toml::from_str(settings).unwrap(), &mut problems).unwrap_or_else(|| panic!("{problems:?}"))
}

/// `columns` is as in SQL: `"a string, b bigint"`.
pub fn layout(format: Format, columns: &str, keys: &[&str]) -> Layout {
    let column = |text: &str| {
        let (name, hive_type) = text.rsplit_once(' ').unwrap();
        Column { name: name.to_owned(), hive_type: hive_type.to_owned() }
    };
    Layout {
        format,
        columns: columns.split(", ").map(column).collect(),
        partition_keys: keys.iter().map(|key| key.to_string()).collect(),
        text: TextRules::default(),
    }
}

/// A database of one test's own, and the folder of its tables.
struct Database {
    name: String,
    metastore: String,
    root: TempDir,
}

impl Database {
    fn new() -> Self {
        Self::at(metastore_uri())
    }

    fn at(metastore: String) -> Self {
        Self { name: unique("hive"), metastore, root: tempfile::tempdir().unwrap() }
    }

    fn client(&self, table: &str, more_settings: &str) -> Client {
        client(&format!("metastore = '{}'\ntable = '{}.{table}'\n{more_settings}", self.metastore, self.name))
    }

    fn location(&self, folder: &str) -> String {
        let path = self.root.path().join(folder);
        fs::create_dir_all(&path).unwrap();
        format!("file://{}", path.display())
    }

    /// Puts one more file in `folder`, which is the partition of `values`.
    fn publish(&self, folder: &str, values: &[&str], content: impl AsRef<[u8]>) -> Partition {
        let location = self.location(folder);
        fs::write(self.root.path().join(folder).join(unique("part")), content).unwrap();
        Partition { values: values.iter().map(|value| value.to_string()).collect(), location }
    }
}

fn refusal<T: std::fmt::Debug>(outcome: anyhow::Result<T>) -> String {
    let error = outcome.unwrap_err();
    assert!(logferry::error::is_refusal(&error), "{error:#}");
    format!("{error:#}")
}

#[test]
#[ignore = "needs tests/run"]
fn a_missing_table_is_made_once_and_describing_changes_nothing() {
    let database = Database::new();
    let (client, location) = (database.client("Access", ""), database.location("access"));
    let wanted = layout(Format::Text, "pageId string, size bigint, time timestamp", &["dt", "hour"]);
    let partition = database.publish("access/2016/06", &["2016", "06"], "");
    assert_eq!(client.describe(&wanted, &location).unwrap(), None);
    assert!(!client.is_registered(&partition).unwrap());
    assert!(refusal(client.read_table()).contains("does not exist"));

    for _ in 0..2 {
        assert_eq!(client.ensure_table(&wanted, &location).unwrap(), wanted);
    }
    assert!(!client.is_registered(&partition).unwrap());
    for _ in 0..2 {
        client.register(&partition).unwrap();
    }
    assert!(client.is_registered(&partition).unwrap());

    let wider = layout(Format::Text, "pageId string, agent string", &["dt", "hour"]);
    assert_eq!(client.describe(&wider, &location).unwrap().unwrap().columns.len(), 4);
    let table = client.read_table().unwrap();
    assert_eq!(
        table.layout,
        layout(Format::Text, "pageid string, size bigint, time timestamp", &["dt", "hour"])
    );
    assert_eq!(table.location, location.replace("file://", "file:"));
}

#[test]
#[ignore = "needs tests/run"]
fn fifty_agents_race_to_one_database_table_and_set_of_partitions() {
    let database = Database::new();
    let (wanted, location) = (layout(Format::Text, "a string", &["hour"]), database.location("raced"));
    let partitions =
        ["00", "01", "02"].map(|hour| database.publish(&format!("raced/{hour}"), &[hour], "x\n"));
    let start = Barrier::new(50);
    std::thread::scope(|agents| {
        for _ in 0..50 {
            agents.spawn(|| {
                let client = database.client("raced", "timeout = '2m'");
                start.wait();
                assert_eq!(client.ensure_table(&wanted, &location).unwrap(), wanted);
                for partition in &partitions {
                    client.register(partition).unwrap();
                    assert!(client.is_registered(partition).unwrap());
                }
            });
        }
    });
    for hour in ["00", "01", "02"] {
        assert_eq!(fs::read_dir(database.root.path().join("raced").join(hour)).unwrap().count(), 1);
    }
}

#[test]
#[ignore = "needs tests/run"]
fn a_restart_goes_unnoticed_and_a_frozen_metastore_is_passed_over() {
    let stack = Stack::new(&["hive"]);
    let database = Database::at(stack.metastore_uri());
    let (wanted, location) = (layout(Format::Text, "a string", &["dt"]), database.location("t"));
    let client = database.client("t", "");
    client.ensure_table(&wanted, &location).unwrap();
    stack.stop("metastore");
    stack.start("metastore");
    client.register(&database.publish("t/1", &["1"], "x\n")).unwrap();

    stack.pause("metastore");
    let frozen = database.client("t", "timeout = '1s'").describe(&wanted, &location).unwrap_err();
    assert!(format!("{frozen:#}").contains("no answer within 1s"), "{frozen:#}");
    let pair = Database::at(format!("{}, {}", stack.metastore_uri(), metastore_uri()));
    assert_eq!(pair.client("t", "timeout = '5s'").describe(&wanted, &location).unwrap(), None);
    stack.resume("metastore");
}
