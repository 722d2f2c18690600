use serde_json::json;

use super::{CRAWLER, index};
use crate::support::search_mock::SearchMock;
use crate::support::site::{ACCESS, Site, all_files, gzip, hit, hits};

#[test]
fn a_row_is_shown_with_the_partition_index_and_id_that_shipping_gives_it() {
    let mock = SearchMock::start();
    let site = Site::new(&(ACCESS.to_owned() + &index(&mock)));
    site.append("logs/access.log.1.gz", gzip(hit(0, 3600) + &hits(1..50)));
    let rows = site.report(&["preview", "logs/access.log.1.gz"])["pipelines"][0]["rows"].take();
    assert_eq!(rows.as_array().unwrap().len(), 10);
    assert_eq!(rows[0]["partition"], "dt=20260314/hour=01");
    assert_eq!((&rows[0]["fields"]["status"], &rows[0]["fields"]["user"]), (&json!(200), &json!(null)));
    let id = rows[9]["_id"].as_str().unwrap();
    site.run(&["preview", "logs/access.log.1.gz"]).expect(0).saying(id).saying("access-2026.03.14");
    assert_eq!(all_files(site.root()), ["agent.toml", "logs/access.log.1.gz"]);
    assert!(mock.state().requests.is_empty());

    site.run(&["--once"]).expect(0);
    assert_eq!(mock.documents(rows[9]["index"].as_str().unwrap())[id]["path"], "/n/9");
}

#[test]
fn a_mark_stands_under_the_place_where_parsing_stopped() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log", hits(0..100) + &hit(7, 0).replace("- - [", "北\x1b[2J alice <"));
    let outcome =
        site.run(&["preview", "--rejects", "logs/access.log"]).expect(0).saying("line 101 is rejected");
    let lines: Vec<_> = outcome.stdout.lines().collect();
    let column_of = |line: &str, sign| console::measure_text_width(&line[..line.find(sign).unwrap()]);
    assert_eq!(column_of(lines[2], "^"), column_of(lines[1], "alice"), "{}", outcome.stdout);
    assert!(!outcome.stdout.contains('\x1b'));
}

#[test]
fn a_file_of_another_format_exits_1() {
    let site = Site::new(ACCESS);
    site.append("other.log", "{\"a\": 1}\n");
    site.run(&["preview", "other.log"]).expect(1).saying("0 rows, 1 rejected");
    site.run(&["preview", "absent.log"]).expect(2).saying("cannot read absent.log");
}

#[test]
fn a_pipeline_for_files_takes_its_fields_and_its_day_from_the_command_line() {
    let site = Site::new(CRAWLER);
    site.append("crawl.log", "http://a.example/\t<p>");
    site.run(&["check"]).expect(0).saying("only with --backfill");
    site.run(&["preview", "crawl.log"]).expect(2).saying("needs --set site=VALUE");
    let outcome = site.run(&["preview", "crawl.log", "--set", "site=a.example", "--date", "20160722"]);
    outcome.expect(0).saying("site=a.example/dt=20160722").saying("<p>");
}

#[test]
fn a_pipeline_needs_no_output_yet() {
    let site = Site::new(ACCESS.split("[pipeline.warehouse]").next().unwrap());
    site.append("logs/access.log", hits(0..2));
    site.run(&["preview", "logs/access.log"]).expect(0).saying("/n/1");
    site.run(&["ddl"]).expect(2).saying("no `[pipeline.warehouse]`");
}

#[test]
fn the_table_of_a_pipeline_without_hive_is_named_after_it() {
    let statements = Site::new(CRAWLER).run(&["ddl"]).expect(0);
    statements.saying("`default`.`crawler` (\n  `url` string,").saying("PARTITIONED BY (\n  `site` string,");
}
