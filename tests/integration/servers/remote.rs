//! Remote FILEs on the S3 server and on HDFS, and tables that Spark wrote.

use std::sync::Arc;

use logferry::warehouse::store::{self, Store};
use serde_json::{Value, json};

use super::cluster::{S3_BUCKET, S3_SECRET_KEY, hdfs_url, metastore_uri, s3_endpoint, sql, unique};
use crate::store::contract::put;
use crate::store::open_s3;
use crate::store::proxy::{Fault, Proxy};
use crate::support::search_mock::SearchMock;
use crate::support::site::{ACCESS, Site, gzip, hits};

const DAY: &str = "2026-03-14";

fn bucket(scheme: &str) -> (String, Arc<dyn Store>) {
    let path = format!("{S3_BUCKET}/{}", unique("remote"));
    (format!("{scheme}://{path}"), open_s3(&format!("s3://{path}"), &s3_endpoint(), ""))
}

fn importer(pipeline: &str, endpoint: &str) -> Site {
    let site = Site::new(&format!(
        "{pipeline}[pipeline.source.s3]\nendpoint = '{endpoint}'\nregion = 'us-east-1'\npath_style = true\n\
         access_key_id = 'logferry'\nsecret_access_key_file = 'ROOT/secret'\n"
    ));
    site.append("secret", S3_SECRET_KEY);
    site
}

fn fill(store: &dyn Store) {
    put(store, "", "a.log", hits(0..10).trim_end().as_bytes());
    put(store, "old", "b.log.gz", &gzip(hits(10..20)));
    put(store, "old", "b.log", hits(10..20).as_bytes());
    put(store, "old", "c.zst", &zstd::encode_all(hits(20..30).as_bytes(), 1).unwrap());
    put(store, "", "empty", b"");
    for (folder, name) in [("", "_SUCCESS"), ("", ".a.log.crc"), ("_temporary", "d"), ("", "e._COPYING_")] {
        put(store, folder, name, hits(90..91).as_bytes());
    }
}

#[test]
#[ignore = "needs tests/run"]
fn a_folder_is_imported_once_by_any_machine_and_never_deleted() {
    let on_hdfs = format!("{}/{}", hdfs_url(), unique("remote"));
    let hdfs = store::open(&on_hdfs, &Default::default(), &Default::default()).unwrap();
    for (url, store) in [bucket("s3"), bucket("oss"), (on_hdfs, hdfs)] {
        fill(&*store);
        let site = importer(ACCESS, &s3_endpoint());
        site.run(&["--backfill", DAY, "--prune", &format!("{url}/a.log")]).expect(0);
        assert_eq!(site.numbers(), Vec::from_iter(0..10));
        site.run(&["--backfill", DAY, "--prune", &url]).expect(0).saying("from 4 files");
        site.forget_state();
        let respelt = url.replace("s3:", "s3a:") + "//";
        site.run(&["--backfill", DAY, "--host", "other", &respelt]).expect(0).saying("0 rows delivered");
        assert_eq!(site.numbers(), Vec::from_iter(0..30));
        site.run(&["--backfill", DAY, &format!("{url}/a")]).expect(2).saying("/a: there is no such file");
    }
}

#[test]
#[ignore = "needs tests/run"]
fn a_template_gives_each_day_its_own_folder_and_a_bad_file_stops_no_other() {
    let (url, store) = bucket("s3");
    put(&*store, "03/14", "part", b"one\n");
    put(&*store, "03/16", "part", b"two\n");
    put(&*store, "03/16", "broken.gz", b"this is not in gzip's format\n");
    let pipeline = "[[pipeline]]\nname = 'import'\n\
                    [pipeline.warehouse]\nurl = 'file://ROOT/warehouse'\npartition = '{time:%d}'\n";
    let site = importer(pipeline, &s3_endpoint());
    let (days, template) = ("2026-03-14..2026-03-16", format!("{url}/{{time:%m/%d}}"));
    site.run(&["--backfill", days, &url]).expect(2).saying("must be one day");
    let outcome = site.run(&["--backfill", days, &template]).expect(1);
    outcome.saying("03/15: there is no such file").saying("broken.gz: it is corrupt");
    assert_eq!([site.rows("warehouse/14"), site.rows("warehouse/16")], [["one"], ["two"]]);

    put(&*store, "03/14", "part", b"corrected\n");
    site.run(&["--backfill", DAY, "--overwrite", &template]).expect(0);
    assert_eq!(site.rows("warehouse"), ["corrected", "two"]);
    let leaky =
        site.run(&["--backfill", DAY, "s3://id:hunter2@bucket/a"]).expect(2).saying("a user or a key");
    assert!(!leaky.stderr.contains("hunter2"));
}

