use std::time::Duration;

use super::{joined, outcome_of};
use crate::record::{Newline, Record, Stream};
use crate::row::Value;
use crate::transform::testing::{
    COMBINED_LINE, assert_outcomes, compile, describe, for_each_row, records, run, stream,
};
use crate::transform::{Mode, Outcome};

#[test]
fn files_as_people_save_them_give_the_rows_of_clean_ones() {
    let saved = "\u{feff}a\r\n\r\n \t\n\0\0\0b\0c\0\n\u{feff} d ";
    assert_eq!(run("", saved), ["a", "skipped", "skipped", "b\0c", " d "]);
    assert_eq!(run("", b"a\xff\xfeb\xe4\xb8\n"), ["a\u{fffd}\u{fffd}b\u{fffd}"]);
    assert_eq!(run("", [0xff; 5000]), ["\u{fffd}".repeat(5000)]);
}

#[test]
fn a_record_is_decoded_before_it_is_cut() {
    let toml = |encoding| {
        format!(
            "encoding = '{encoding}'\nparse = {{ format = 'delimited', delimiter = '|', columns = ['a', 'b'] }}"
        )
    };
    for (encoding, bytes, row) in [
        ("GBK", &b"\x81\x7c|\x81\x5c\r\n"[..], "亅|乗"),
        ("gb18030", b"\x94\x39\xfc\x36|\xd6\xd0", "😀|中"),
        ("shift_jis", b"\x83\x7c|\x95\x5c\n", "ポ|表"),
        ("windows-1252", b"\x80|\xe9\n", "€|é"),
        ("utf-16", b"\xff\xfe\x2d\x4e|\0b\0\r\0\n\0", "中|b"),
        ("utf-16be", b"\xfe\xff\x4e\x00\0|\0b\0\n", "一|b"),
    ] {
        assert_eq!(outcome_of(&toml(encoding), bytes), row, "{encoding}");
    }
    let newline = |encoding| compile(&toml(encoding)).framing().newline;
    assert_eq!(
        ["GBK", "utf-16", "utf-16be"].map(newline),
        [Newline::Byte, Newline::Utf16Le, Newline::Utf16Be]
    );
}

#[test]
fn multiline_joins_up_to_the_next_start() {
    let toml = "encoding = 'gbk'\nmultiline = { start = '^中', timeout = '2s', max_bytes = '4KiB' }";
    let cut = joined(toml, b"tail\r\n\xd6\xd0 boom\r\n  at a\r\n\r\n  at b\r\n\r\n\xd6\xd0 ok");
    let rows: Vec<_> = cut.iter().map(|record| outcome_of(toml, record)).collect();
    assert_eq!(rows, ["tail", "中 boom\n  at a\n\n  at b", "中 ok"]);
    let joining = compile(toml).framing().joining.unwrap();
    assert_eq!((joining.timeout, joining.max_bytes), (Duration::from_secs(2), 4096));
    assert_eq!(joined("multiline = { start = '^a' }", "x\n\u{feff}a\nb".as_bytes()).len(), 2);
}

#[test]
fn one_thread_marker_is_stripped() {
    let cases = [
        ("[a] [b] c", "[b] c"),
        ("[a[0] b] c] d", "c] d"),
        ("[a]b] c", "[a]b] c"),
        ("[[a] b", "[[a] b"),
        ("x [a] b", "x [a] b"),
    ];
    assert_outcomes("strip_thread_marker = true", &cases);
}

#[test]
fn a_crawler_line_keeps_its_whole_page() {
    let toml = r#"strip_thread_marker = true
        replace = [{ pattern = "  INFO  -", with = "\t" }]
        parse = { format = "delimited", delimiter = "\t", columns = ["url", "html"] }"#;
    let line = "[pool-1-thread-3] http://a.example/1  INFO  -<p>x[0] y  INFO  - z</p>";
    assert_eq!(run(toml, line), ["http://a.example/1|<p>x[0] y  INFO  - z</p>"]);
}

#[test]
fn replacements_run_in_order_and_expand_groups() {
    let toml = r"replace = [
        { pattern = '(?<key>\w)=(\d)(!)?', with = '$2x${key}$3$$', all = true },
        { pattern = 'none', with = '' },
        { pattern = '\$', with = '$' },
        { pattern = '^', with = '>' }]";
    assert_outcomes(toml, &[("a=1 b=2!", ">1xa$ 2xb!$"), ("é", ">é")]);
}

