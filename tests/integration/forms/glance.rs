//! A backfill with no state parses only the logs whose written dates come near its days.

use crate::support::site::{ACCESS, Site, gzip, hit, hits};

const DAY: i64 = 86_400;

fn lines_read(site: &Site, day: &str) -> u64 {
    site.report(&["--backfill", day])["pipelines"][0]["lines"].as_u64().unwrap()
}

#[test]
fn far_logs_are_passed_over_until_their_own_day_and_verify_agrees() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log.2.gz", gzip(hits(0..100) + "garbage\n"));
    site.append("logs/access.log.1", hit(100, 5 * DAY));
    site.append("logs/access.log", hit(101, 10 * DAY));
    assert_eq!((lines_read(&site, "2026-03-19"), site.numbers()), (1, vec![100]));
    site.run(&["verify", "2026-03-19"]).expect(0);

    // It is read on from where the glance ended, with the chain that any other reader finds.
    site.append("logs/access.log", hit(102, 5 * DAY));
    assert_eq!((lines_read(&site, "2026-03-19"), site.numbers()), (2, vec![100, 102]));
    assert_eq!((lines_read(&site, "2026-03-14"), site.rejects().len()), (101, 1));
    site.forget_state();
    site.run(&["--once"]).expect(0);
    assert_eq!((site.numbers(), site.rejects().len()), (Vec::from_iter(0..103), 1));
}

#[test]
fn one_line_of_the_day_is_found_anywhere_in_a_log_and_under_any_offset() {
    // Written on the 18th, and of the 20th in the pipeline's zone.
    let stray = hit(7, 5 * DAY - 1).replace("+0000", "-1200");
    for at in [0, 2500, 5000] {
        let site = Site::new(&ACCESS.replace("settle", "timezone = '+14:00'\nsettle"));
        site.append("logs/access.log", hits(0..at) + &stray + &hits(at..5000));
        assert_eq!((lines_read(&site, "2026-03-20"), site.numbers()), (5001, vec![7]));
    }
}

#[test]
fn a_date_that_is_not_written_as_usual_is_still_found() {
    const JSON: &str = "parse = { format = 'json', columns = ['at', 'path'] }\ntime = { field = 'at' }";
    let line = |time: &str, number| format!("{{\"at\":\"{time}\",\"path\":\"/n/{number}\"}}\n");
    let beside = |line: String| line.replace('{', "{\"x\":\"2026-03-01T10:00:00Z\",");
    let timed = |keys: &str| JSON.replace("time = { field = 'at' }", keys);
    let from_path =
        "path_fields = '(?<day>\\d{4}-\\d\\d-\\d\\d)$'\ntime = { field = ['day', 'at'], format = '%F %T' }";
    for (keys, far, near) in [
        (JSON.to_owned(), "2026-03-01T00:00:00Z", "20260320T000000Z"),
        (JSON.to_owned(), "2026-03-01T00:00:00Z", "2026\\u002d03-20T00:00:00Z"),
        (timed("time = { field = 'at', format = '%F %T' }"), "2026-03-01 00:00:00", "2026-3-20 00:00:00"),
        (
            timed("time = { field = 'at', format = '%F %s' }"),
            "2026-03-01 1772323200",
            "2026-03-01 1773964800",
        ),
        (format!("{JSON}\nreplace = {{ pattern = '03-02', with = '03-20' }}"), "2026-03-01", "2026-03-02"),
        (timed(from_path), "no time", "00:00:00"),
    ] {
        let parse = "parse = { format = \"combined\" }";
        let site = Site::new(&ACCESS.replace(parse, &format!("timezone = 'UTC'\n{keys}")));
        site.append("logs/access.log-2026-03-20", line(far, 0) + &beside(line(near, 1)));
        site.run(&["--backfill", "2026-03-20"]).expect(0);
        assert_eq!(site.numbers(), [1], "{keys}: {near}");
    }
}

#[test]
fn an_overwrite_keeps_the_rejects_of_far_logs_that_are_unknown_or_have_grown() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log.1", hits(0..3) + "garbage\n");
    site.append("logs/access.log", hit(3, 10 * DAY));
    site.run(&["--once"]).expect(0);
    site.append("logs/access.log.1", hit(4, 4));
    for _ in 0..2 {
        site.run(&["--backfill", "2026-03-24", "--overwrite"]).expect(0);
        assert_eq!((site.numbers(), site.rejects().len()), (vec![0, 1, 2, 3], 1));
        site.forget_state();
    }
}

#[test]
fn a_log_of_nothing_but_rejects_goes_out_with_any_day() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log.1", "an older format [01/Mar/2026:00:00:00 +0000]\n");
    site.append("logs/access.log", hits(0..3));
    site.run(&["--backfill", "2026-03-14"]).expect(0);
    assert_eq!(site.rejects().len(), 1);
}