#[test]
#[ignore = "needs tests/run"]
fn a_plain_file_is_fetched_once_and_a_read_that_fails_midway_is_retried() {
    const SECOND_RANGE: &str = "bytes=4194304-";
    let (url, store) = bucket("s3");
    let padded = hits(0..1200).replace("curl", &"x".repeat(4000));
    let mut stored = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    std::io::Write::write_all(&mut stored, padded.as_bytes()).unwrap();
    put(&*store, "", "plain", padded.as_bytes());
    put(&*store, "", "packed.gz", &stored.finish().unwrap());

    let proxy = Proxy::to(&s3_endpoint());
    let endpoint = format!("http://{}", proxy.address);
    importer(ACCESS, &endpoint).run(&["--backfill", DAY, &format!("{url}/plain")]).expect(0);
    assert_eq!((proxy.count("bytes=0-"), proxy.count(SECOND_RANGE)), (1, 1));

    for name in ["plain", "packed.gz"] {
        let (site, file) = (importer(ACCESS, &endpoint), format!("{url}/{name}"));
        proxy.always(SECOND_RANGE, Fault::LoseRequest);
        let mut import = crate::support::site::Service::start(site.command(&["--backfill", DAY, &file]));
        import.wait_for_log("cannot read");
        proxy.heal();
        assert_eq!(import.wait(), Some(0));
        assert_eq!(site.numbers(), Vec::from_iter(0..1200));
    }
}

#[test]
#[ignore = "needs tests/run"]
fn the_own_table_is_never_imported_under_another_name_of_its_namenode() {
    let url = format!("{}/{}", hdfs_url(), unique("own"));
    let table = store::open(&url, &Default::default(), &Default::default()).unwrap();
    put(&*table, "14", "part-00000", b"compacted\n");
    let site = Site::new(&format!(
        "[[pipeline]]\nname = 'import'\n[pipeline.warehouse]\nurl = '{url}'\npartition = '{{time:%d}}'\n"
    ));
    let respelt = url.replace("127.0.0.1", "localhost");
    assert_ne!(respelt, url);
    for file in [format!("{respelt}/14/part-00000"), respelt] {
        site.run(&["--backfill", DAY, &file]).expect(1).saying("a file of the pipeline's own table");
    }
    assert_eq!(table.list("14", &|name| !name.starts_with(['_', '.'])).unwrap().len(), 1);
}

fn exporter(search: &SearchMock, table: &str, keys: &str) -> String {
    format!(
        "[[pipeline]]\nname = 'export'\n{keys}\n[pipeline.source.hive]\nmetastore = '{}'\ntable = '{table}'\n\
         [pipeline.elasticsearch]\nurls = ['{}']\nindex = 'hosts'\n",
        metastore_uri(),
        search.url()
    )
}

fn contents(search: &SearchMock) -> Vec<Value> {
    let mut documents: Vec<Value> = search.documents("hosts").into_values().collect();
    documents.iter_mut().for_each(|document| _ = document.as_object_mut().unwrap().remove("@origin"));
    documents
}

