use std::fs;

use rustix::process::Signal;

use crate::servers::cluster::http;
use crate::support::search_mock::{Fault, SearchMock};
use crate::support::site::{ACCESS, Site, eventually, hit, hits};

#[test]
fn lines_are_followed_through_a_rename_and_into_folders_that_appear_later() {
    let site = Site::new(&ACCESS.replace("logs/access.log*", "logs/**/access.log*"));
    let service = site.serve();
    assert_eq!(service.metric("rows_delivered_total", "warehouse"), 0.0);
    assert_eq!(http("GET", &format!("{}/healthz", service.url()), "").0, 200);
    site.append("logs/access.log", hits(0..2));
    eventually(vec![0, 1], || site.numbers());
    fs::rename(site.path("logs/access.log"), site.path("logs/access.log.1")).unwrap();
    site.append("logs/access.log.1", hit(2, 2));
    site.append("logs/access.log", hit(3, 3));
    site.append("logs/2026/03/14/access.log", hit(4, 4));
    eventually(vec![0, 1, 2, 3, 4], || site.numbers());
    eventually(0.0, || service.metric("lag_bytes", ""));
    assert_eq!(service.metric("lines_read_total", ""), 5.0);
    assert_eq!(service.metric("read_bytes_total", ""), hits(0..5).len() as f64);
    assert!(service.metric("last_success_timestamp_seconds", "") > 0.0);
    assert!(!service.stop().contains("WARN"));
}

#[test]
fn a_signal_publishes_what_is_open() {
    for signal in [Signal::TERM, Signal::INT] {
        let site = Site::new(&ACCESS.replace("100ms", "1h"));
        site.append("logs/access.log", hits(0..5));
        let mut service = site.serve();
        eventually(5.0, || service.metric("lines_read_total", ""));
        eventually(true, || service.metric("lag_seconds", "") > 0.0);
        assert!(site.numbers().is_empty());
        service.signal(signal);
        assert_eq!((service.wait(), site.numbers().len()), (Some(0), 5));
        assert_eq!(site.report(&["--once"])["pipelines"][0]["lines"], 0);
    }
}

#[test]
fn a_second_service_is_refused_and_a_backfill_beside_it_doubles_nothing() {
    let site = Site::new(&ACCESS.replace("100ms", "1h"));
    site.append("logs/access.log", hits(0..5));
    let service = site.serve();
    eventually(5.0, || service.metric("lines_read_total", ""));
    site.run(&[]).expect(2).saying("another logferry is running");
    site.run(&["--once"]).expect(2);
    site.run(&["--backfill", "2026-03-14"]).expect(0);
    site.append("logs/access.log", hits(5..8));
    eventually(8.0, || service.metric("lines_read_total", ""));
    service.stop();
    assert_eq!(site.numbers(), Vec::from_iter(0..8));
}

#[test]
fn a_reload_takes_a_good_configuration_and_keeps_the_old_one_for_a_bad() {
    let search = SearchMock::start();
    search.stop();
    let index = format!("[pipeline.elasticsearch]\nurls = [{:?}]\nindex = \"a\"\n", search.url());
    let site = Site::new(&format!("{ACCESS}{index}"));
    site.append("logs/access.log", hits(0..3));
    let service = site.serve();
    eventually(3, || site.numbers().len());
    fs::remove_file(site.path("logs/access.log")).unwrap();

    site.configure("[[pipeline]]\nnmae = 1");
    service.signal(Signal::HUP);
    service.wait_for_log("the old configuration keeps running");
    site.configure(&format!("{}{index}", ACCESS.replace("access.log*", "*.log")));
    service.signal(Signal::HUP);
    service.wait_for_log("reloaded");
    site.append("logs/other.log", hit(3, 3));
    search.restart();
    eventually((vec![0, 1, 2, 3], 4), || (site.numbers(), search.count()));
    assert_eq!(service.metric("lost_bytes_total", ""), 0.0);
}

#[test]
fn an_outage_is_logged_once_and_so_is_the_recovery() {
    let search = SearchMock::start();
    search.state().always = Some(Fault::Status(403));
    let index = format!("[pipeline.elasticsearch]\nurls = [{:?}]\nindex = \"a\"", search.url());
    let site = Site::new(&format!("{ACCESS}{index}"));
    site.append("logs/access.log", hits(0..3));
    let service = site.serve();
    eventually(true, || service.metric("retries_total", "elasticsearch") > 3.0);
    assert_eq!(service.metric("output_failing", "elasticsearch"), 1.0);
    assert_eq!(http("GET", &format!("{}/healthz", service.url()), "").0, 200, "an outage is no hang");
    search.state().always = None;
    service.wait_for_log("recovered");
    let log = service.stop();
    assert_eq!((log.matches("delivery failed").count(), log.matches("recovered").count()), (1, 1), "{log}");
}

#[test]
fn the_log_can_be_json() {
    let site = Site::new(&format!("log.format = \"json\"\n{ACCESS}"));
    let log = site.serve().stop();
    let events: Vec<serde_json::Value> =
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(events.iter().any(|event| event["message"] == "started" && event["host"] == "web-01"), "{log}");
}

#[test]
fn a_flush_does_not_cancel_the_timeout_of_a_logs_last_record() {
    let multiline = "multiline = { start = '^192', timeout = '1s' }\nsettle = '1h'";
    let site = Site::new(&ACCESS.replace("settle = \"0s\"", multiline));
    let service = site.serve();
    service.wait_for_log("started");
    site.append("logs/access.log", hits(0..2));
    eventually(vec![0, 1], || site.numbers());
}
