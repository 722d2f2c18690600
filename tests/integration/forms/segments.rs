//! Segments that fill up, and are written and sealed while the next rows are read.

use std::process::Command;

use crate::support::site::{ACCESS, BINARY, Outcome, Site, eventually, hit};

/// Hits of one hour, each of about a KiB.
fn long_hits(count: u64) -> String {
    (0..count).map(|number| hit(number, 0).replace("curl/8.5.0", &"x".repeat(950))).collect()
}

#[test]
fn a_full_segment_is_no_larger_than_segment_size() {
    let site = Site::new(&format!("{ACCESS}compression = 'none'\nsegment_size = '8MiB'"));
    site.append("logs/access.log", long_hits(12_000));
    site.run(&["--once"]).expect(0);
    let size_of = |name: &String| site.path("warehouse").join(name).metadata().unwrap().len();
    let sizes: Vec<_> = site.files("warehouse").iter().map(size_of).collect();
    std::assert_matches!(sizes[..], [full, _] if (7 << 20..=8 << 20).contains(&full));
    assert_eq!(site.numbers(), Vec::from_iter(0..12_000));
}

#[test]
fn the_service_lands_a_full_segment_without_waiting_for_the_flush() {
    let site = Site::new(&format!("{}segment_size = '2MiB'", ACCESS.replace("100ms", "1h")));
    site.append("logs/access.log", long_hits(3000));
    let service = site.serve();
    eventually(1, || site.files("warehouse").len());
    service.stop();
    assert_eq!((site.files("warehouse").len(), site.numbers()), (2, Vec::from_iter(0..3000)));
}

#[test]
fn a_write_that_fails_on_another_thread_publishes_nothing_and_names_its_cause() {
    // The limit, which no direct write can end at, is met in the last chunk and in one with many behind it.
    for count in [3200, 16_000] {
        let site = Site::new(&format!("{ACCESS}compression = 'none'"));
        site.append("logs/access.log", long_hits(count));
        once_with_files_up_to(&site, 2_100_001, "2s").expect(1).saying("File too large");
        assert!(site.files("warehouse").is_empty());
        site.run(&["--once"]).expect(0);
        assert_eq!(site.numbers(), Vec::from_iter(0..count));
    }
}

#[test]
fn a_failure_in_a_backlog_of_several_turns_lasts_until_its_rows_are_published() {
    let site =
        Site::new(&ACCESS.replace("dt={time:%Y%m%d}/hour={time:%H}", "s={status}").replace("100ms", "1h"));
    site.append("warehouse/s=200", "in the way");
    site.append("logs/access.log", long_hits(40_000));
    let service = site.serve();
    service.wait_for_log("is not a folder");
    eventually(true, || service.metric("retries_total", "warehouse") > 4.0);
    assert_eq!(service.metric("output_failing", "warehouse"), 1.0);
    assert!(!service.log().contains("recovered"), "{}", service.log());
    std::fs::remove_file(site.path("warehouse/s=200")).unwrap();
    service.wait_for_log("recovered");
    service.stop();
    site.run(&["--once"]).expect(0);
    assert_eq!(site.numbers(), Vec::from_iter(0..40_000));
}

#[test]
fn a_file_that_fails_after_its_first_turn_is_followed_by_smaller_ones() {
    let site = Site::new(&format!("{ACCESS}compression = 'none'"));
    site.append("logs/access.log", long_hits(40_000));
    once_with_files_up_to(&site, 24 << 20, "1m").expect(0).saying("File too large");
    assert_eq!(site.numbers(), Vec::from_iter(0..40_000));
}

fn once_with_files_up_to(site: &Site, bytes: u64, timeout: &str) -> Outcome {
    let script = "trap '' XFSZ; exec prlimit --fsize=$1 \"$0\" --config agent.toml --once --timeout $2";
    let arguments = ["-c", script, BINARY, &bytes.to_string(), timeout];
    Outcome::of(Command::new("bash").current_dir(site.root()).args(arguments))
}
