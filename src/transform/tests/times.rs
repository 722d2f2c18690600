use jiff::civil::date;

use super::with_outcome;
use crate::record::Stream;
use crate::transform::testing::{COMBINED_LINE, assert_faults, compile, records, run, stream, try_compile};
use crate::transform::{Context, Mode, Outcome};

/// The instant and the local time of `text`.
fn read(format: &str, zone: &str, text: &str) -> Option<String> {
    let toml = format!("time = {{ field = 'line', format = '{format}' }}\ntimezone = '{zone}'");
    with_outcome(&toml, text, |outcome| match outcome {
        Outcome::Row(row) => row.time.map(|time| format!("{} {}", time.instant, time.local.time())),
        _ => None,
    })
}

#[test]
fn each_format_is_read_in_the_pipelines_zone() {
    for (format, text, instant, local) in [
        ("rfc3339", "2026-03-14T18:05:00Z", "2026-03-14T18:05:00Z", "02:05:00"),
        ("rfc3339", "2026-03-14t18:05:00.25-01:30", "2026-03-14T19:35:00.25Z", "03:35:00.25"),
        ("rfc3339", "2026-03-14 18:05:00,123", "2026-03-14T10:05:00.123Z", "18:05:00.123"),
        ("rfc3339", "2026-03-14", "2026-03-13T16:00:00Z", "00:00:00"),
        ("rfc3339", "2016-12-31T23:59:60Z", "2016-12-31T23:59:59Z", "07:59:59"),
        ("epoch_seconds", "1773511500.5", "2026-03-14T18:05:00.5Z", "02:05:00.5"),
        ("epoch_millis", "1773511500123", "2026-03-14T18:05:00.123Z", "02:05:00.123"),
        ("epoch_micros", "1773511500000001", "2026-03-14T18:05:00.000001Z", "02:05:00.000001"),
        ("%s", "1773511500", "2026-03-14T18:05:00Z", "02:05:00"),
        ("%Y%m%d", "20260314", "2026-03-13T16:00:00Z", "00:00:00"),
        ("%Y%m%d%H", "2015082818", "2015-08-28T10:00:00Z", "18:00:00"),
        ("%Y-%m-%d %H:%M:%S,%3f", "2026-03-14 18:05:00,007", "2026-03-14T10:05:00.007Z", "18:05:00.007"),
        ("%a %b %e %I:%M %p %Y", "Wed mar  4 06:05 PM 2026", "2026-03-04T10:05:00Z", "18:05:00"),
        ("%d/%b/%Y:%H:%M:%S %z", "14/MAR/2026:18:05:00 -0330", "2026-03-14T21:35:00Z", "05:35:00"),
        ("%d/%b/%Y:%H:%M:%S %z", "31/Dec/2016:23:59:60 +0000", "2016-12-31T23:59:59Z", "07:59:59"),
    ] {
        assert_eq!(read(format, "Asia/Shanghai", text), Some(format!("{instant} {local}")), "{text}");
    }
    assert_eq!(read("%F", "-03:30", "2026-03-14").unwrap(), "2026-03-14T03:30:00Z 00:00:00");
}

#[test]
fn a_time_that_cannot_be_is_rejected() {
    for (format, text) in [
        ("rfc3339", "2026-02-30T00:00:00Z"),
        ("rfc3339", "0000-01-01T00:00:00Z"),
        ("epoch_seconds", "1773511500123"),
        ("epoch_seconds", "18446744073709551615"),
        ("epoch_seconds", "1.5x"),
        ("%Y%m%d", "20260314 and more"),
        ("%d/%b/%Y:%H:%M:%S %z", "14/Mar/2026:24:05:00 +0000"),
        ("%d/%b/%Y:%H:%M:%S %z", "14/Mar/2026:18:05:61 +0000"),
        ("%d/%b/%Y:%H:%M:%S %z", "14/Mar/2026:18:05:00 +9900"),
    ] {
        assert_eq!(read(format, "UTC", text), None, "{text}");
    }
    assert!(run("time = { field = 'line' }", "2026-03-14T18:05:00")[0].ends_with("`timezone` is not set"));
}

#[test]
fn each_hour_of_a_clock_change_has_one_answer() {
    let berlin = |text| read("%F %T", "Europe/Berlin", text).unwrap();
    assert_eq!(berlin("2026-10-25 02:30:00"), "2026-10-25T00:30:00Z 02:30:00");
    assert_eq!(berlin("2026-03-29 02:30:00"), "2026-03-29T01:30:00Z 03:30:00");
}

#[test]
fn the_machines_zone_and_locale_change_nothing() {
    let rerun = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["transform::tests::times::each_", "combined_gives_named_and_typed_fields"])
        .envs([("TZ", "Pacific/Chatham"), ("LC_ALL", "tr_TR.UTF-8")])
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&rerun.stdout);
    assert!(rerun.status.success() && !report.contains(" 0 passed"), "{report}");
}

