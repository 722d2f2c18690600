//! The real binary against HDFS, the metastore, Spark SQL and a search node.

use jiff::Timestamp;

use super::cluster::{count_documents, hdfs_url, metastore_uri, search, search_url, sql, unique};
use crate::support::certificates::Authority;
use crate::support::search_mock::SearchMock;
use crate::support::site::{DAY, Site, eventually, hit, hit_at, hits};

/// The warehouse and Hive tables of a pipeline whose database is `name`.
fn table(name: &str, table: &str, partition: &str) -> String {
    format!(
        "[pipeline.warehouse]\nurl = \"{}/{name}/{table}\"\npartition = \"{partition}\"\nflush_every = \"1s\"\n\
         [pipeline.hive]\nmetastore = \"{}\"\ntable = \"{name}.{table}\"\n",
        hdfs_url(),
        metastore_uri()
    )
}

fn index(url: &str, template: &str) -> String {
    format!("[pipeline.elasticsearch]\nurls = [\"{url}\"]\nindex = \"{template}\"\n")
}

fn access(name: &str) -> String {
    "[[pipeline]]\nname = \"access\"\npaths = [\"ROOT/logs/access.log*\"]\nparse = { format = \"combined\" }\n".to_owned()
        + &table(name, "access", "dt={time:%Y%m%d}/hour={time:%H}")
}

const CRAWLER: &str = r#"
[[pipeline]]
name = "crawler"
strip_thread_marker = true
replace = [{ pattern = "  INFO  -", with = "\t" }]
parse = { format = "delimited", delimiter = "\t", columns = ["url", "html"] }
"#;
const PAGE: &str = "[pool-1-thread-3] http://a.example/1  INFO  -<p>x[0] y  INFO  - z</p>\n";

#[test]
#[ignore = "needs tests/run"]
fn a_day_backfilled_twice_with_the_state_lost_is_there_once() {
    let name = unique("twice");
    let site = Site::new(&(access(&name) + &index(&search_url(), &format!("{name}-{{time:%Y.%m.%d}}"))));
    site.append("logs/access.log", (0..100_000).map(|n| hit(n, n as i64 * 864 / 1000)).collect::<String>());
    site.run(&["--backfill", "2026-03-14"]).expect(0).saying("24 partitions registered");
    site.forget_state();
    site.run(&["--backfill", "2026-03-14"]).expect(0).saying("100,000 already there");

    let counts = format!("select count(*), count(distinct path), sum(size), max(time) from {name}.access");
    assert_eq!(sql(&counts), [["100000", "100000", "51200000", "2026-03-14 23:59:59"]]);
    assert_eq!(sql(&format!("show partitions {name}.access")).len(), 24);
    assert_eq!(count_documents(&format!("{name}-*")), 100_000);
    search("DELETE", &format!("/{name}-2026.03.14"), "");
}

#[test]
#[ignore = "needs tests/run"]
fn a_crawled_page_becomes_two_columns_under_the_partition_that_the_command_line_gives() {
    let name = unique("crawl");
    let partition = "site={site}/source_type={source_type}/dt={time:%Y%m%d}";
    let site = Site::new(&(CRAWLER.to_owned() + &table(&name, "pages", partition)));
    site.append("spider.log", PAGE);
    site.run(&[
        "--backfill",
        "20160722",
        "--set",
        "site=a.example",
        "--set",
        "source_type=all",
        "spider.log",
    ])
    .expect(0);
    assert_eq!(
        sql(&format!("select * from {name}.pages")),
        [["http://a.example/1", "<p>x[0] y  INFO  - z</p>", "a.example", "all", "20160722"]]
    );
    assert_eq!(
        sql(&format!("show partitions {name}.pages")),
        [["site=a.example/source_type=all/dt=20160722"]]
    );
}

#[test]
#[ignore = "needs tests/run"]
fn an_appended_line_reaches_the_index_and_the_table_while_the_service_runs() {
    let name = unique("live");
    let dated_by_name = "paths = [\"ROOT/logs/spider-*.log\"]\npath_fields = '(?<day>\\d{8})\\.log$'\n\
                         time = { field = \"day\", format = \"%Y%m%d\" }\ntimezone = \"UTC\"\n";
    let site = Site::new(
        &[
            access(&name),
            index(&search_url(), &format!("{name}-access")),
            format!("{CRAWLER}{dated_by_name}"),
            table(&name, "pages", "dt={time:%Y%m%d}"),
            index(&search_url(), &format!("{name}-pages-{{time:%Y.%m.%d}}")),
        ]
        .concat(),
    );
    let service = site.serve();
    service.wait_for_log("started");
    for round in 1..=2 {
        site.append("logs/access.log", hit_at(round, Timestamp::now()));
        site.append("logs/spider-20160722.log", PAGE);
        eventually(round, || count_documents(&format!("{name}-access")));
        eventually(round, || count_documents(&format!("{name}-pages-2016.07.22")));
        eventually(2.0 * round as f64, || service.metric("rows_delivered_total", "warehouse"));
    }
    eventually(1.0, || service.metric("partitions_registered_total", "crawler"));
    eventually(vec![vec!["2".to_owned()]], || sql(&format!("select count(*) from {name}.access")));
    assert_eq!(sql(&format!("select dt, count(*) from {name}.pages group by dt")), [["20160722", "2"]]);
    assert!(!service.stop().contains("WARN"));
}

/// The node stands behind a proxy with TLS and a login, which is what goes down.
#[test]
#[ignore = "needs tests/run"]
fn with_the_index_down_the_warehouse_fills_and_an_old_file_waits() {
    let (name, authority) = (unique("outage"), Authority::new("tests"));
    let proxy = SearchMock::start_tls(authority.issue("127.0.0.1").server(None));
    proxy.state().upstream = Some(search_url());
    proxy.state().authorization = Some("Basic c2hpcHBlcjpzM2NyZXQ=".to_owned());
    proxy.stop();
    let login = "username = \"shipper\"\npassword_file = \"ROOT/password\"\nca_file = \"ROOT/ca.pem\"\n";
    let site = Site::new(
        &(access(&name) + &index(&proxy.url(), &name) + login + "[pipeline.prune]\nafter = \"7d\""),
    );
    site.append("password", "s3cret\n");
    site.append("ca.pem", authority.pem());
    for (file, numbers, days) in [("logs/access.log.2", 0..10, 8), ("logs/access.log.1", 10..20, 6)] {
        site.append(file, hits(numbers));
        site.set_age(file, days * DAY);
    }
    let service = site.serve();
    eventually(20.0, || service.metric("rows_delivered_total", "warehouse"));
    site.append("logs/access.log", hits(20..30));
    eventually(30.0, || service.metric("rows_delivered_total", "warehouse"));
    eventually((1.0, 1.0), || {
        (service.metric("partitions_registered_total", ""), service.metric("files_overdue", ""))
    });
    assert_eq!(sql(&format!("select count(*) from {name}.access")), [["30"]]);
    assert_eq!(site.files("logs").len(), 3);

    proxy.restart();
    eventually(30, || count_documents(&name));
    eventually(false, || site.has("logs/access.log.2"));
    assert!(!service.stop().contains("s3cret"));
    assert_eq!(site.files("logs"), ["access.log", "access.log.1"]);
}
