//! Rows that do not come in the order of their partitions.

use std::process::Command;

use crate::support::site::{ACCESS, BINARY, Service, Site, eventually, hit};

#[test]
fn late_and_shuffled_rows_make_one_file_in_each_partition() {
    let mut random = fastrand::Rng::with_seed(1);
    // Time runs through six hours, and every tenth row is from any earlier moment.
    let second = |number: u64| number as i64 * 6 * 3600 / 30_000;
    let seconds: Vec<_> =
        (0..30_000).map(|n| if n % 10 == 0 { random.i64(0..=second(n)) } else { second(n) }).collect();
    let lines: Vec<_> = seconds.iter().zip(0..).map(|(second, number)| hit(number, *second)).collect();
    let site = Site::new(&ACCESS.replace("100ms", "1h"));
    let service = site.serve();
    for (burst, sent) in lines.chunks(5000).zip(1..) {
        site.append("logs/access.log", burst.concat());
        eventually(f64::from(sent * 5000), || service.metric("lines_read_total", ""));
    }
    service.stop();
    for hour in 0..6 {
        let folder = format!("warehouse/dt=20260314/hour=0{hour}");
        let rows = seconds.iter().filter(|second| *second / 3600 == hour).count();
        assert_eq!((site.files(&folder).len(), site.rows(&folder).len()), (1, rows), "{folder}");
    }
}

#[test]
fn thousands_of_partitions_at_once_need_few_descriptors_and_little_memory() {
    const PARTITIONS: u64 = 2000;
    let site = Site::new(&ACCESS.replace("100ms", "1s"));
    // On a disk, syncing so many files would take long.
    let in_memory = tempfile::tempdir_in("/dev/shm").unwrap();
    std::os::unix::fs::symlink(&in_memory, site.path("warehouse")).unwrap();
    let lines = (0..3 * PARTITIONS).map(|number| hit(number, (number % PARTITIONS * 3600) as i64));
    site.append("logs/access.log", lines.collect::<String>());
    let mut limited = Command::new("prlimit");
    limited.args(["--nofile=40", BINARY, "--config"]).arg(site.path("agent.toml"));
    let service = Service::start(limited);
    eventually(3.0 * PARTITIONS as f64, || service.metric("rows_delivered_total", ""));
    // A compressor for each partition would take ten times this.
    assert!(service.peak_memory() < 64 << 20, "{} bytes", service.peak_memory());
    assert!(!service.stop().contains("WARN"));
    assert_eq!(site.numbers(), Vec::from_iter(0..3 * PARTITIONS));
    assert_eq!(site.files("warehouse").len() as u64, PARTITIONS);
}
