use super::{schema_of, with_outcome};
use crate::transform::Outcome;
use crate::transform::testing::{COMBINED_LINE, assert_faults, assert_outcomes, compile, for_each_row, run};

const COMBINED: &str = "parse = { format = 'combined' }";
const TIME: &str = "[14/Mar/2026:18:05:00 +0000]";

fn request(request: &str) -> String {
    let row = run(COMBINED, format!(r#"::1 - - {TIME} "{request}" 400 0 "-" "-""#)).remove(0);
    row.replace("::1|∅|∅|2026-03-14 18:05:00|", "").replace("|400|0|∅|∅", "")
}

fn agent(tail: &str) -> String {
    let row = run(COMBINED, format!(r#"::1 - - {TIME} "-" 400 0 "-" {tail}"#)).remove(0);
    row.replace("::1|∅|∅|2026-03-14 18:05:00|∅|∅|∅|400|0|∅|", "")
}

#[test]
fn combined_gives_named_and_typed_fields() {
    let schema = "client:Ip ident user time:Timestamp method path protocol status:Int size:Int referer agent";
    assert_eq!(schema_of(COMBINED), schema);
    let row =
        "192.0.2.7|∅|ada|2026-03-14 18:05:00|GET|/a?b=c|HTTP/1.1|200|512|https://example.com/|curl/8.5.0";
    assert_eq!(run(COMBINED, COMBINED_LINE), [row]);
}

#[test]
fn any_request_is_a_row() {
    for (written, fields) in [
        ("GET /a b c HTTP/1.1", "GET|/a b c|HTTP/1.1"),
        ("GET /old", "GET|/old|∅"),
        ("GET HTTP/1.1", "GET|∅|HTTP/1.1"),
        ("M-SEARCH * HTTP/2.0", "M-SEARCH|*|HTTP/2.0"),
        ("-", "∅|∅|∅"),
        ("", "∅|∅|∅"),
        (r"\x16\x03\x01\x02\x00 \xFC\x03", r"∅|\x16\x03\x01\x02\x00 \xFC\x03|∅"),
        (r#"GET /\" 200 1 \"x\" HTTP/1.1"#, r#"GET|/" 200 1 "x"|HTTP/1.1"#),
        (r"GET /\x22\x5C\xE4\xB8\xAD\xE4 HTTP/1.1", r#"GET|/"\中\xE4|HTTP/1.1"#),
        (r"GET /a\\", r"GET|/a\|∅"),
        (r"GET /\\x41\n HTTP/1.0", r"GET|/\x41\n|HTTP/1.0"),
    ] {
        assert_eq!(request(written), fields, "{written}");
    }
}

#[test]
fn the_last_field_ends_at_its_quote_and_extra_fields_are_ignored() {
    assert_eq!(agent(r#""a \"b\" c""#), r#"a "b" c"#);
    assert_eq!(agent(r#""a" "192.0.2.1, 192.0.2.2" 0.003"#), "a");
    assert_eq!(agent(r#"""quoted"""#), r#""quoted""#);
    assert_eq!(agent(r#""""#), "");
    assert_eq!(agent(r#""cut sho"#), "rejected: expected the agent, then `\"`");
}

#[test]
fn clients_and_users_may_be_odd() {
    for (written, fields) in [
        ("2001:db8::1 - -", "2001:db8::1|∅|∅"),
        ("crawler.example.com ident ada", "crawler.example.com|ident|ada"),
        ("192.0.2.1, 10.0.0.1, ::1 - -", "192.0.2.1, 10.0.0.1, ::1|∅|∅"),
        ("::1 - Ada [the] Countess", "::1|∅|Ada [the] Countess"),
        ("::1 - x [01/Jan/1999:00:00:00 +0000] y", "::1|∅|x [01/Jan/1999:00:00:00 +0000] y"),
    ] {
        let line = format!(r#"{written} {TIME} "-" 200 - "-" "-""#);
        assert_eq!(run(COMBINED, line), [format!("{fields}|2026-03-14 18:05:00|∅|∅|∅|200|∅|∅|∅")]);
    }
}

#[test]
fn a_reject_says_where_the_parser_stopped() {
    let line = format!(r#"[main] ::1 - - {TIME} "GET / HTTP/1.1" 200 5"#);
    with_outcome(&format!("{COMBINED}\nstrip_thread_marker = true"), &line, |outcome| {
        let Outcome::Rejected(rejected) = outcome else { panic!("{outcome:?}") };
        assert_eq!((rejected.reason, rejected.text), ("expected the size, then ` \"`", line.as_str()));
        assert_eq!((rejected.stopped_at, rejected.is_whole), (Some(line.len() - 1), true));
    });
    let complaint = "rejected: `time` is not a time in the format %d/%b/%Y:%H:%M:%S %z";
    assert_eq!(run(COMBINED, COMBINED_LINE.replace("14/Mar", "30/Feb")), [complaint]);
}

#[test]
fn an_ordinary_line_is_plain_despite_its_own_quotes() {
    let mut plain = Vec::new();
    let log = format!("{COMBINED_LINE}\n{}", COMBINED_LINE.replace("curl", "cu\trl"));
    for_each_row(&compile(COMBINED), log, |row| plain.push(row.plain));
    assert_eq!(plain, [true, false]);
}

#[test]
fn formats_are_tried_in_order_and_share_their_fields() {
    let toml = "parse = ['combined', { format = 'vhost_combined' }, 'common']";
    assert!(schema_of(toml).ends_with("size:Int referer agent vhost port:Int"));
    let start = "::1|∅|∅|2026-03-14 18:05:00|GET|/|HTTP/1.1|200|5";
    let common = format!(r#"::1 - - {TIME} "GET / HTTP/1.1" 200 5"#);
    assert_outcomes(
        toml,
        &[
            (&format!(r#"{common} "r" "a""#), &format!("{start}|r|a|∅|∅")),
            (&format!(r#"example.com:443 {common} "r" "a""#), &format!("{start}|r|a|example.com|443")),
            (&common, &format!("{start}|∅|∅|∅|∅")),
            (&common[..common.len() - 2], "rejected: expected the status, then ` `"),
        ],
    );
}

#[test]
fn an_nginx_directive_is_pasted_whole() {
    let toml = r#"parse = { format = "nginx", log_format = '''
        log_format timed escape=default '$remote_addr - $remote_user [$time_local] $host "$request" '
                                        '$status "$http_x_forwarded_for" '
                                        "rt=${request_time}s $upstream_addr $upstream_response_time $msec";
        ''' }"#;
    let schema = "client:Ip user time:Timestamp vhost method path protocol status:Int http_x_forwarded_for \
        request_time:Float upstream_addr upstream_response_time:Float msec:Timestamp";
    assert_eq!(schema_of(toml), schema);
    let line = |upstream| {
        format!(r#"::1 - a b {TIME} h "GET / HTTP/1.1" 200 "x, y" rt=0.250s {upstream} 60.5 extra"#)
    };
    let row = |upstream| {
        format!("::1|a b|2026-03-14 18:05:00|h|GET|/|HTTP/1.1|200|x, y|0.25|{upstream}|1970-01-01 00:01:00")
    };
    assert_outcomes(
        toml,
        &[
            (&line("u:80 0.125"), &row("u:80|0.125")),
            (&line("- -"), &row("∅|∅")),
            (&line("u:80, v:80 : w:80 0.1, 0.2 : 0.3"), &row("u:80, v:80 : w:80|∅")),
        ],
    );
}

#[test]
fn bare_formats_need_no_quotes() {
    let tabs =
        r"parse = { format = 'nginx', log_format = '$time_iso8601\t$uri$is_args$args\t$status\t$status' }";
    assert_eq!(schema_of(tabs), "time:Timestamp path status:Int status_2:Int");
    assert_eq!(
        run(tabs, "2026-03-14T20:05:00+02:00\t/a b?c\t200\t404\textra"),
        ["2026-03-14 18:05:00|/a b?c|200|404"]
    );
    assert_eq!(
        run("parse = { format = 'nginx', log_format = '$request_time秒$status' }", "0.5秒200"),
        ["0.5|200"]
    );
    let spaces = "parse = { format = 'nginx', log_format = '$request $status $http_user_agent' }";
    assert_eq!(
        run(spaces, "GET /a, HTTP/1.1 200 Mozilla/5.0 (X11)"),
        ["GET|/a,|HTTP/1.1|200|Mozilla/5.0 (X11)"]
    );
}

#[test]
fn an_apache_directive_is_pasted_whole() {
    let toml = r#"timezone = "Europe/Berlin"
        parse = { format = "apache", log_format = 'LogFormat "%v %a %{%Y-%m-%d %H:%M:%S}t \"%m %U%q\" %>s 100%% %D %!200{X-Request-Id}i %{ms}T" mine' }"#;
    let schema = "vhost client:Ip time:Timestamp method path status:Int request_time_us:Int http_x_request_id \
        request_time_ms:Int";
    assert_eq!(schema_of(toml), schema);
    let line = r#"h ::1 2026-03-14 18:05:00 "GET /a?b" 200 100% 1500 abc 1"#;
    assert_eq!(run(toml, line), ["h|::1|2026-03-14 18:05:00|GET|/a?b|200|1500|abc|1"]);
}

#[test]
fn a_bad_log_format_is_refused() {
    assert_faults(&[
        ("parse = 'nginx'", "paste the server's format as `log_format`"),
        (
            "parse = { format = 'nginx', log_format = '%h %u' }",
            "parse.log_format: the format has no variables",
        ),
        ("parse = { format = 'apache', log_format = '%h %Z' }", "`%Z` is not a LogFormat directive"),
        ("parse = { format = 'apache', log_format = '%{%F %T}t' }", "has no offset, so set `timezone`"),
        ("parse = { format = 'combined', log_format = '$a' }", "this format takes no `log_format`"),
        ("parse = ['combined', 'raw']", "some of these formats have a time and some have none"),
    ]);
}
