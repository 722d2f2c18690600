use super::{joined, outcome_of, schema_of};
use crate::transform::Mode;
use crate::transform::testing::{assert_faults, assert_outcomes, compile, describe, records, run, stream};

#[test]
fn the_last_delimited_column_takes_the_rest_and_missing_ones_are_null() {
    let toml = "parse = { format = 'delimited', columns = ['a', 'b', 'c'] }";
    assert_outcomes(
        toml,
        &[("1\t2\t3\t4", "1|2|3\t4"), ("1", "1|∅|∅"), ("\t2\t", "|2|"), ("\"1\t2\"", "\"1|2\"|∅")],
    );
    let toml = r"parse = { format = 'delimited', delimiter = '→|', columns = ['a', 'b', 'c'], min_columns = 2, null = '\N' }";
    assert_outcomes(toml, &[(r"\N→|x|y", "∅|x|y|∅"), ("1|2", "rejected: there are fewer than 2 columns")]);
    assert_eq!(
        run(r"parse = { format = 'delimited', delimiter = '\t', columns = ['a', 'b'] }", "1\t2"),
        ["1|2"]
    );
}

#[test]
fn lines_that_end_in_cr_alone_are_rejected_where_no_field_would_keep_them() {
    let hit = crate::transform::testing::COMBINED_LINE;
    for (toml, log) in [
        ("parse = 'combined'", format!("{hit}\r{hit}\r")),
        ("parse = { format = 'csv', columns = ['a', 'b'] }", "a,b\r1,2\r".to_owned()),
        ("parse = 'w3c'", "#Fields: date time\r2026-03-14 10:00:00\r".to_owned()),
    ] {
        assert!(run(toml, log)[0].starts_with("rejected: a carriage return"), "{toml}");
    }
}

#[test]
fn a_quoted_csv_value_may_follow_spaces() {
    let toml = "parse = { format = 'csv', columns = ['a', 'b', 'c'] }";
    assert_eq!(run(toml, "a, \"b\", c\n1, \"x, y\", 3")[1], "1|x, y| 3");
    assert!(crate::transform::parse::csv::ends_in_quotes(b"1,  \"x", b',', false));
}

#[test]
fn regex_groups_are_fields() {
    let toml = r"parse = { format = 'regex', pattern = '^(?<level>[A-Z]+)( (?<code>\d+))?: (?<message>.*)' }";
    assert_outcomes(
        toml,
        &[("WARN 7: x", "WARN|7|x"), ("INFO: y", "INFO|∅|y"), ("z", "rejected: the pattern does not match")],
    );
    assert_eq!(outcome_of(toml, "ERROR: boom\n  at here\n"), "ERROR|∅|boom\n  at here");
}

