//! What logferry makes of a partition that an engine has rewritten.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::complete::{DATE, HOUR, WAIT, alone, markers, verdict};
use crate::support::site::{ACCESS, DAY, Site, all_files, hits};

const PRUNE: &str = "[pipeline.prune]\nafter = \"1d\"\n";

fn shipped(configuration: &str) -> Site {
    let site = Site::new(&format!("{configuration}\n{PRUNE}"));
    site.append("logs/access.log", hits(0..3));
    site.run(&["--once"]).expect(0);
    site
}

/// As Hive does it: all that the folder holds goes, and `rows` come under one fixed name.
fn overwrite(site: &Site, rows: &[String]) {
    fs::remove_dir_all(site.path(HOUR)).unwrap();
    site.append(&format!("{HOUR}/000000_0"), rows.join("\n") + "\n");
}

fn compact(site: &Site) {
    overwrite(site, &site.rows(HOUR));
}

fn prunes(site: &Site) -> bool {
    site.set_age("logs/access.log", 2 * DAY);
    site.run(&["prune", "--dry-run"]).expect(0).stdout.contains("would delete 1 file")
}

fn ship_late(site: &Site) {
    site.append("logs/access.log", hits(3..5));
    site.run(&["--once"]).expect(0);
}

#[test]
fn compacted_rows_are_never_shipped_again_are_pruned_and_cannot_be_overwritten() {
    let site = shipped(&alone());
    site.run(&["wait", DATE, "--compactable"]).expect(0);
    compact(&site);
    site.run(WAIT).expect(0);
    site.run(&["verify", DATE]).expect(0).saying("3 compacted");
    site.forget_state();
    site.run(&["--once"]).expect(0).saying("3 already there");
    site.run(&["--backfill", DATE]).expect(0).saying("3 already there");
    site.run(&["--backfill", DATE, "--overwrite"]).expect(2).saying("has been compacted");
    site.configure(&(ACCESS.to_owned() + PRUNE));
    site.run(&["--backfill", DATE]).expect(0).saying("3 already there");
    assert_eq!((site.files(HOUR), markers(&site).len()), (vec!["000000_0".to_owned()], 1));
    assert!(prunes(&site));
}

#[test]
fn a_listed_segment_is_lost_unless_new_foreign_files_stand_in_its_place() {
    for is_older in [false, true] {
        let site = Site::new(&(alone() + PRUNE));
        site.append(&format!("{HOUR}/older"), if is_older { "/n/9\n" } else { "" });
        site.append("logs/access.log", hits(0..3));
        site.run(&["--once"]).expect(0);
        fs::remove_file(site.path(HOUR).join(&site.files(HOUR)[0])).unwrap();
        site.append(&format!("{HOUR}/.hidden"), "/n/8\n");
        assert!(!prunes(&site));
        site.run(&["--backfill", DATE]).expect(0).saying("3 rows delivered");
    }
}

#[test]
fn a_segment_that_lands_and_is_recorded_while_the_engine_runs_is_restored() {
    let site = shipped(&alone());
    let read = site.rows(HOUR);
    ship_late(&site);
    site.run(&["wait", DATE, "--compactable"]).expect(1).saying("too new to compact");
    overwrite(&site, &read);
    assert!(!prunes(&site));
    site.run(&["--backfill", DATE]).expect(0).saying("2 rows delivered");
    assert_eq!((site.numbers(), prunes(&site)), (vec![0, 1, 2, 3, 4], true));
}

#[test]
fn a_late_segment_that_has_stood_long_enough_needs_a_compaction_of_its_own() {
    for compacts_again in [false, true] {
        let site = shipped(&(alone() + "compaction_takes = \"1ms\""));
        compact(&site);
        ship_late(&site);
        site.run(&["--once"]).expect(0);
        assert_eq!(site.report(&["wait", DATE, "--compactable"])["pipelines"][0]["late_rows"], 2);
        if compacts_again {
            compact(&site);
        } else {
            fs::remove_file(site.path(HOUR).join(&site.files(HOUR)[1])).unwrap();
        }
        assert_eq!(prunes(&site), compacts_again);
        site.run(&["--backfill", DATE]).expect(0);
        assert_eq!(site.numbers(), [0, 1, 2, 3, 4]);
    }
}

#[test]
fn a_day_is_not_complete_while_overwrite_has_rows_to_put_back() {
    for files in [&[][..], &["logs/access.log"]] {
        let mut site = shipped(&alone());
        let arguments = [&["--backfill", DATE, "--overwrite"], files].concat();
        site.env.push(("LOGFERRY_CRASH_AT".to_owned(), "overwrite.warehouse".to_owned()));
        assert_eq!(site.run(&arguments).status, None);
        site.env.clear();
        site.run(&["--once"]).expect(0);
        assert_eq!((&verdict(&site, DATE)["replacing"], markers(&site).len()), (&json!(["web-01"]), 0));
        site.run(WAIT).expect(1);
        site.append(&format!("{HOUR}/000000_0"), "/n/9\n");
        site.run(&arguments).expect(0);
        site.run(WAIT).expect(0);
        assert_eq!((site.numbers(), markers(&site).len()), (vec![0, 1, 2, 9], 1));
    }
}

/// The fixture is a warehouse with three rows compacted, and a late one listed.
#[test]
fn records_of_version_one_are_still_read_and_written() {
    let fixture = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1/records"));
    let by_stream = alone().replace("settle", "stream = '(access)'\nsettle") + "compaction_takes = \"0s\"\n";
    let (made, copied) = (Site::new(&by_stream), Site::new(&by_stream));
    made.configure(&by_stream.replace("flush_every", "compression = \"none\"\nflush_every"));
    made.append("logs/access.log", hits(0..3));
    made.run(&["--backfill", DATE]).expect(0);
    compact(&made);
    made.append("logs/access.log", hits(3..4));
    made.run(&["--backfill", DATE]).expect(0);
    assert_eq!(all_files(&made.path("warehouse")), all_files(fixture));
    for file in all_files(fixture) {
        let bytes = fs::read(fixture.join(&file)).unwrap();
        assert_eq!(fs::read(made.path("warehouse").join(&file)).unwrap(), bytes, "{file}");
        copied.append(&format!("warehouse/{file}"), bytes);
    }
    copied.append("logs/access.log", hits(0..4));
    assert_eq!(copied.report(WAIT)["pipelines"][0]["late_rows"], 1);
    copied.run(&["--once"]).expect(0).saying("4 already there");

    let manifest = copied.path("warehouse/_logferry/segments/20260314/web-01.json");
    fs::write(&manifest, r#"{"version": 2, "folders": []}"#).unwrap();
    copied.run(&["--backfill", DATE]).expect(2).saying("a later logferry");
    fs::write(&manifest, "{").unwrap();
    copied.run(WAIT).expect(1).saying("is damaged");
}