#[test]
#[ignore = "needs tests/run"]
fn an_export_loses_no_value_and_no_partition_in_silence() {
    let name = unique("whole");
    let location = format!("{}/{name}", hdfs_url());
    let table = |format: &str| {
        format!(
            "create table {name}_{format} (day date, until timestamp, bytes binary, ratio double, tags array<string>)
               partitioned by (p string) stored as {format} location '{location}/{format}';
             alter table {name}_{format} add partition (p = 'far') location '{location}/elsewhere_{format}';
             insert into {name}_{format} partition (p = 'far') values
               (date '9999-12-31', timestamp '9999-12-31 23:59:59', x'00ff', double('NaN'), array('a', 'b'));"
        )
    };
    sql(&format!(
        "{} {} create table {name}_headed (n int) partitioned by (p string) stored as textfile
           location '{location}/headed' tblproperties ('skip.header.line.count' = '2');
         alter table {name}_headed add partition (p = 'known')",
        table("textfile"),
        table("parquet")
    ));
    let time = "2026-03-14T00:00:00Z";
    for format in ["textfile", "parquet"] {
        let search = SearchMock::start();
        let pipeline = exporter(&search, &format!("{name}_{format}"), "");
        let site = Site::new(&pipeline);
        site.run(&["--backfill", DAY]).expect(2).saying("cannot be exported (`tags`)");
        site.run(&["check", "--connect"]).expect(1).saying("cannot be exported (`tags`)");
        site.configure(&format!("{pipeline}fields = ['day', 'until', 'bytes', 'ratio', 'p']\n"));
        assert_eq!(site.report(&["--backfill", DAY])["pipelines"][0]["values_nulled"], 1, "{format}");
        let until = "9999-12-31T23:59:59Z";
        let wanted =
            json!({"@timestamp": time, "day": "9999-12-31", "until": until, "bytes": "AP8=", "p": "far"});
        assert_eq!(contents(&search), [wanted], "{format}");
        site.run(&["--backfill", DAY, &format!("{location}/elsewhere_{format}")])
            .expect(0)
            .saying("1 already there");
    }

    let files = store::open(&location, &Default::default(), &Default::default()).unwrap();
    put(&*files, "headed/p=known", "part", b"title\nn\n7\n");
    put(&*files, "headed/p=dropped", "part", b"title\nn\n8\n");
    let search = SearchMock::start();
    let site = Site::new(&exporter(&search, &format!("{name}_headed"), ""));
    site.run(&["--backfill", DAY]).expect(0).saying("p=dropped");
    assert_eq!(contents(&search), [json!({"@timestamp": time, "n": 7, "p": "known"})]);
}

#[test]
#[ignore = "needs tests/run"]
fn a_text_table_is_exported_with_its_types_and_only_the_partitions_of_date_are_read() {
    let (name, search) = (unique("export"), SearchMock::start());
    let location = format!("{}/{name}", hdfs_url());
    sql(&format!(
        "create table {name} (host string, hits int, share decimal(4,2), seen timestamp, ok boolean)
           partitioned by (site string, dt int) stored as textfile location '{location}';
         insert into {name} partition (site = 'a/b', dt = 20260314)
           values ('db\t1', 3, 0.25, timestamp '2026-03-14 01:02:03', true), ('db2', null, null, null, false);
         insert into {name} partition (site = 'c', dt = 20260315) values ('db3', 1, 1, null, true)"
    ));
    let pipeline = |table: &str, keys: &str| exporter(&search, table, keys);
    let site = Site::new(&pipeline(&name, "time = { field = 'dt', format = '%Y%m%d' }"));
    site.run(&["--backfill", DAY]).expect(0).saying("read 2 lines");
    let mut documents = contents(&search);
    documents.sort_by_key(|document| document["ok"].as_bool());
    let (time, seen) = ("2026-03-14T00:00:00Z", "2026-03-14T01:02:03Z");
    assert_eq!(
        documents,
        [
            json!({"@timestamp": time, "host": "db2", "ok": false, "site": "a/b", "dt": 20260314}),
            json!({"@timestamp": time, "host": "db\t1", "hits": 3, "share": 0.25, "seen": seen, "ok": true,
                   "site": "a/b", "dt": 20260314}),
        ]
    );

    let site = Site::new(&pipeline(&name, ""));
    site.run(&["--backfill", "today", &format!("{location}/site=c")]).expect(0).saying("1 row delivered");
    site.run(&["--backfill", "yesterday"]).expect(0).saying("0 rows delivered, 3 already there");
    site.run(&["--backfill", DAY, &hdfs_url()]).expect(2).saying("lies outside it");
    site.configure(&pipeline(&name, "filter.keep = { field = 'hitz', min = 1 }"));
    site.run(&["--backfill", DAY])
        .expect(2)
        .saying("agent.toml:6: pipeline.filter.keep.field: no field is named `hitz`");
    site.run(&["check", "--connect"]).expect(1).saying("no field is named `hitz`");
    site.configure(&pipeline("no_such_table", ""));
    site.run(&["--backfill", DAY]).expect(2).saying("does not exist");
}
