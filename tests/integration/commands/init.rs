use std::fs;

use serde_json::{Value, json};

use crate::support::site::{Site, gzip, hit, hits};

/// Drafts a configuration from `bytes`, checks it and ships with it. Gives the draft and the first row.
#[track_caller]
fn start(name: &str, bytes: impl AsRef<[u8]>, rows: usize) -> (Value, Value) {
    let (mut site, file) = (Site::new(""), format!("logs/{name}"));
    site.env.push(("TZ".to_owned(), "Asia/Shanghai".to_owned()));
    site.append(&file, bytes);
    let draft = site.report(&["init", &file, "--state-dir", "state"]);
    fs::write(site.path("agent.toml"), draft["configuration"].as_str().unwrap()).unwrap();
    site.run(&["check"]).expect(0).saying("can read 1 file");
    site.run(&["--once"]).expect(0);
    assert_eq!(site.rows("state/warehouse").len(), rows, "{draft:#}");
    (draft, site.report(&["preview", &file])["pipelines"][0]["rows"][0].take())
}

fn notes(draft: &Value) -> String {
    draft["notes"].to_string()
}

#[test]
fn web_logs_are_told_apart() {
    let common = hit(0, 0).replace(" \"-\" \"curl/8.5.0\"", "");
    let vhost = format!("a.example:443 {}", hit(0, 0));
    for (format, log) in
        [("combined", hits(0..2)), ("common", common.repeat(2)), ("vhost_combined", vhost.repeat(2))]
    {
        let (draft, row) = start("access.log.2.gz", gzip(log), 2);
        assert_eq!(
            [&draft["format"], &row["fields"]["client"], &row["partition"]],
            [format, "192.0.2.7", "dt=20260314"]
        );
        assert_eq!(notes(&draft), "[]");
    }
    let (_, row) = start("mixed.log", hit(0, 0) + &common.repeat(3), 4);
    assert_eq!(row["fields"]["agent"], "curl/8.5.0");
    let (draft, _) = start("longer.log", hit(0, 0).replace('\n', " \"203.0.113.9\" 0.25\n"), 1);
    assert!(notes(&draft).contains("further fields"));
}

#[test]
fn json_gets_its_nested_keys_its_types_and_names_that_are_free() {
    let line =
        r#"{"id":1773446400,"ts":1773446400123,"host":"a","http":{"status":200,"took":0.5},"zip":"123"}"#;
    let (_, row) = start("app.json", format!("\u{feff}{line}\r\n{line}\r\n"), 2);
    assert_eq!(row["time"], "2026-03-14T00:00:00.123Z");
    let wanted = json!({
        "id": 1773446400, "ts": "1773446400123", "log_host": "a", "http_status": 200, "http_took": 0.5, "zip": "123"
    });
    assert_eq!(row["fields"], wanted);
}

