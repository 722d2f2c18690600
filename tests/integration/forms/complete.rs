//! `[pipeline.complete]` and `wait`.

use std::fs;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use crate::support::site::{ACCESS, Site, all_files, eventually, gzip, hit, hit_at, hits};

pub const DATE: &str = "2026-03-14";
pub const HOUR: &str = "warehouse/dt=20260314/hour=00";
pub const WAIT: &[&str] = &["wait", DATE];

pub fn listing(pipeline: &str, hosts: &[&str]) -> String {
    format!("{pipeline}[pipeline.complete]\nhosts = {hosts:?}\nafter = \"0s\"\n")
}

pub fn alone() -> String {
    listing(ACCESS, &["web-01"])
}

/// Another server, which shares `first`'s warehouse.
fn beside(first: &Site, host: &str, pipeline: &str) -> Site {
    let pipeline = pipeline.replace("ROOT/warehouse", first.path("warehouse").to_str().unwrap());
    Site::new(&format!("state_dir = \"ROOT/state\"\nhost = {host:?}\n{pipeline}"))
}

pub fn markers(site: &Site) -> Vec<String> {
    let files = all_files(&site.path("warehouse"));
    files.iter().filter_map(|file| Some(file.strip_suffix("/_SUCCESS")?.to_owned())).collect()
}

pub fn verdict(site: &Site, date: &str) -> Value {
    site.run(&["wait", date, "--json"]).json()["pipelines"][0].clone()
}

#[test]
fn the_last_host_to_report_writes_the_markers_though_it_has_no_rows() {
    let pipeline = listing(ACCESS, &["WEB-01", "web-02", "Web-02"]);
    let site = Site::new(&pipeline);
    site.append("logs/access.log", hit(0, 0) + &hit(1, 3600) + &hit_at(2, Timestamp::now() + 1.hour()));
    assert_eq!(site.run(WAIT).expect(1).saying("WEB-01 has never reported").stdout.lines().count(), 3);
    assert!(!site.has("warehouse") && !site.has("state"), "`wait` writes nothing");
    site.run(&["--once"]).expect(0);
    beside(&site, "web-09", &pipeline).run(&["--once"]).expect(0).saying("not in `complete.hosts`");
    assert_eq!((&verdict(&site, DATE)["missing"], markers(&site).len()), (&json!(["web-02"]), 0));

    let mut waiting = site
        .command(&["wait", DATE, "--timeout", "90s"])
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    beside(&site, "WEB-02", &pipeline).run(&["--once"]).expect(0);
    assert!(waiting.wait().unwrap().success());
    assert_eq!(markers(&site), ["dt=20260314/hour=00", "dt=20260314/hour=01"]);
    site.run(&["wait", "2020-01-01..2026-03-14"]).expect(0);
    site.run(&["wait", "today"]).expect(1).saying("has delivered through");
}

#[test]
fn wait_needs_none_of_a_log_servers_files_and_says_when_it_has_nothing_to_read() {
    let site = Site::new(&alone());
    site.run(&["--once"]).expect(0);
    let index =
        "[pipeline.elasticsearch]\nurls = [\"https://127.0.0.1:1\"]\nindex = \"a\"\nca_file = \"ROOT/none\"";
    beside(&site, "localhost", &(alone() + index)).run(WAIT).expect(0);
    site.run(&["wait", DATE, "--pipeline", "acess"]).expect(2).saying("did you mean `access`");
    Site::new(ACCESS).run(WAIT).expect(2).saying("[pipeline.complete]");
    Site::new(&listing(ACCESS, &[])).run(WAIT).expect(2).saying("complete.hosts");
    let timeless = alone().replace("combined", "raw").replace("dt={time:%Y%m%d}/hour={time:%H}", "");
    Site::new(&timeless).run(&["--once"]).expect(2).saying("needs rows with a time");
}

#[test]
fn a_period_is_complete_only_after_the_grace_and_all_of_its_days() {
    let site = Site::new(&alone().replace("after = \"0s\"", "after = \"49h\""));
    site.append("logs/access.log", hit(0, 0) + &hit_at(1, Timestamp::now() - 24.hours()));
    site.run(&["--once"]).expect(0);
    site.run(&["--backfill", "yesterday"]).expect(0);
    site.run(&["wait", "yesterday"]).expect(1);
    assert_eq!(markers(&site), ["dt=20260314/hour=00"]);

    let site = Site::new(&alone().replace("dt={time:%Y%m%d}/hour={time:%H}", "{status}/m={time:%Y%m}"));
    site.append("logs/access.log", hits(0..2));
    site.run(&["--backfill", "2026-03-01..2026-03-30"]).expect(0);
    site.run(WAIT).expect(0);
    assert_eq!(markers(&site).len(), 0);
    site.run(&["--backfill", "2026-03-31"]).expect(1).saying("no rows");
    assert_eq!(markers(&site), ["200/m=202603"]);
}

