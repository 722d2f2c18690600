use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::{CRAWLER, index};
use crate::support::search_mock::SearchMock;
use crate::support::site::{ACCESS, BINARY, Outcome, Site, all_files, eventually, hit, hits};

/// Expects `verify` to find exactly these kinds of problem, runs the commands that it prints, and
/// expects it to pass. Gives the first report.
#[track_caller]
pub fn repair(site: &Site, arguments: &[&str], kinds: &[&str]) -> Value {
    let arguments = [&["verify"], arguments].concat();
    let report = site.run(&[&arguments[..], &["--json"]].concat()).expect(1).json()["pipelines"][0].take();
    let mut found: Vec<_> =
        report["problems"].as_array().unwrap().iter().map(|problem| &problem["kind"]).collect();
    found.dedup();
    assert_eq!(found, kinds, "{report:#}");
    let printed = site.run(&arguments).expect(1).stdout;
    let (_, commands) = printed.split_once("To repair it, run:\n").expect(&printed);
    let path = format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display());
    Outcome::of(Command::new("sh").args(["-ec", commands]).current_dir(site.root()).env("PATH", path))
        .expect(0);
    site.run(&arguments).expect(0);
    report
}

/// Ten rows in each of two hours of 14 March, ten on the 15th, and a reject.
fn shipped(pipelines: &str) -> Site {
    let site = Site::new(pipelines);
    let lines = (0..30).map(|n| hit(n, [0, 3600, 86_400][n as usize / 10] + n as i64));
    site.append("logs/access.log", lines.collect::<String>() + "nonsense\n");
    site.run(&["--once"]).expect(0);
    site
}

fn first_segment(site: &Site) -> PathBuf {
    site.path("warehouse").join(&site.files("warehouse")[0])
}

#[track_caller]
fn assert_whole(site: &Site) {
    assert_eq!(site.numbers(), Vec::from_iter(0..30));
}

#[test]
fn sound_files_of_every_format_are_counted_and_nothing_is_written() {
    for (format, rows, rejects) in [("text", 30, 1), ("json", 30, 1), ("parquet", 30, 1), ("raw", 31, 0)] {
        let site = shipped(&format!("{ACCESS}format = \"{format}\"\n"));
        site.forget_state();
        let before = all_files(site.root());
        let found = site.report(&["verify"])["pipelines"][0]["warehouse"].take();
        assert_eq!([&found["rows"], &found["rejects"]], [rows, rejects], "{format}");
        assert_eq!(all_files(site.root()), before);
    }
}

#[test]
fn a_missing_segment_is_found_on_its_own_day_only() {
    let site = shipped(ACCESS);
    fs::remove_file(first_segment(&site)).unwrap();
    assert_eq!(site.report(&["verify", "2026-03-15"])["pipelines"][0]["rows"], 10);
    site.run(&["verify", "2026-03-16"]).expect(1).saying("no rows of DATE");
    assert_eq!(repair(&site, &["2026-03-14"], &["missing"])["warehouse"]["missing"], 10);
    assert_whole(&site);
}

#[test]
fn missing_rejects_are_found() {
    let site = shipped(ACCESS);
    fs::remove_dir_all(site.path("warehouse/_rejected")).unwrap();
    repair(&site, &[], &["missing"]);
    assert_eq!(site.rejects().len(), 1);
}

#[test]
fn damage_is_found_whether_or_not_it_changes_the_length() {
    let cut: fn(&mut Vec<u8>) = |bytes| bytes.truncate(20);
    let flip: fn(&mut Vec<u8>) = |bytes| bytes[40] ^= 0xff;
    let join: fn(&mut Vec<u8>) = |bytes| *bytes.iter_mut().find(|byte| **byte == b'\n').unwrap() = b' ';
    for (compression, damage) in [("gzip", cut), ("gzip", flip), ("none", join)] {
        let site = shipped(&format!("{ACCESS}compression = \"{compression}\"\n"));
        let mut bytes = fs::read(first_segment(&site)).unwrap();
        damage(&mut bytes);
        fs::write(first_segment(&site), bytes).unwrap();
        repair(&site, &[], &["damaged"]);
        assert_whole(&site);
    }
}

#[test]
fn a_copy_of_a_segment_is_found_under_any_name_and_in_any_partition() {
    let site = shipped(ACCESS);
    let segment = first_segment(&site);
    let name = segment.file_name().unwrap().to_str().unwrap();
    for copy in [
        "dt=20260314/hour=00/it's a $(copy).tsv.gz".to_owned(),
        format!("dt=20260314/hour=00/{}", name.replace(".tsv", "_copy_1.tsv")),
        format!("dt=20260314/hour=00/{}", name.replace(".gz", ".1.gz")),
        format!("dt=20260314/hour=07/{name}"),
    ] {
        site.append(&format!("warehouse/{copy}"), fs::read(&segment).unwrap());
        repair(&site, &[], &["doubled"]);
        assert_whole(&site);
    }
}

#[test]
fn another_file_of_the_same_length_is_no_copy() {
    let site = shipped(ACCESS);
    let length = first_segment(&site).metadata().unwrap().len() as usize;
    site.append("warehouse/dt=20260314/hour=00/part-00000", vec![b'x'; length]);
    site.run(&["verify"]).expect(0);
}