#[test]
fn a_table_is_read_however_a_spreadsheet_saved_it() {
    let table = "When,User Agent,城市,zip,n\n2026-03-14 08:00:00,\"x, y\",北京,007,1\n2026-03-14 09:00:00,z,上海,100,2\n";
    let with = |delimiter| table.replace(',', delimiter).replace(&format!("x{delimiter}"), "x,");
    let utf16 = format!("\u{feff}{}", with("\t").replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [table.into(), format!("Visits;;;;\n\n{}", with(";")).into_bytes(), utf16] {
        let (draft, row) = start("visits.csv", bytes, 2);
        let wanted = json!({"when": "2026-03-14 08:00:00", "user_agent": "x, y", "column_3": "北京", "zip": "007", "n": 1});
        assert_eq!((&row["fields"], &row["time"]), (&wanted, &json!("2026-03-14T00:00:00Z")));
        assert!(notes(&draft).contains("Asia/Shanghai"));
    }
}

#[test]
fn a_row_of_totals_costs_neither_the_time_nor_the_types() {
    let table = "time,took,hash\n2026-03-14,1.5E+00,12e34\n2026-03-15,2,1\nTotal,3.5,\n";
    let (draft, row) = start("days.csv", table, 2);
    assert_eq!(row["fields"], json!({"time": "2026-03-14", "took": 1.5, "hash": "12e34"}));
    assert!(notes(&draft).contains("first line 4"));
}

#[test]
fn w3c_gets_the_columns_of_its_directive() {
    let log = "#Software: IIS\r\n#Fields: date time c-ip x-edge sc-status\r\n2026-03-14 00:00:01 192.0.2.7 FRA 404\r\n";
    let (_, row) = start("u_ex260314.log", log, 1);
    let wanted =
        json!({"time": "2026-03-14 00:00:01", "c_ip": "192.0.2.7", "x_edge": "FRA", "sc_status": 404});
    assert_eq!(row["fields"], wanted);
}

#[test]
fn a_stack_trace_stays_with_the_line_before_it() {
    let trace = "failed, twice\njava.io.IOException: no\n\tat a.B.c(B.java:1)";
    let (_, row) = start(
        "app.log",
        format!("2026-03-14 08:00:00,250 ERROR {trace}\n2026-03-14 08:00:01,000 INFO  up\n"),
        2,
    );
    assert_eq!(
        [&row["time"], &row["fields"]["level"], &row["fields"]["message"]],
        ["2026-03-14T00:00:00.25Z", "ERROR", trace]
    );
}

#[test]
fn each_spelling_of_a_leading_time_gives_the_same_instant() {
    let site = Site::new("");
    for time in [
        "2026-03-14T00:00:00Z",
        "2026-03-14T01:00:00.000+0100",
        "2026-03-14 01:00:00 +0100",
        "[2026-03-14 01:00:00.000 +01:00]",
        "2026/03/14 08:00:00",
        "[14/Mar/2026:00:00:00 +0000]",
        "[14/Mar/2026 08:00:00]",
        "14-Mar-2026 08:00:00.000",
        "[Sat Mar 14 08:00:00.000000 2026]",
        "14 Mar 2026 08:00:00",
        "14.03.2026 08:00:00",
        "3/14/2026 8:00",
        "3/14/2026 8:00:00 AM",
        "14/03/2026 08:00:00",
        "1773446400.000",
    ] {
        fs::write(site.path("a.log"), format!("{time} [error] it broke\n")).unwrap();
        let draft =
            site.run(&["init", "a.log", "--timezone", "+08:00", "--state-dir", "state"]).expect(0).stdout;
        fs::write(site.path("agent.toml"), format!("host = \"web-01\"\n{draft}")).unwrap();
        let row = site.report(&["preview", "a.log"])["pipelines"][0]["rows"][0].take();
        assert_eq!([&row["time"], &row["fields"]["message"]], ["2026-03-14T00:00:00Z", "it broke"], "{time}");
    }
}

#[test]
fn what_the_sample_cannot_settle_is_left_open_and_said() {
    for (log, note) in [
        (&b"01/02/2026 08:00:00 up\n"[..], "month or the day first"),
        (b"Mar 14 08:00:00 web cron[1]: up\n", "no year"),
        (b"hello there\n", "no format was recognised"),
        (b"\xb1\xb1\xbe\xa9\n", "--encoding"),
    ] {
        let (draft, row) = start("some.log", log, 1);
        assert!(notes(&draft).contains(note), "{draft:#}");
        assert_eq!(row["time"], Value::Null);
    }
}

#[test]
fn what_is_no_log_is_refused() {
    let site = Site::new("");
    site.append("empty", "\n");
    site.append("packed", gzip(hits(0..9)));
    site.append("mac", "a,b\r1,2\r");
    for (file, cause) in [
        ("empty", "no lines"),
        ("packed", "not text"),
        ("mac", "carriage return"),
        ("logs", "not a regular file"),
        ("absent", "No such file"),
    ] {
        assert_eq!(site.run(&["init", file]).expect(2).saying(cause).stdout, "");
    }
}
