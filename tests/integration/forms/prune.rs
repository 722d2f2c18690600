use std::fs;
use std::os::unix::fs::symlink;

use super::backfill::three_days;
use crate::support::search_mock::SearchMock;
use crate::support::site::{ACCESS, DAY, Site, eventually, gzip, hit, hits};

const PRUNE: &str = "\n[pipeline.prune]\nafter = \"7d\"\n";
const OLD: &str = "logs/access.log.1";

/// A site with one log, eight days old.
fn site_with(pipelines: &str, bytes: impl AsRef<[u8]>) -> Site {
    let site = Site::new(pipelines);
    site.append(OLD, bytes);
    site.set_age(OLD, 8 * DAY);
    site
}

#[test]
fn only_old_delivered_files_go_and_only_when_asked() {
    let site = site_with(ACCESS, hits(0..3));
    site.append("logs/access.log", hits(3..6));
    site.set_age("logs/access.log", 6 * DAY);
    site.run(&["--once", "--prune"]).expect(0);
    site.configure(&format!("{ACCESS}{PRUNE}"));
    site.run(&["--once"]).expect(0);
    site.run(&["prune", "--dry-run"]).expect(0).saying("would delete 1 file").saying("old enough in 1day");
    assert!(site.has(OLD));
    site.run(&["--once", "--prune"]).expect(0);
    assert_eq!(site.files("logs"), ["access.log"]);
    site.run(&["--once"]).expect(0);
}

#[test]
fn a_file_stays_while_its_segment_is_missing_or_damaged() {
    let site = site_with(&format!("{ACCESS}{PRUNE}"), hits(0..3) + "garbage\n");
    site.run(&["--once"]).expect(0);
    let segment = site.path("warehouse").join(&site.files("warehouse")[0]);
    fs::write(&segment, "cut").unwrap();
    site.run(&["prune"]).expect(0).saying("has changed in length");
    fs::remove_file(&segment).unwrap();
    site.run(&["--once", "--prune"]).expect(0).saying("lacks 3 of its rows; --backfill 2026-03-14");
    site.run(&["--backfill", "2026-03-14"]).expect(0);
    fs::remove_dir_all(site.path("warehouse/_rejected")).unwrap();
    site.run(&["prune"]).expect(0).saying("lacks 1 of its rejects");
    site.run(&["--backfill", "2026-03-14", "--prune"]).expect(0);
    assert_eq!((site.has(OLD), site.numbers(), site.rejects().len()), (false, vec![0, 1, 2], 1));
}

#[test]
fn a_file_stays_until_its_other_days_are_in_both_outputs() {
    let search = SearchMock::start();
    let index = format!("[pipeline.elasticsearch]\nurls = [{:?}]\nindex = \"a\"", search.url());
    let site = site_with(&format!("{ACCESS}{PRUNE}"), three_days());
    site.run(&["--backfill", "2026-03-14", "--prune", OLD]).expect(0).saying("kept");
    site.run(&["--backfill", "2026-03-15..2026-03-16"]).expect(0);
    site.configure(&format!("{ACCESS}{index}{PRUNE}"));
    site.run(&["--backfill", "2026-03-14", "--prune"]).expect(0).saying("the index a lacks 2");
    assert!(site.has(OLD));
    site.run(&["--backfill", "2026-03-15..2026-03-16", "--prune"]).expect(0);
    assert!(!site.has(OLD));
}

#[test]
fn every_pipeline_that_reads_a_file_has_a_say_even_through_a_link() {
    let other = ACCESS
        .replace("\"access\"", "\"other\"")
        .replace("/warehouse", "/other")
        .replace("access.log*", "link");
    let site = site_with(&format!("{ACCESS}{PRUNE}{other}"), hits(0..3));
    symlink(site.path(OLD), site.path("logs/link")).unwrap();
    site.run(&["--once", "--prune", "--pipeline", "access"]).expect(0).saying("in pipeline `other`");
    site.run(&["--backfill", "2026-03-14", "--prune", "--pipeline", "access", OLD]).expect(0);
    assert!(site.has(OLD));
    site.run(&["--once", "--pipeline", "other"]).expect(0);
    site.run(&["prune", "--pipeline", "access"]).expect(0);
    assert!(!site.has(OLD));
}

