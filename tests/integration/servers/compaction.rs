//! `wait`, then Spark's `INSERT OVERWRITE`, on HDFS and the metastore; and the records on S3.

use super::cluster::{
    S3_ACCESS_KEY, S3_BUCKET, S3_SECRET_KEY, hdfs_url, metastore_uri, s3_endpoint, sql, unique,
};
use crate::support::site::{DAY, Site, hits};

const DATE: &str = "2026-03-14";

fn pipeline(url: &str, more: &str) -> String {
    format!(
        "[[pipeline]]\nname = \"access\"\npaths = [\"ROOT/logs/access.log*\"]\nparse = {{ format = \"combined\" }}\n\
         settle = \"0s\"\ncomplete.hosts = [\"web-01\"]\nprune.after = \"1d\"\n\
         [pipeline.warehouse]\nurl = \"{url}\"\npartition = \"dt={{time:%Y%m%d}}\"\ncolumns = [\"path\", \"size\"]\n{more}\n"
    )
}

fn hive(metastore: &str, table: &str) -> String {
    format!("[pipeline.hive]\nmetastore = \"{metastore}\"\ntable = \"{table}\"")
}

#[test]
#[ignore = "needs tests/run"]
fn a_partition_that_spark_compacted_stays_delivered() {
    let name = unique("compact");
    for format in ["text", "parquet"] {
        let table = format!("{name}.{format}_hits");
        let more = format!("format = \"{format}\"\n{}", hive(&metastore_uri(), &table));
        let site = Site::new(&pipeline(&format!("{}/{name}/{format}", hdfs_url()), &more));
        site.append("logs/access.log.1", hits(0..50));
        site.append("logs/access.log", hits(50..100));
        site.run(&["--once"]).expect(0).saying("in 2 files");
        site.run(&["wait", DATE, "--compactable"]).expect(0);
        sql(&format!(
            "set hive.exec.dynamic.partition.mode = nonstrict; set spark.sql.sources.partitionOverwriteMode = dynamic; \
             insert overwrite table {table} partition (dt) select /*+ repartition(1) */ * from {table} where dt = '20260314'"
        ));

        site.forget_state();
        site.append("logs/access.log", hits(100..101));
        site.run(&["--once"]).expect(0).saying("1 row delivered in 1 file, 100 already there");
        assert_eq!(site.report(&["wait", DATE])["pipelines"][0]["late_rows"], 1);
        site.run(&["--backfill", DATE, "--overwrite"]).expect(2).saying("has been compacted");
        site.set_age("logs/access.log.1", 2 * DAY);
        site.run(&["prune"]).expect(0).saying("deleted 1 file");
        let counts = format!(
            "select count(*), count(distinct path), count(distinct file) from (select path, input_file_name() file from {table})"
        );
        assert_eq!(sql(&counts), [["101", "101", "2"]], "{format}");
    }
}

#[test]
#[ignore = "needs tests/run"]
fn a_host_does_not_vouch_for_a_partition_that_is_not_registered() {
    let name = unique("unregistered");
    let with =
        |metastore| pipeline(&format!("{}/{name}", hdfs_url()), &hive(metastore, &format!("{name}.hits")));
    // It takes connections, and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (up, down) = (metastore_uri(), format!("thrift://{}", silent.local_addr().unwrap()));
    let site = Site::new(&with(&up));
    site.append("logs/access.log", hits(0..1));
    site.run(&["--backfill", DATE, "logs/access.log"]).expect(0);
    site.configure(&(with(&down) + "timeout = \"100ms\"\n"));
    site.run(&["--once", "--timeout", "3s"]).expect(1).saying("not registered");
    site.run(&["wait", DATE]).expect(1);
    site.configure(&with(&up));
    site.run(&["--once"]).expect(0);
    site.run(&["wait", DATE]).expect(0);
}

#[test]
#[ignore = "needs tests/run"]
fn an_object_store_keeps_the_records_too() {
    let endpoint = format!("s3 = {{ endpoint = \"{}\", region = \"us-east-1\" }}", s3_endpoint());
    let mut site = Site::new(&pipeline(&format!("s3://{S3_BUCKET}/{}", unique("complete")), &endpoint));
    site.env.push(("AWS_ACCESS_KEY_ID".to_owned(), S3_ACCESS_KEY.to_owned()));
    site.env.push(("AWS_SECRET_ACCESS_KEY".to_owned(), S3_SECRET_KEY.to_owned()));
    site.append("logs/access.log", hits(0..2));
    site.run(&["wait", DATE]).expect(1).saying("never reported");
    site.run(&["--backfill", DATE]).expect(0);
    site.append("logs/access.log", hits(2..3));
    site.run(&["--once"]).expect(0);
    assert_eq!(site.report(&["wait", "2026-03-13..2026-03-15"])["pipelines"][0]["late_rows"], 1);
}