#[test]
fn a_value_that_does_not_fit_its_type_is_null_and_counted() {
    let transform = compile(
        "parse = { format = 'delimited', delimiter = ',', columns = ['i', 'f', 'b', 'ip', 't', 'd'] }
        types = { I = 'int', f = 'float', b = 'bool', ip = 'ip', t = 'timestamp', \
                  d = { type = 'timestamp', format = 'epoch_seconds' } }",
    );
    let mut rows = transform.rows(&stream(), Mode::Parsed);
    for (line, row, nulled) in [
        (
            " -7 ,1e3,Yes,::1,2026-03-14T18:05:00Z,60",
            "-7|1000|true|::1|2026-03-14 18:05:00|1970-01-01 00:01:00",
            0,
        ),
        ("9223372036854775808,NaN,maybe,1.2.3,2026-03-14T18:05:00,x", "∅|∅|∅|∅|∅|∅", 6),
        ("1.5,1e999,off,-,", "∅|∅|false|∅|∅|∅", 2),
    ] {
        assert_eq!(describe(&rows.apply(records(line.as_bytes()).next().unwrap()), transform.schema()), row);
        assert_eq!(rows.take_nulled(), nulled, "{line}");
    }
}

#[test]
fn built_ins_follow_the_data_and_can_be_left_out() {
    let transform = compile("parse = 'combined'");
    let log = format!("\n{COMBINED_LINE}\n");
    let ids =
        ["host", "stream", "offset", "line", "row_id"].map(|name| transform.schema().find(name).unwrap());
    assert_eq!(ids, [11, 12, 13, 14, 15]);
    let (record, mut rows) =
        (records(log.as_bytes()).last().unwrap(), transform.rows(&stream(), Mode::Parsed));
    let Outcome::Row(row) = rows.apply(record) else { panic!() };
    let id = row.id();
    let [host, name, line, row_id] =
        ["web-01", "/var/log/app.log", COMBINED_LINE, id.as_str()].map(Value::Text);
    assert_eq!(ids.map(|id| row.get(id)), [host, name, Value::Int(1), line, row_id]);

    rows.keep_built_ins(|field| field == ids[4]);
    let Outcome::Row(row) = rows.apply(record) else { panic!() };
    assert_eq!(ids.map(|id| row.get(id)), [host, name, Value::Null, Value::Null, row_id]);
    for_each_row(&compile(""), "x", |row| assert_eq!((row.get(0), row.cells.len()), (Value::Text("x"), 5)));
}

#[test]
fn a_piece_of_an_oversize_line_is_rejected() {
    let mut rows = compile("").rows(&stream(), Mode::Parsed);
    let Outcome::Rejected(piece) = rows.apply(Record { bytes: b"  ", oversize: true, ..Record::default() })
    else {
        panic!()
    };
    assert_eq!(
        (piece.reason, piece.text, piece.is_whole),
        ("the line is longer than `max_line_bytes`", "  ", true)
    );
}

#[test]
fn verbatim_makes_a_row_of_every_record() {
    let transform = compile(
        r"parse = { format = 'csv', columns = ['a'] }
        path_fields = '(?<day>\d{8})'
        types = { day = 'int' }
        time = { field = 'day', format = '%Y%m%d' }
        timezone = 'UTC'",
    );
    let stream = Stream { path_fields: transform.path_fields("/x/20260314.csv").unwrap(), ..stream() };
    let mut rows = transform.rows(&stream, Mode::Verbatim);
    let oversize = Record { bytes: b"2", oversize: true, ..Record::default() };
    let outcomes = records(b"a\n1\n\n\"x\n").chain([oversize]).map(|record| {
        let outcome = rows.apply(record);
        let Outcome::Row(row) = outcome else { panic!("{outcome:?}") };
        assert_eq!((row.record.bytes, &row.time.unwrap().text), (record.bytes, b"2026-03-14 00:00:00"));
        describe(&outcome, transform.schema())
    });
    assert!(outcomes.eq(["∅", "1", "∅", "∅", "∅"].map(|cell| format!("{cell}|20260314"))));
}