#[test]
fn the_time_field_stays_a_string_unless_it_is_typed() {
    let toml = "parse = { format = 'delimited', columns = ['day'] }\ntimezone = 'UTC'
        time = { field = 'day', format = '%d.%m.%Y' }";
    assert_eq!(run(toml, "31.05.2016"), ["31.05.2016"]);
    assert_eq!(run(&format!("{toml}\ntypes.day = 'timestamp'"), "31.05.2016"), ["2016-05-31 00:00:00"]);
    assert!(
        run("parse = 'combined'\ntypes.time = 'string'", COMBINED_LINE)[0]
            .contains("|14/Mar/2026:18:05:00 +0000|")
    );
}

#[test]
fn a_time_is_joined_from_several_fields() {
    let toml = "fields = { year = 2025 }\ntime = { field = ['year', 'line'], format = '%Y %b %e %T' }\ntimezone = 'UTC'";
    let time = with_outcome(toml, "Mar  4 18:05:00", |outcome| match outcome {
        Outcome::Row(row) => row.time.map(|time| time.text),
        _ => None,
    });
    assert_eq!(time, Some(*b"2025-03-04 18:05:00"));
    assert_eq!(compile(toml).time_from_path(&[]), None);
}

#[test]
fn a_path_can_date_a_whole_file() {
    let transform = compile(
        r"path_fields = '/(?<stamp>\d{10})(-(?<part>\d))?$'
        time = { field = 'stamp', format = '%Y%m%d%H' }
        timezone = 'Asia/Shanghai'",
    );
    let fields = transform.path_fields("/weblog/20150828/2015082818").unwrap();
    assert_eq!(fields, [("stamp".to_owned(), "2015082818".to_owned())]);
    assert_eq!(transform.time_from_path(&fields).unwrap().instant.to_string(), "2015-08-28T10:00:00Z");
    assert!(transform.path_fields("/weblog/notes").unwrap_err().contains("does not match \"/weblog/notes\""));
    assert!(transform.path_fields("/weblog/2015139918").unwrap_err().contains("`stamp` is not a time"));
    assert_eq!(transform.time_fingerprint(), "timezone=Asia/Shanghai field=stamp format=%Y%m%d%H");
    assert_eq!(compile("parse = 'combined'").time_from_path(&fields), None);
}

#[test]
fn a_backfills_date_serves_only_where_there_is_no_time() {
    let time_of = |toml, has_backfill_date| {
        let transform = try_compile(toml, &Context { set: &[], has_backfill_date }).unwrap();
        let mut rows = transform.rows(&Stream { date: Some(date(2018, 11, 4)), ..stream() }, Mode::Parsed);
        let Outcome::Row(row) = rows.apply(records(COMBINED_LINE.as_bytes()).next().unwrap()) else {
            panic!()
        };
        (transform.has_own_time(), row.time.map(|time| time.text))
    };
    assert_eq!(time_of("", true), (false, Some(*b"2018-11-04 00:00:00")));
    // That day had no midnight there.
    assert_eq!(time_of("timezone = 'America/Sao_Paulo'", true), (false, Some(*b"2018-11-04 01:00:00")));
    assert_eq!(time_of("", false), (false, None));
    assert_eq!(time_of("parse = 'combined'", true), (true, Some(*b"2026-03-14 18:05:00")));
}

#[test]
fn a_time_that_could_never_be_read_is_refused() {
    assert_faults(&[
        (
            "time = { field = 'line', format = '%F %T' }",
            "time.format: \"%F %T\" has no offset, so set `timezone`",
        ),
        ("time = { field = 'line', format = '%b %e %T' }", "does not give a whole date"),
        ("time = { field = 'line', format = 'yyyy-MM-dd' }", "is not rfc3339, epoch_seconds"),
        ("time = { field = 'line', format = '%F %!' }", "is not a format that can be read"),
        ("time = { field = 'line', format = '%F %T %Q' }\ntimezone = 'UTC'", "reads a zone's name"),
        ("time = { field = 'lines' }", "time.field: no field is named `lines` (did you mean `line`?)"),
        ("time = { field = [] }", "name the field"),
        ("fields.day = 'soon'\ntime = { field = 'day' }", "it is \"soon\""),
        (
            "route = { set = 'day', cases = [] }\ntime = { field = 'day' }",
            "cannot come from `lookup` or `route`",
        ),
        ("timezone = 'Mars/Olympus'", "timezone: \"Mars/Olympus\" is not a zone"),
        ("timezone = '../../etc/localtime'", "is not a zone"),
    ]);
}
