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
    assert!(matches!(sizes[..], [full, _] if (7 << 20..=8 << 20).contains(&full)), "{sizes:?}");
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
        let script =
            "trap '' XFSZ; exec prlimit --fsize=2100001 \"$0\" --config agent.toml --once --timeout 2s";
        let mut limited = Command::new("bash");
        limited.current_dir(site.root()).args(["-c", script, BINARY]);
        Outcome::of(&mut limited).expect(1).saying("File too large");
        assert!(site.files("warehouse").is_empty());
        site.run(&["--once"]).expect(0);
        assert_eq!(site.numbers(), Vec::from_iter(0..count));
    }
}