#[test]
fn json_columns_are_paths() {
    let toml = "parse = { format = 'json', columns = ['@timestamp', 'log.level', 'tags.1', 'tags', \
        { name = 'channel', from = 'stream' }] }";
    assert_eq!(schema_of(toml), "timestamp log_level tags_1 tags channel");
    assert_outcomes(
        toml,
        &[
            (r#"{"@timestamp":"t","log":{"x":[{}],"level":"warn"},"stream":true}"#, "t|warn|∅|∅|true"),
            (r#" { "log.level" : -1.5e3 , "tags" : [ "a", "b" ] } "#, r#"∅|-1.5e3|b|[ "a", "b" ]|∅"#),
            (r#"{"level":"no","x":{"stream":"no"},"log":"no","stream":null}"#, "∅|∅|∅|∅|∅"),
            (
                r#"{"stream":"first","str\u0065am":"\"\\\/\n\u4e2d\ud83d\ude00\ud83d!"}"#,
                "∅|∅|∅|∅|\"\\/\n中😀\u{fffd}!",
            ),
            ("{\"stream\":\"raw\ttab\"}", "∅|∅|∅|∅|raw\ttab"),
        ],
    );
}

#[test]
fn broken_json_is_rejected_with_its_fault() {
    assert_outcomes(
        "parse = { format = 'json', columns = ['a'] }",
        &[
            ("[1]", "rejected: expected a JSON object"),
            (r#"{"a":1} x"#, "rejected: text follows the JSON object"),
            (r#"{"a":1"#, "rejected: expected a comma or a closing bracket"),
            (r#"{"a":1,}"#, "rejected: expected a quoted key"),
            (r#"{"a" 1}"#, "rejected: expected a colon"),
            (r#"{"b":[1,]}"#, "rejected: expected a JSON value"),
            (r#"{"b":1.}"#, "rejected: expected a JSON value"),
            (r#"{"b":"x"#, "rejected: a string is never closed"),
            (r#"{"b":"\x"}"#, "rejected: not a JSON escape"),
            (&format!(r#"{{"b":{}"#, "[".repeat(100_000)), "rejected: the JSON is nested too deeply"),
        ],
    );
}

const CSV: &str =
    "parse = { format = 'csv', columns = ['id', 'user_agent', { name = 'city', from = '城市' }] }";

#[test]
fn csv_columns_are_found_by_name() {
    let log = "\u{feff}\r\n,,,\r\n城市,extra,\"User Agent\",ID\r\n\"a,b\",x,\"say \"\"hi\"\"\",1\r\n,,,\r\n\
        5\" disk,x\n城市,extra,\"User Agent\",ID\n\"a\"b\n\"a\n";
    let outcomes = [
        "skipped",
        "skipped",
        "skipped",
        "1|say \"hi\"|a,b",
        "skipped",
        "∅|∅|5\" disk",
        "skipped",
        "rejected: text follows a closing quote",
        "rejected: a quote is never closed",
    ];
    assert_eq!(run(CSV, log), outcomes);
    assert!(run(CSV, "1,curl,Oslo")[0].contains("set `header = false`"));
}

#[test]
fn csv_without_a_header_goes_by_position() {
    let toml = "parse = { format = 'csv', header = false, delimiter = ';', columns = ['a', 'b'], null = '', min_columns = 2 }";
    assert_outcomes(
        toml,
        &[("1;2;3", "1|2"), (";\"\"", "∅|"), ("1", "rejected: there are fewer than 2 columns")],
    );
}

#[test]
fn a_csv_record_goes_on_while_a_quote_is_open() {
    let toml = "parse = { format = 'csv', header = false, columns = ['a', 'b'] }";
    let cut = joined(toml, b"1,\"x\r\n\r\n\"\"y\"\"\r\n\"\r\n5\" disk,2\r\n3,4");
    let rows: Vec<_> = cut.iter().map(|record| outcome_of(toml, record)).collect();
    assert_eq!(rows, ["1|x\n\n\"y\"\n", "5\" disk|2", "3|4"]);
}

const W3C: &str = "timezone = 'Asia/Shanghai'
    parse = { format = 'w3c', columns = ['time', 'c-ip', 'cs(User-Agent)', { name = 'status', from = 'sc-status' }] }";

#[test]
fn w3c_follows_the_fields_directive() {
    assert_eq!(schema_of(W3C), "time:Timestamp c_ip:Ip cs_user_agent status:Int");
    let log = "2026-03-14 01:00:00\n#Software: IIS\n#Fields: date time c-ip cs(User-Agent) sc-status\n\
        2026-03-14 18:05:00 ::1 \"a b\" 200\n2026-03-14 18:05:00 ::1 a b 200\n2026-03-14 18:05:00 ::1\n\
        #Fields: sc-status time date cs(user-agent)\n404\t00:00:01\t2026-03-15\ta b\n- 00:00:02 2026-03-15 - ";
    let miscount = "rejected: the number of values is not that of `#Fields:`";
    let outcomes = [
        "rejected: no `#Fields:` line has come yet",
        "skipped",
        "skipped",
        "2026-03-15 02:05:00|::1|a b|200",
        miscount,
        miscount,
        "skipped",
        "2026-03-15 08:00:01|∅|a b|404",
        "2026-03-15 08:00:02|∅|∅|∅",
    ];
    assert_eq!(run(W3C, log), outcomes);
    assert!(
        schema_of("parse = 'w3c'").starts_with("time:Timestamp s_sitename s_computername s_ip:Ip cs_method")
    );
}

#[test]
fn a_restored_header_resumes_in_mid_file() {
    let transform = compile(W3C);
    let mut log = records(b"#Fields: sc-status date time\n200 2026-03-14 00:00:00\n");
    let mut before = transform.rows(&stream(), Mode::Parsed);
    before.apply(log.next().unwrap());
    let mut after = transform.rows(&stream(), Mode::Parsed);
    after.restore_header(before.header().cloned());
    assert_eq!(
        describe(&after.apply(log.next().unwrap()), transform.schema()),
        "2026-03-14 08:00:00|∅|∅|200"
    );
}

#[test]
fn a_format_that_lacks_its_keys_is_refused() {
    assert_faults(&[
        ("parse = 'json'", r#"parse: list the columns, as in `columns = ["level", "request.method"]`"#),
        ("parse = { format = 'csv', columns = [] }", "parse: list the columns"),
        (
            "parse = { format = 'csv', columns = ['a'], delimiter = '||' }",
            "parse.delimiter: the delimiter must be one",
        ),
        (
            "parse = { format = 'json', columns = ['stream'] }",
            r#"renamed by { name = "...", from = "stream" }"#,
        ),
        (
            "parse = { format = 'json', columns = ['a.b', 'A_B'] }",
            "parse.columns.1: there is already a field `A_B`",
        ),
        ("parse = { format = 'csv', columns = ['a', { name = 'b', from = 'a' }] }", "\"a\" is listed twice"),
        ("parse = { format = 'delimited', columns = ['a'], delimiter = '' }", "the delimiter is empty"),
        ("parse = { format = 'delimited', columns = ['a'], min_columns = 2 }", "`columns` lists only 1"),
        ("parse = 'regex'", "parse: `regex` needs a `pattern`"),
        (
            "parse = ['raw', { format = 'regex', pattern = '(a)' }]",
            "parse.1.pattern: the pattern gives no field",
        ),
        ("parse = { format = 'regex', pattern = '(?<a.b>.)' }", "\"a.b\" cannot name a field"),
        ("parse = ['w3c', 'combined']", "parse.0: a format with a header"),
        ("parse = { format = 'combind' }", "unknown variant `combind`"),
    ]);
}
