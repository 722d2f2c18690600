//! The real binary against tables that others made or analyzed, and against an object store.

use std::io::Read;

use logferry::warehouse::format::read::decompress;
use logferry::warehouse::listing;

use super::access::Table;
use super::cluster::{S3_ACCESS_KEY, S3_BUCKET, S3_SECRET_KEY, s3_endpoint, sql, unique};
use crate::store::contract::names;
use crate::store::{open_hdfs, open_s3};
use crate::support::site::{ACCESS, Site, hit, hits, numbers_in};

fn create(table: &Table, clauses: &str) {
    let (name, url) = (&table.name, table.url());
    sql(&format!("create database {name}; create external table {name}.access {clauses} location '{url}'"));
}

#[test]
#[ignore = "needs tests/run"]
fn an_existing_table_keeps_its_layout_over_bare_folders_and_counts_rows_added_after_analyze() {
    let table = Table { partition: "{time:%Y/%m/%d}", ..Table::new("existing") };
    let name = format!("{}.access", table.name);
    create(
        &table,
        "(Status int, unfilled string, path string) partitioned by (year string, month string, day string) \
         row format delimited fields terminated by '|'",
    );
    let site = Site::new(&table.pipeline("", ""));
    site.append("logs/access.log", hit(0, 0) + &hit(1, 86_400).replace("/n/1", "/n/1?a|b"));
    site.run(&["--once"]).expect(0).saying("has no column for these fields");
    assert_eq!(
        sql(&format!("select * from {name} order by day")),
        [["200", "NULL", "/n/0", "2026", "03", "14"], ["200", "NULL", "/n/1?a b", "2026", "03", "15"]]
    );
    assert_eq!(names(&*open_hdfs(&table.url(), "").unwrap(), "2026/03"), ["14", "15"]);

    let describe = format!("describe extended {name} partition (year = '2026', month = '03', day = '14')");
    let has_row_count = || sql(&describe).concat().iter().any(|text| text.contains(", 1 rows"));
    sql(&format!("analyze table {name} partition (year, month, day) compute statistics"));
    assert!(has_row_count());
    site.append("logs/access.log", hit(2, 2));
    site.run(&["--once"]).expect(0);
    assert!(!has_row_count());
    assert_eq!(sql(&format!("select count(*) from {name} where day = '14'")), [["2"]]);
}

#[test]
#[ignore = "needs tests/run"]
fn a_table_that_is_refused_exits_2_and_gets_no_file() {
    let table = Table::new("refused");
    create(&table, "(path string) partitioned by (dt string, hour string) stored as orc");
    let site = Site::new(&table.pipeline("", ""));
    site.append("logs/access.log", hit(0, 0));
    for form in [&["--once"][..], &["--backfill", "2026-03-14"]] {
        site.run(form).expect(2).saying(&format!("table {}.access", table.name)).saying("ORC");
    }
    assert_eq!(names(&*open_hdfs(&table.url(), "").unwrap(), ""), [""; 0]);
}

#[test]
#[ignore = "needs tests/run"]
fn an_object_store_holds_each_row_once_after_the_state_is_lost() {
    let url = format!("s3://{S3_BUCKET}/{}", unique("table"));
    let site = Site::new(&format!(
        "{}[pipeline.warehouse.s3]\nendpoint = {:?}\naccess_key_id = {S3_ACCESS_KEY:?}\n\
         secret_access_key_file = 'ROOT/secret'",
        ACCESS.replace("file://ROOT/warehouse", &url),
        s3_endpoint()
    ));
    site.append("secret", S3_SECRET_KEY);
    site.append("logs/access.log", hits(0..5000));
    site.run(&["--once"]).expect(0).saying("5,000 rows delivered in 2 files");
    site.forget_state();
    site.append("logs/access.log", hits(5000..8000));
    site.run(&["--once"]).expect(0).saying("5,000 already there");

    let (store, mut text) = (open_s3(&url, &s3_endpoint(), ""), String::new());
    let mut read = |folder: &str, segment: logferry::warehouse::segment::Segment| {
        let file = store.read(&listing::path_in(folder, &segment.name())).unwrap().unwrap();
        decompress(&segment.name(), file).unwrap().read_to_string(&mut text).unwrap();
    };
    listing::walk(&*store, "", &mut read).unwrap();
    assert_eq!(numbers_in(&Vec::from_iter(text.lines())), Vec::from_iter(0..8000));
    assert_eq!(names(&*store, "dt=20260314/hour=01").len(), 2, "nothing hidden is left");
}
