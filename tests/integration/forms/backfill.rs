use std::fs;

use crate::support::search_mock::{Fault, SearchMock};
use crate::support::site::{ACCESS, Service, Site, eventually, gzip, hit, hits};

pub const CRAWLER: &str = r#"
[[pipeline]]
name = "crawler"
strip_thread_marker = true
replace = [{ pattern = "  INFO  -", with = "\t" }]
parse = { format = "delimited", delimiter = "\t", columns = ["url", "html"] }
[pipeline.warehouse]
url = "file://ROOT/warehouse"
partition = "site={site}/dt={time:%Y%m%d}"
"#;

/// Hits 0, 1 and 2, on 14, 15 and 16 March, and 3, late, on the 14th.
pub fn three_days() -> String {
    hit(0, 0) + &hit(1, 86_400) + &hit(2, 2 * 86_400) + &hit(3, 5)
}

#[test]
fn one_day_of_a_longer_log_then_the_service_leaves_no_gap_and_no_double() {
    // In one folder, only the day in a segment's name tells whose rows its range claims.
    let site = Site::new(&ACCESS.replace("dt={time:%Y%m%d}/hour={time:%H}", "month={time:%Y%m}"));
    site.append("logs/access.log", three_days());
    site.run(&["--backfill", "2026-03-14"]).expect(0).saying("2 of other days");
    assert_eq!(site.numbers(), [0, 3]);
    site.run(&["--once"]).expect(0);
    assert_eq!(site.numbers(), [0, 1, 2, 3]);
    site.run(&["--backfill", "20260314..2026/03/16"]).expect(0).saying("4 already there");
    assert_eq!(site.numbers(), [0, 1, 2, 3]);
}

#[test]
fn a_backfill_restores_what_the_state_says_was_delivered() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log", three_days());
    site.run(&["--once"]).expect(0);
    fs::remove_dir_all(site.path("warehouse/dt=20260315")).unwrap();
    site.run(&["--backfill", "2026-03-15"]).expect(0);
    assert_eq!(site.numbers(), [0, 1, 2, 3]);
}

#[test]
fn logs_known_to_be_of_other_days_are_not_read_again() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log.2.gz", gzip(hits(0..100)));
    site.append("logs/access.log.1", hit(100, 86_400));
    site.append("logs/access.log", hit(101, 2 * 86_400));
    let lines_read = |day| site.report(&["--backfill", day])["pipelines"][0]["lines"].clone();
    assert_eq!(lines_read("2026-03-15"), 102);
    assert_eq!(lines_read("2026-03-16"), 1);
    site.append("logs/access.log", hit(102, 9));
    assert_eq!(lines_read("2026-03-14"), 101);
    assert_eq!(site.numbers(), Vec::from_iter(0..103));
}

#[test]
fn a_day_with_no_rows_exits_1() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log", hit(0, 0));
    site.run(&["--backfill", "2026-03-15"]).expect(1).saying("no rows were found for 2026-03-15");
}

#[test]
fn a_file_gets_its_date_and_fields_from_the_command_line_and_goes_after_success() {
    let site = Site::new(CRAWLER);
    site.append("crawl.log", "[pool-1] http://a.example/1  INFO  -<p>x[0] y  INFO  - z</p>");
    let ship = ["--backfill", "20160722", "--set", "site=a.example", "crawl.log"];
    site.run(&ship).expect(0);
    assert!(site.has("crawl.log"));
    site.run(&[&ship[..], &["--prune"]].concat()).expect(0).saying("deleted");
    assert!(!site.has("crawl.log"));
    assert_eq!(
        site.rows("warehouse/site=a.example/dt=20160722"),
        ["http://a.example/1\t<p>x[0] y  INFO  - z</p>"]
    );
    site.run(&["--backfill", "20160722", "--set", "site=a"]).expect(2).saying("--backfill DATE FILE");
}

#[test]
fn a_restore_joins_its_stream_and_another_hosts_log_does_not() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log", hits(0..3));
    site.run(&["--once"]).expect(0);
    site.append("restore/access.log-20260314.gz", gzip(hits(0..5)));
    site.run(&["--backfill", "2026-03-14", "restore"]).expect(0).saying("3 already there");
    assert_eq!(site.numbers(), [0, 1, 2, 3, 4]);
    for _ in 0..2 {
        site.run(&["--backfill", "2026-03-14", "--host", "web-02", "restore"]).expect(0);
    }
    assert_eq!(site.numbers(), [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]);
}

#[test]
fn an_early_copy_of_a_log_doubles_none_of_its_rows() {
    for (name, bytes) in
        [("logs/access.log", hits(0..9).into_bytes()), ("logs/access.log.1.gz", gzip(hits(0..9)))]
    {
        let site = Site::new(ACCESS);
        site.append(name, bytes);
        site.append("copy/access.log", hits(0..4));
        site.append("other/access.log", hits(0..1) + &hits(9..11));
        site.run(&["--once"]).expect(0);
        site.run(&["--backfill", "2026-03-14", "--prune", "copy"]).expect(0).saying("4 already there");
        assert_eq!((site.numbers(), site.has("copy/access.log")), (Vec::from_iter(0..9), false));
        site.run(&["--backfill", "2026-03-14", "other"]).expect(0).saying("3 rows delivered");
    }
}

#[test]
fn bytes_destroyed_under_a_backfill_fail_it() {
    let search = SearchMock::start();
    search.state().always = Some(Fault::Status(503));
    let site =
        Site::new(&format!("{ACCESS}[pipeline.elasticsearch]\nurls = [{:?}]\nindex = \"a\"", search.url()));
    site.append("logs/access.log", hits(0..4));
    let mut backfill = Service::start(site.command(&["--backfill", "2026-03-14"]));
    eventually(4, || site.numbers().len());
    fs::write(site.path("logs/access.log"), "").unwrap();
    assert_eq!(backfill.wait(), Some(1));
    assert!(backfill.log().contains(&format!("{} bytes were destroyed", hits(0..4).len())));
}

#[test]
fn a_file_that_fits_several_streams_or_pipelines_is_refused() {
    let site = Site::new(&ACCESS.replace("logs/", "logs/*/"));
    for name in ["logs/a/access.log", "logs/b/access.log", "access.log.1"] {
        site.append(name, hit(0, 0));
    }
    site.run(&["--backfill", "2026-03-14", "access.log.1"]).expect(2).saying("any of these streams");

    let other = ACCESS.replace("access", "other");
    site.configure(&format!("{ACCESS}{other}"));
    site.append("stray.txt", hit(0, 0));
    site.run(&["--backfill", "2026-03-14", "stray.txt"]).expect(2).saying("--pipeline");
    assert!(!site.has("warehouse"));
    let report = site.report(&["--backfill", "2026-03-14", "access.log.1"]);
    assert_eq!(report["pipelines"].as_array().unwrap().len(), 1);
}