#[test]
fn no_link_is_followed_and_dated_folders_left_empty_go() {
    let site = Site::new(&format!("{}{PRUNE}", ACCESS.replace("logs/access.log*", "logs/*/*/*.log")));
    let names = ["logs/site/20260314/a.log", "outside/x/b.log", "outside/c.log"];
    for (number, name) in (0..).zip(names) {
        site.append(name, hit(number, 0));
        site.set_age(name, 8 * DAY);
    }
    symlink(site.path("outside"), site.path("logs/linked")).unwrap();
    fs::create_dir(site.path("logs/site/links")).unwrap();
    symlink(site.path("outside/c.log"), site.path("logs/site/links/c.log")).unwrap();
    site.run(&["--once", "--prune"]).expect(0);
    assert_eq!(site.numbers(), [0, 1, 2]);
    assert_eq!(site.files("outside"), ["c.log", "x/b.log"]);
    assert!(!site.has("logs/site/20260314") && site.has("logs/site"));
}

#[test]
fn a_file_that_is_the_only_home_of_some_lines_stays() {
    let with = |key: &str| format!("{}{PRUNE}", ACCESS.replace("settle", &format!("{key}\nsettle")));
    for (pipelines, bytes, reason) in [
        (with("since = \"2026-03-14T00:00:01\""), hits(0..3), "before `since`"),
        (
            with("redact = { field = \"client\", method = \"mask_address\" }"),
            hits(0..3) + "bad\n",
            "withheld",
        ),
    ] {
        let site = site_with(&pipelines, bytes);
        site.run(&["--once", "--prune"]).expect(0);
        site.forget_state();
        site.run(&["prune"]).expect(0).saying(reason);
        assert!(site.has(OLD), "{reason}");
    }
}

#[test]
fn a_damaged_file_and_one_that_is_open_for_writing_stay() {
    let site = site_with(&format!("{ACCESS}{PRUNE}"), hits(0..3));
    let packed = gzip(hits(3..2000));
    site.append("logs/access.log.2.gz", &packed[..packed.len() / 2]);
    site.set_age("logs/access.log.2.gz", 9 * DAY);
    let _writer = fs::File::options().append(true).open(site.path(OLD)).unwrap();
    site.run(&["--once", "--prune"]).expect(1).saying("truncated");
    assert_eq!(site.files("logs").len(), 2);
}

#[test]
fn with_no_warehouse_the_index_must_exist_or_be_past_its_retention() {
    let search = SearchMock::start();
    let pipeline = ACCESS.split("[pipeline.warehouse]").next().unwrap();
    let with = |key| {
        format!(
            "{pipeline}[pipeline.elasticsearch]\nurls = [{:?}]\nindex = \"a\"\n{key}{PRUNE}",
            search.url()
        )
    };
    let site = site_with(&with(""), hits(0..3));
    site.run(&["--once"]).expect(0);
    search.state().node.indices.clear();
    site.run(&["prune"]).expect(0).saying("the index a is gone");
    site.configure(&with("retention = \"3d\""));
    site.run(&["prune"]).expect(0);
    assert!(!site.has(OLD));
}

#[test]
fn the_service_keeps_a_file_through_an_outage_and_prunes_it_afterwards() {
    let search = SearchMock::start();
    search.stop();
    let index = format!("[pipeline.elasticsearch]\nurls = [{:?}]\nindex = \"a\"", search.url());
    let site = site_with(&format!("{ACCESS}{index}{PRUNE}"), hits(0..3));
    let service = site.serve();
    eventually(3, || site.numbers().len());
    eventually(1.0, || service.metric("files_overdue", ""));
    assert!(site.has(OLD));
    search.restart();
    eventually(1.0, || service.metric("files_pruned_total", ""));
    assert_eq!((site.has(OLD), search.count()), (false, 3));
    eventually(0.0, || service.metric("files_followed", ""));
    assert_eq!(service.metric("lost_bytes_total", ""), 0.0);
}
