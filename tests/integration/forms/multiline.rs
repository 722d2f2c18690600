//! Records that grow after their timeout.

use std::fs::{self, File};

use crate::support::site::{Site, eventually};

const APP: &str = r#"
[[pipeline]]
name = "app"
paths = ["ROOT/logs/app.log"]
multiline = { start = '^\d{4}-', timeout = "100ms" }
parse = { format = "regex", pattern = '(?s)^(?<at>\d\S+) (?<message>.*)' }
time = { field = "at" }
[pipeline.warehouse]
url = "file://ROOT/warehouse"
columns = ["message"]
"#;
const LOG: &str = "logs/app.log";

#[test]
fn a_stop_just_after_a_record_has_grown_still_publishes_it() {
    let site = Site::new(APP);
    site.append(LOG, "2026-03-14T00:00:00Z a\n");
    let service = site.serve();
    eventually(1.0, || service.metric("lines_read_total", ""));
    // The last record is held back, so the read that finds the growth is the last before the stop.
    site.append(LOG, "\tat x\n2026-03-14T00:00:01Z b\n");
    eventually(true, || service.metric("read_bytes_total", "") > 23.0);
    service.stop();
    assert_eq!(site.rows("warehouse").first().map(String::as_str), Some("a\\n\\\tat x"));
}

#[test]
fn lines_that_come_before_the_flush_join_their_record() {
    let site = Site::new(APP);
    site.append(LOG, "2026-03-14T00:00:00Z a\n");
    let service = site.serve();
    eventually(1.0, || service.metric("lines_read_total", ""));
    let whole = "2026-03-14T00:00:00Z a\n\tat x\n2026-03-14T00:00:01Z b\n";
    site.append(LOG, &whole[23..]);
    eventually(whole.len() as f64, || service.metric("read_bytes_total", ""));
    service.stop();
    assert_eq!(
        (site.rows("warehouse"), site.rejects()),
        (vec!["a\\n\\\tat x".to_owned(), "b".to_owned()], vec![])
    );
}

#[test]
fn lines_that_come_after_the_flush_are_cut_alike_by_every_later_reader() {
    let site = Site::new(APP);
    for piece in ["2026-03-14T00:00:00Z a\n", "\n", "\tat x\n", "\tat y\n"] {
        site.append(LOG, piece);
        site.run(&["--once"]);
    }
    let shipped = (site.rows("warehouse"), site.rejects());
    assert_eq!((shipped.0.len(), shipped.1.len()), (1, 2));
    site.forget_state();
    site.run(&["--backfill", "20260314", "--timeout", "20s"]);
    site.run(&["verify"]).expect(0);
    assert_eq!((site.rows("warehouse"), site.rejects()), shipped);
}

#[test]
fn a_record_whose_beginning_has_been_lost_is_shipped_whole() {
    let site = Site::new(&APP.replace(r"^(?<at>\d\S+) ", "^").replace("time = { field = \"at\" }", ""));
    for piece in ["2026-03-14 a\n", "\tat x\n"] {
        site.append(LOG, piece);
        site.run(&["--once"]).expect(0);
    }
    fs::remove_file(site.path("warehouse").join(&site.files("warehouse")[0])).unwrap();
    site.forget_state();
    site.run(&["--once", "--timeout", "20s"]).expect(0);
    assert!(site.rows("warehouse").contains(&"2026-03-14 a\\n\\\tat x".to_owned()));
}

#[test]
fn a_one_shot_run_leaves_a_record_that_is_being_written() {
    let site = Site::new(&APP.replace("100ms", "1h"));
    site.append(LOG, "2026-03-14T00:00:00Z a\n2026-03-14T00:00:01Z b\n");
    let writer = File::options().append(true).open(site.path(LOG)).unwrap();
    site.run(&["--once"]).expect(0).saying("held back");
    site.append(LOG, "\tat x\n");
    drop(writer);
    eventually(vec!["a".to_owned(), "b\\n\\\tat x".to_owned()], || {
        site.run(&["--once"]).expect(0);
        site.rows("warehouse")
    });
}
