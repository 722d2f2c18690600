use std::fs;

use super::backfill::{CRAWLER, three_days};
use crate::support::search_mock::SearchMock;
use crate::support::site::{ACCESS, Site, hit, hits, numbers_in};

#[test]
fn a_changed_template_stops_a_plain_backfill_and_overwrite_leaves_one_copy() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log", three_days());
    site.append("other/access.log", hit(9, 0));
    site.run(&["--once"]).expect(0);
    site.run(&["--backfill", "2026-03-14", "--host", "web-02", "other"]).expect(0);

    site.configure(&ACCESS.replace("dt={time:%Y%m%d}/hour={time:%H}", "day={time:%Y-%m-%d}"));
    site.run(&["--backfill", "2026-03-14"]).expect(2).saying("--overwrite");
    site.run(&["--backfill", "2026-03-14", "--overwrite"]).expect(0);
    site.run(&["--backfill", "2026-03-14"]).expect(0).saying("2 already there");
    assert_eq!(site.numbers(), [0, 1, 2, 3, 9]);
    assert_eq!(numbers_in(&site.rows("warehouse/day=2026-03-14")), [0, 3]);
    assert_eq!(numbers_in(&site.rows("warehouse/dt=20260314")), [9]);
}

#[test]
fn rows_of_a_log_that_is_no_longer_here_are_spared() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log.1", hits(0..3));
    site.append("logs/access.log", hits(3..6));
    site.run(&["--once"]).expect(0);
    fs::remove_file(site.path("logs/access.log.1")).unwrap();
    site.configure(&format!("{ACCESS}columns = [\"path\"]"));
    site.run(&["--backfill", "2026-03-14", "--overwrite"]).expect(0);
    assert_eq!(site.numbers(), [0, 1, 2, 3, 4, 5]);
    assert_eq!(site.rows("warehouse")[..3], ["/n/3", "/n/4", "/n/5"]);
}

#[test]
fn a_corrected_file_replaces_the_earlier_one_and_spares_its_other_days_and_sites() {
    let search = SearchMock::start();
    let index = format!("[pipeline.elasticsearch]\nurls = [{:?}]\nindex = \"pages\"", search.url());
    let site = Site::new(&format!("{CRAWLER}{index}"));
    let ship = |text: &str, day, name, flags: &[&str]| {
        fs::write(site.path("crawl.log"), text).unwrap();
        site.run(&[&["--backfill", day, "--set", name, "crawl.log"], flags].concat()).expect(0);
    };
    ship("a\twrong\nb\twrong\n", "20160722", "site=x", &[]);
    ship("c\tnext day\n", "20160723", "site=x", &[]);
    ship("d\tother site\n", "20160722", "site=y", &[]);
    ship("a\tright\n", "20160722", "site=x", &["--overwrite"]);
    assert_eq!(site.rows("warehouse"), ["a\tright", "c\tnext day", "d\tother site"]);
    let mut pages: Vec<_> = search.documents("pages").values().map(|page| page["html"].to_string()).collect();
    pages.sort();
    assert_eq!(pages, ["\"next day\"", "\"other site\"", "\"right\""]);
}

#[test]
fn an_edited_log_of_a_followed_stream_is_refused_and_not_doubled() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log.2", hits(0..4));
    site.append("logs/access.log.1", hits(4..8));
    site.run(&["--once"]).expect(0);
    site.append("logs/access.log.1", hit(8, 8));
    let overwrite = ["--backfill", "2026-03-14", "--overwrite", "logs/access.log.1"];
    site.run(&overwrite).expect(0);
    fs::write(site.path("logs/access.log.1"), hits(4..9).replacen("curl", "wget", 1)).unwrap();
    site.run(&overwrite).expect(2).saying("If the file was edited");
    assert_eq!(site.numbers(), Vec::from_iter(0..9));
}

#[test]
fn a_changed_index_template_and_filter_leave_no_document_behind() {
    let search = SearchMock::start();
    let with_index =
        |index| format!("{ACCESS}[pipeline.elasticsearch]\nurls = [{:?}]\nindex = \"{index}\"", search.url());
    let site = Site::new(&with_index("old-{time:%Y.%m.%d}"));
    site.append("logs/access.log", three_days());
    site.run(&["--once"]).expect(0);
    let filter = "filter = { drop = { field = \"path\", equals = \"/n/3\" } }\nsettle";
    site.configure(&with_index("new").replace("settle", filter));
    site.run(&["--backfill", "2026-03-14", "--overwrite"]).expect(0);
    assert_eq!((search.documents("old-2026.03.14").len(), search.documents("new").len()), (0, 1));
    assert_eq!((search.count(), site.numbers()), (3, vec![0, 1, 2]));
}

#[test]
fn nothing_is_deleted_for_a_replacement_that_does_not_parse() {
    let site = Site::new(ACCESS);
    site.append("data.txt", hits(0..3));
    site.run(&["--backfill", "2026-03-14", "data.txt"]).expect(0);
    fs::write(site.path("data.txt"), hit(0, 0) + "not\na hit\n").unwrap();
    site.run(&["--backfill", "2026-03-14", "--overwrite", "data.txt"])
        .expect(1)
        .saying("nothing was deleted");
    assert_eq!(site.numbers(), [0, 1, 2]);
}

#[test]
fn a_changed_zone_moves_rows_between_days_so_whole_logs_are_replaced() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log", hit(0, 0) + &hit(1, 20 * 3600));
    site.run(&["--once"]).expect(0);
    site.configure(&ACCESS.replace("settle", "timezone = \"Asia/Shanghai\"\nsettle"));
    site.run(&["--backfill", "2026-03-15"]).expect(2).saying("--overwrite");
    site.run(&["--backfill", "2026-03-14", "--overwrite"]).expect(2).saying("2026-03-14..2026-03-15");
    site.run(&["--backfill", "2026-03-14..2026-03-15", "--overwrite"]).expect(0);
    site.run(&["--backfill", "2026-03-15"]).expect(0);
    assert_eq!((site.numbers(), site.rows("warehouse/dt=20260315/hour=04").len()), (vec![0, 1], 1));
}
