//! Seeded, so a failure names a seed that repeats it.

use fastrand::Rng;
use jiff::Timestamp;
use jiff::tz::Offset;

use crate::record::Record;
use crate::row::Value;
use crate::transform::testing::{COMBINED_LINE, assert_invariants, compile, stream};
use crate::transform::{Mode, Outcome};

const PIECES: [&str; 20] = [
    "a", "Z", "7", " ", " ", "\"", "\\", "\t", ",", "-", "[", "] ", "{", "}", ":", "é", "中", "😀", "\\x41",
    "\u{1}",
];

fn text(random: &mut Rng) -> String {
    (0..random.usize(..8)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

/// Asserts that the record that `write` makes gives back its values, in the fields `names`.
fn assert_round_trip(toml: &str, names: &[&str], write: impl Fn(&mut Rng) -> (String, Vec<String>)) {
    let transform = compile(toml);
    let mut rows = transform.rows(&stream(), Mode::Parsed);
    for seed in 0..2000 {
        let (record, values) = write(&mut Rng::with_seed(seed));
        let outcome = rows.apply(Record { bytes: record.as_bytes(), ..Record::default() });
        let Outcome::Row(row) = outcome else { panic!("seed {seed}: {outcome:?}") };
        for (name, value) in names.iter().zip(&values) {
            assert_eq!(
                row.get(transform.schema().find(name).unwrap()),
                Value::Text(value),
                "seed {seed}: {record}"
            );
        }
    }
}

#[test]
fn what_a_client_sends_stays_in_its_field() {
    assert_round_trip("parse = 'combined'", &["user", "path", "referer", "agent"], |random| {
        let values: Vec<_> =
            (0..4).map(|_| format!("/{}", text(random).replace(char::is_control, ""))).collect();
        let is_nginx = random.bool();
        let escape = |byte: u8| match byte {
            b'"' | b'\\' if !is_nginx => format!("\\{}", char::from(byte)),
            b'"' | b'\\' | 0x80.. => format!("\\x{byte:02X}"),
            _ => char::from(byte).to_string(),
        };
        let [user, path, referer, agent] =
            [0, 1, 2, 3].map(|at| values[at].bytes().map(escape).collect::<String>());
        let line = format!(
            r#"::1 - {user} [14/Mar/2026:18:05:00 +0000] "GET {path} HTTP/1.1" 200 1 "{referer}" "{agent}""#
        );
        (line, values)
    });
}

#[test]
fn json_agrees_with_serde_json() {
    assert_round_trip(
        "parse = { format = 'json', columns = ['a', 'b.c.1', 'd'] }",
        &["a", "b_c_1", "d"],
        |random| {
            let (a, c) = (text(random), text(random));
            let d = serde_json::json!({ text(random): [random.f64() * 1e30, random.i64(..), null, text(random), {}] });
            let line = serde_json::json!({ "a": a, "b": { "a": d, "c": [false, c] }, "d": d });
            (line.to_string(), vec![a, c, d.to_string()])
        },
    );
}

#[test]
fn csv_gives_back_what_was_quoted() {
    assert_round_trip(
        "parse = { format = 'csv', header = false, columns = ['a', 'b', 'c'] }",
        &["a", "b", "c"],
        |random| {
            let values = vec![text(random), format!("{}\n{}", text(random), text(random)), text(random)];
            let written =
                values.iter().map(|value| match value.contains(['"', ',', '\n']) || random.bool() {
                    true => format!("\"{}\"", value.replace('"', "\"\"")),
                    false => value.clone(),
                });
            (written.collect::<Vec<_>>().join(","), values)
        },
    );
}

#[test]
fn regex_fields_are_the_groups_of_the_pattern_as_written() {
    for pattern in [
        r"^(?<a>\S+ ?\S*?)(?i:z)?(?<b>.*)$",
        r"(?<a>\w+?|\[)\b(?<b>.*)",
        r"(x){0}(?<a>[^ ])(?<b>.*)",
        r"(?<a>7)|a(?<b>.*)",
        r"(?<a>a+)(?<b>.*?)",
        r"(?-s)(?<a>.)(?<b>.*)",
        r"(?m)^(?<a>.)(?<b>.*)$",
    ] {
        let toml = format!("parse = {{ format = 'regex', pattern = '{pattern}' }}");
        let (transform, regex) = (compile(&toml), regex::Regex::new(&format!("(?s){pattern}")).unwrap());
        let mut rows = transform.rows(&stream(), Mode::Parsed);
        for seed in 0..300 {
            let random = &mut Rng::with_seed(seed);
            let record = format!("{}\n{}.", text(random), text(random));
            let groups = regex.captures(&record).map(|found| {
                ["a", "b"].map(|name| found.name(name).map_or(Value::Null, |at| Value::Text(at.as_str())))
            });
            let fields = match rows.apply(Record { bytes: record.as_bytes(), ..Record::default() }) {
                Outcome::Row(row) => Some([row.get(0), row.get(1)]),
                _ => None,
            };
            assert_eq!(fields, groups, "seed {seed}: {pattern}");
        }
    }
}

#[test]
fn times_agree_with_jiff_whatever_came_before() {
    let mut random = Rng::with_seed(1);
    // The first two are clock changes, of which Monrovia's fell in the middle of a minute.
    for (zone, around) in [("Africa/Monrovia", 63_593_070), ("Europe/Berlin", 1_792_890_000), ("UTC", 0)] {
        for format in ["%d/%b/%Y:%H:%M:%S %z", "%Y-%m-%dT%H:%M:%S%.f%:z"] {
            let name = if format.starts_with("%d") { format } else { "rfc3339" };
            let transform =
                compile(&format!("time = {{ field = 'line', format = '{name}' }}\ntimezone = '{zone}'"));
            let mut rows = transform.rows(&stream(), Mode::Parsed);
            for _ in 0..2000 {
                let spread = [2, 40, 40, 4000, 2_000_000_000][random.usize(..5)];
                let nanoseconds = if name == "rfc3339" { random.i32(0..3) * 250_000_000 } else { 0 };
                let instant = Timestamp::new(around + random.i64(-spread..spread), nanoseconds).unwrap();
                let offset = Offset::from_seconds([0, 0, 0, 0, -12_600][random.usize(..5)]).unwrap();
                let line = instant.to_zoned_datetime(offset.to_time_zone()).strftime(format).to_string();
                let outcome = rows.apply(Record { bytes: line.as_bytes(), ..Record::default() });
                let Outcome::Row(row) = outcome else { panic!("{outcome:?}") };
                assert_eq!(
                    row.time.copied(),
                    crate::row::Moment::new(instant, transform.zone()),
                    "{line} in {zone}"
                );
            }
        }
    }
}

#[test]
fn damaged_logs_keep_the_invariants() {
    for (toml, sample) in [
        ("parse = ['combined', 'common']", COMBINED_LINE),
        (
            "parse = 'combined'\nredact = { field = ['path', 'time'], method = 'drop_query', parameters = ['b'] }",
            COMBINED_LINE,
        ),
        (
            "parse = { format = 'nginx', log_format = '«$request»$status\t$msec $a' }",
            "«GET / HTTP/1.1»200\t1.5 a b",
        ),
        (
            "parse = { format = 'json', columns = ['a', 'a.b', 'c.0'] }\ntypes.c_0 = 'float'",
            r#"{"a":{"b":"\u00e9x"},"c":[1e3]}"#,
        ),
        (
            "parse = { format = 'csv', delimiter = \"\\t\", columns = ['a', 'b'] }",
            "a\tb\n\"x\"\"\"\t\"y\"\nz\tw",
        ),
        ("parse = 'w3c'", "#Fields: date time cs-host\n2026-03-14 18:05:00 \"a b\"\n2026-03-14\t18:05:00\tc"),
        (
            "strip_thread_marker = true\nparse = { format = 'delimited', columns = ['a', 'b'], min_columns = 2 }",
            "[t] a\tb",
        ),
        (
            "encoding = 'gbk'\nmultiline.start = '^a'\nreplace = { pattern = '(b*)', with = '$1$1', all = true }",
            "ab\n c",
        ),
    ] {
        let transform = compile(toml);
        let rows: usize = (0..400).map(|seed| assert_invariants(&transform, &damage(sample, seed))).sum();
        assert!(rows > 100, "too few rows to show anything: {toml}");
    }
}

fn damage(sample: &str, seed: u64) -> Vec<u8> {
    let mut random = Rng::with_seed(seed);
    let mut log = format!("{sample}\n{sample}").into_bytes();
    for _ in 0..random.usize(1..5) {
        let at = random.usize(..=log.len());
        let end = log.len().min(at + random.usize(..3));
        log.splice(at..end, if random.bool() { text(&mut random).into_bytes() } else { vec![random.u8(..)] });
    }
    log
}
