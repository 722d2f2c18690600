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
    let beside = |lines: String, date: &str| lines.replace('{', &format!("{{\"x\":\"{date}\","));
    let far = line("2026-03-01T00:00:00Z", 0);
    let from_path =
        "path_fields = '(?<day>\\d{4}-\\d\\d-\\d\\d)$'\ntime = { field = ['day', 'at'], format = '%F %T' }";
    for (keys, log) in [
        (JSON.to_owned(), far.clone() + &line("20260320T000000Z", 1)),
        (JSON.to_owned(), far.clone() + &beside(line("20260320T000000Z", 1), "2023-05-15")),
        (
            JSON.to_owned(),
            beside(line("20260301T000000Z", 0) + &line("20260320T000000Z", 1), "2023-05-15T10:00"),
        ),
        (
            format!("{JSON}\nreplace = {{ pattern = '03-02', with = '03-20' }}"),
            far.clone() + &line("2026-03-02", 1),
        ),
        (JSON.replace("time = { field = 'at' }", from_path), beside(line("00:00:00", 1), "2026-03-01T10:00")),
    ] {
        let parse = "parse = { format = \"combined\" }";
        let site = Site::new(&ACCESS.replace(parse, &format!("timezone = 'UTC'\n{keys}")));
        site.append("logs/access.log-2026-03-20", log);
        site.run(&["--backfill", "2026-03-20"]).expect(0);
        assert_eq!(site.numbers(), [1], "{keys}");
    }
}

#[test]
fn an_overwrite_keeps_the_rejects_of_far_logs() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log.1", hits(0..3) + "garbage\n");
    site.append("logs/access.log", hit(3, 10 * DAY));
    site.run(&["--once"]).expect(0);
    site.forget_state();
    site.run(&["--backfill", "2026-03-24", "--overwrite"]).expect(0);
    assert_eq!((site.numbers(), site.rejects().len()), (vec![0, 1, 2, 3], 1));
}

#[test]
fn a_log_of_nothing_but_rejects_goes_out_with_any_day() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log.1", "an older format [01/Mar/2026:00:00:00 +0000]\n");
    site.append("logs/access.log", hits(0..3));
    site.run(&["--backfill", "2026-03-14"]).expect(0);
    assert_eq!(site.rejects().len(), 1);
}