#[test]
fn a_backfill_vouches_for_its_days_alone_and_with_files_for_nothing() {
    let site = Site::new(&alone());
    site.append("logs/access.log", hit(0, 0) + &hit(1, 86_400) + &hit_at(2, Timestamp::now()));
    site.run(&["--backfill", DATE, "logs/access.log"]).expect(0);
    site.run(WAIT).expect(1);
    site.run(&["--backfill", DATE]).expect(0);
    assert_eq!((verdict(&site, DATE)["late_rows"].as_u64(), markers(&site).len()), (Some(0), 1));
    site.run(&["--backfill", "yesterday..today"]).expect(0);
    for (date, status) in [(DATE, 0), ("2026-03-13", 1), ("2026-03-15", 1), ("yesterday", 0), ("today", 1)] {
        site.run(&["wait", date]).expect(status);
    }
}

#[test]
fn a_damaged_file_or_an_unfinished_line_holds_the_day_back() {
    let site = Site::new(&alone().replace("settle = \"0s\"", ""));
    site.append("logs/access.log.1.gz", &gzip(hits(0..100))[..200]);
    site.run(&["--once"]).expect(1);
    site.run(&["--backfill", DATE]).expect(1);
    site.run(&["wait", "2026-03-13"]).expect(1);

    fs::remove_file(site.path("logs/access.log.1.gz")).unwrap();
    site.forget_state();
    site.append("logs/access.log", hits(100..102).trim_end());
    site.run(&["--once"]).expect(0).saying("is unfinished");
    site.run(&["wait", "2026-03-13"]).expect(0);
    site.run(WAIT).expect(1);
    site.append("logs/access.log", "\n");
    site.run(&["--once"]).expect(0);
    site.run(WAIT).expect(0);
}

#[test]
fn days_that_since_cut_into_wait_for_a_backfill_also_when_since_is_gone() {
    let with_since = |pipeline: &str| pipeline.replace("settle", "since = \"2026-03-14T00:00:01\"\nsettle");
    for (first, second) in [(with_since(&alone()), alone()), (with_since(ACCESS), alone())] {
        let site = Site::new(&first);
        site.append("logs/access.log", hits(0..3));
        site.run(&["--once"]).expect(0);
        site.configure(&second);
        site.run(&["--once"]).expect(0);
        site.run(&["wait", "2026-03-15"]).expect(0);
        site.run(WAIT).expect(1).saying("--backfill 2026-03-14");
        site.run(&["--backfill", DATE]).expect(0);
        site.run(WAIT).expect(0);
        assert_eq!((site.numbers(), markers(&site).len()), (vec![0, 1, 2], 1));
    }
}

#[test]
fn bytes_lost_in_an_outage_leave_a_gap_that_only_a_backfill_closes() {
    let site = Site::new(&alone());
    site.append("warehouse", "a file in place of the folder");
    site.append("logs/access.log", hits(0..3));
    site.run(&["--once", "--timeout", "200ms"]).expect(1);
    fs::remove_file(site.path("logs/access.log")).unwrap();
    site.run(&["--once", "--timeout", "200ms"]).expect(1).saying("destroyed");
    fs::remove_file(site.path("warehouse")).unwrap();
    site.run(&["--once"]).expect(0);
    site.run(WAIT).expect(1);
    site.run(&["--backfill", DATE]).expect(1).saying("no rows");
    site.run(WAIT).expect(0);
}

#[test]
fn a_file_dated_by_its_path_is_complete_when_its_day_is_over_and_its_writer_has_gone() {
    let dated = "path_fields = '(?<day>\\d{8})$'\ntime = { field = \"day\", format = \"%Y%m%d\" }\ntimezone = \"UTC\"";
    let site = Site::new(
        &alone()
            .replace("parse = { format = \"combined\" }", dated)
            .replace("after = \"0s\"", "after = \"1m\""),
    );
    site.append(&format!("logs/access.log-{}", Timestamp::now().strftime("%Y%m%d")), "today\n");
    let mut writer = fs::File::create(site.path("logs/access.log-20260314")).unwrap();
    writer.write_all(b"then\n").unwrap();
    site.run(&["--once"]).expect(0).saying("still being written");
    site.run(WAIT).expect(1);
    drop(writer);
    eventually(Some(0), || site.run(&["--once"]).expect(0).status.and(site.run(WAIT).status));
    assert_eq!(markers(&site), ["dt=20260314/hour=00"], "today's rows say midnight, and are not all there");
}

#[test]
fn pipelines_that_share_a_table_share_its_markers() {
    let site = Site::new(&(alone() + &alone().replace("access", "other")));
    site.append("logs/access.log", hits(0..2));
    site.run(&["--once", "--pipeline", "access"]).expect(0);
    site.run(&["wait", DATE, "--pipeline", "access"]).expect(1).saying("web-01 (pipeline other)");
    assert_eq!(markers(&site).len(), 0);
    site.run(&["--once"]).expect(0);
    assert_eq!(markers(&site).len(), 1);
}