#[test]
fn overlapping_ranges_are_found() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log", hits(0..20));
    site.run(&["--once"]).expect(0);
    let early = first_segment(&site);
    fs::rename(&early, site.path("aside")).unwrap();
    site.append("logs/access.log", hits(20..30));
    site.run(&["--backfill", "2026-03-14"]).expect(0);
    fs::rename(site.path("aside"), early).unwrap();
    let report = repair(&site, &[], &["doubled"]);
    assert!(report["problems"][0]["message"].as_str().unwrap().contains("holds 20 of the rows"));
    assert_whole(&site);
}

#[test]
fn rows_under_an_earlier_template_are_found_with_or_without_a_second_copy() {
    let daily = ACCESS.replace("dt={time:%Y%m%d}/hour={time:%H}", "day={time:%F}");
    for (is_shipped_again, kinds) in [(false, &["missing", "misplaced"][..]), (true, &["doubled"])] {
        let site = shipped(ACCESS);
        site.forget_state();
        site.configure(&daily);
        if is_shipped_again {
            site.run(&["--once"]).expect(0);
        }
        let report = repair(&site, &[], kinds);
        assert_eq!(report["repair"].as_array().unwrap().len(), 1);
        assert_whole(&site);
    }
}

#[test]
fn rows_past_the_cursor_wait_while_the_service_runs_and_are_missing_once_it_is_gone() {
    let site = shipped(&ACCESS.replace("100ms", "1h"));
    let service = site.serve();
    service.wait_for_log("started");
    site.append("logs/access.log", hits(30..35));
    eventually(5.0, || service.metric("lines_read_total", ""));
    assert_eq!(site.report(&["verify"])["pipelines"][0]["warehouse"]["waiting"], 5);

    fs::remove_file(first_segment(&site)).unwrap();
    let found = site.run(&["verify", "--json"]).expect(1).json()["pipelines"][0]["warehouse"].take();
    assert_eq!([&found["missing"], &found["waiting"]], [10, 5]);
    drop(service);
    assert_eq!(repair(&site, &[], &["missing"])["warehouse"]["missing"], 15);
}

#[test]
fn rows_before_since_are_not_asked_for_but_may_be_there() {
    let site = shipped(&ACCESS.replace("settle", "since = \"2026-03-14T00:00:05Z\"\nsettle"));
    assert_eq!(site.report(&["verify", "2026-03-14"])["pipelines"][0]["warehouse"]["rows"], 15);
    site.run(&["--backfill", "2026-03-14", "--overwrite"]).expect(0);
    assert_eq!(site.report(&["verify", "2026-03-14"])["pipelines"][0]["warehouse"]["rows"], 20);
}

#[test]
fn a_missing_document_is_found_and_a_refused_or_expired_one_is_excused() {
    let mock = SearchMock::start();
    mock.state().node.poison = Some("/n/17".to_owned());
    let site = shipped(&(ACCESS.to_owned() + &index(&mock)));
    let lose_one = || drop(mock.state().node.indices.get_mut("access-2026.03.15").unwrap().pop_first());
    lose_one();
    let found = repair(&site, &[], &["missing"])["elasticsearch"].take();
    assert_eq!([&found["documents"], &found["refused"], &found["missing"]], [28, 1, 1]);
    assert_eq!(mock.count(), 29);

    lose_one();
    site.configure(&format!("{ACCESS}{}retention = \"1s\"\n", index(&mock)));
    assert_eq!(site.report(&["verify"])["pipelines"][0]["elasticsearch"]["expired"], 1);
}

#[test]
fn an_output_that_cannot_be_asked_fails_without_hiding_the_other() {
    let mock = SearchMock::start();
    let site = shipped(&(ACCESS.to_owned() + &index(&mock)));
    mock.state().write_only = true;
    let outcome = site.run(&["verify"]).expect(1).saying("cannot be checked").saying("30 rows, 1 rejected");
    assert!(!outcome.stdout.contains("To repair"));
}

#[test]
fn the_repair_of_a_file_repeats_its_fields() {
    let site = Site::new(CRAWLER);
    site.append("a crawl.log", "http://a.example/\t<p>\n");
    let arguments = ["20160722", "--set", "site=a b", "a crawl.log"];
    repair(&site, &arguments, &["missing"]);
    assert!(site.files("warehouse")[0].contains("/dt=20160722/"));
}

#[test]
fn rows_with_no_time_are_repaired_by_their_file() {
    let site = Site::new(&ACCESS.replace("combined", "raw").replace("partition", "#"));
    site.append("logs/access.log", hits(0..30));
    repair(&site, &[], &["missing"]);
    fs::write(first_segment(&site), "").unwrap();
    repair(&site, &[], &["damaged"]);
    site.run(&["--once"]).expect(0);
    assert_whole(&site);
}

#[test]
fn lines_that_went_out_after_their_records_timeout_are_no_damage() {
    let site = Site::new(&ACCESS.replace("settle", "multiline = { start = '^192' }\nsettle"));
    for piece in [&hit(0, 0), "late\n", "later\n"] {
        site.append("logs/access.log", piece);
        site.run(&["--once"]);
    }
    let rejects = site.files("warehouse/_rejected");
    assert_eq!(rejects.len(), 2);
    site.run(&["verify"]).expect(0);
}