#[test]
fn a_run_killed_between_its_records_and_the_markers_is_made_up_for() {
    for point in ["landing.published", "complete.recorded", "complete.claimed"] {
        let mut site = Site::new(&alone());
        site.append("logs/access.log", hits(0..3));
        site.env.push(("LOGFERRY_CRASH_AT".to_owned(), point.to_owned()));
        assert_eq!(site.run(&["--once"]).status, None, "{point}");
        site.env.clear();
        fs::remove_file(site.path("logs/access.log")).unwrap();
        site.run(&["--once"]).expect(0);
        let manifest =
            fs::read_to_string(site.path("warehouse/_logferry/segments/20260314/web-01.json")).unwrap();
        assert!(
            manifest.contains(&site.files(HOUR)[0]) && !manifest.contains("waiting"),
            "{point}: {manifest}"
        );
        assert_eq!(markers(&site).len(), 1, "{point}");
    }
}

#[test]
fn under_a_continuous_writer_no_marker_comes_before_its_rows_and_the_notes_do_not_pile_up() {
    let by_second = alone().replace("dt={time:%Y%m%d}/hour={time:%H}", "s={time:%Y%m%d%H%M%S}");
    let site = Site::new(&by_second.replace("after = \"0s\"", "after = \"1s\""));
    let (service, stops) = (site.serve(), AtomicBool::new(false));
    let marked = std::thread::scope(|scope| {
        scope.spawn(|| {
            // The file always ends in half a line, as behind a buffered writer. Lines are dated ahead,
            // so that a stall of this thread makes none late.
            let mut rest = String::new();
            for number in (0..).take_while(|_| !stops.load(Ordering::Relaxed)).take(20_000) {
                let line = hit_at(number, Timestamp::now() + 1.second());
                site.append(
                    "logs/access.log",
                    std::mem::replace(&mut rest, line[9..].to_owned()) + &line[..9],
                );
                std::thread::sleep(Duration::from_millis(5));
            }
        });
        let mut marked = std::collections::BTreeMap::new();
        eventually(true, || {
            for folder in markers(&site).into_iter().map(|folder| format!("warehouse/{folder}")) {
                marked.entry(folder.clone()).or_insert_with(|| site.rows(&folder).len());
            }
            marked.len() >= 3
        });
        stops.store(true, Ordering::Relaxed);
        marked
    });
    assert!(service.metric("complete_through_timestamp_seconds", "") > 1.7e9);
    assert_eq!(service.metric("rows_late_total", ""), 0.0);
    service.stop();
    marked.iter().for_each(|(folder, rows)| assert_eq!(site.rows(folder).len(), *rows, "{folder}"));
    assert_eq!(site.files("warehouse/_logferry/periods").len(), 2);
}

#[test]
fn a_slow_writer_that_always_stops_in_mid_line_holds_a_marker_only_until_that_line_ends() {
    let site = Site::new(&alone().replace("settle = \"0s\"", ""));
    let lines = hits(0..3);
    let (first, second) = lines[..lines.len() - 9].split_at(lines.len() / 2);
    site.append("logs/access.log", first);
    let service = site.serve();
    service.wait_for_log("is unfinished");
    site.run(WAIT).expect(1);
    site.append("logs/access.log", second);
    eventually((1, vec![0, 1]), || (markers(&site).len(), site.numbers()));
}

#[test]
fn late_rows_land_are_counted_and_show_in_wait() {
    let site = Site::new(&(alone() + "compaction_takes = \"1s\""));
    site.append("logs/access.log", hits(0..3));
    let service = site.serve();
    eventually(1, || markers(&site).len());
    site.append("logs/access.log", hits(3..5) + &hit(5, 7200));
    eventually((3.0, 2), || (service.metric("rows_late_total", ""), markers(&site).len()));
    let late = &site.report(&["wait", DATE, "--compactable", "--timeout", "90s"])["pipelines"][0];
    assert_eq!(late["late_rows"], 3);
    assert_eq!(
        late["late"][0],
        json!({"host": "web-01", "partition": "dt=20260314/hour=00", "segments": 1, "rows": 2})
    );
    assert_eq!(site.numbers(), [0, 1, 2, 3, 4, 5]);
    assert!(!service.stop().contains("WARN"));
}

#[test]
fn records_that_cannot_be_written_hold_back_no_row_and_fail_the_run() {
    let site = Site::new(&alone());
    site.append("warehouse/_logferry/periods", "a file in place of the folder");
    site.append("logs/access.log", hits(0..3));
    let service = site.serve();
    eventually(1.0, || service.metric("output_failing", "complete"));
    site.append("logs/access.log", hits(3..4));
    eventually(4, || site.numbers().len());
    assert_eq!(service.metric("complete_through_timestamp_seconds", ""), 0.0);
    site.run(&["--backfill", DATE, "--timeout", "1s"]).expect(1).saying("the run is unfinished");
    fs::remove_file(site.path("warehouse/_logferry/periods")).unwrap();
    eventually(1, || markers(&site).len());
}
