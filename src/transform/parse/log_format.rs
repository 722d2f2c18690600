//! Reads nginx's `log_format` and Apache's `LogFormat`. The same thing gets the same name and type
//! from either server, so that one table can hold both.

use regex::Regex;

use crate::config::transform::{FormatName, ParseSettings};
use crate::row::Kind;
use crate::transform::fields::name_from;
use crate::transform::time::TimeFormat;

const COMMON: &str = r#"%h %l %u %t "%r" %>s %b"#;
const COMBINED: &str = r#"%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i""#;

pub enum Piece {
    Literal(String),
    Variable(Variable),
}

pub struct Variable {
    pub name: String,
    pub kind: Kind,
    pub time: Option<TimeFormat>,
}

/// Is split into `method`, `path` and `protocol`.
pub const REQUEST: &str = "request";

/// nginx's variable, Apache's directive, and our field. Other variables are strings under their own name.
const KNOWN: &[(&str, &str, &str, Kind)] = &[
    ("remote_addr", "h", "client", Kind::Ip),
    ("remote_addr", "a", "client", Kind::Ip),
    ("", "l", "ident", Kind::String),
    ("remote_user", "u", "user", Kind::String),
    ("request", "r", REQUEST, Kind::String),
    ("request_method", "m", "method", Kind::String),
    ("request_uri", "", "path", Kind::String),
    ("uri", "U", "uri", Kind::String),
    ("args", "q", "query", Kind::String),
    ("query_string", "", "query", Kind::String),
    ("server_protocol", "H", "protocol", Kind::String),
    ("status", "s", "status", Kind::Int),
    ("body_bytes_sent", "b", "size", Kind::Int),
    ("body_bytes_sent", "B", "size", Kind::Int),
    ("bytes_sent", "O", "bytes_sent", Kind::Int),
    ("request_length", "I", "request_length", Kind::Int),
    ("", "S", "bytes_transferred", Kind::Int),
    ("http_referer", "", "referer", Kind::String),
    ("http_user_agent", "", "agent", Kind::String),
    ("host", "v", "vhost", Kind::String),
    ("server_name", "V", "server_name", Kind::String),
    ("server_addr", "A", "server_addr", Kind::Ip),
    ("server_port", "p", "port", Kind::Int),
    ("remote_port", "", "remote_port", Kind::Int),
    ("request_time", "T", "request_time", Kind::Float),
    ("", "D", "request_time_us", Kind::Int),
    ("upstream_response_time", "", "upstream_response_time", Kind::Float),
    ("upstream_connect_time", "", "upstream_connect_time", Kind::Float),
    ("upstream_header_time", "", "upstream_header_time", Kind::Float),
    ("gzip_ratio", "", "gzip_ratio", Kind::Float),
    ("connection", "", "connection", Kind::Int),
    ("connection_requests", "", "connection_requests", Kind::Int),
    ("content_length", "", "content_length", Kind::Int),
    ("pid", "P", "pid", Kind::Int),
    ("", "k", "keepalive_requests", Kind::Int),
    ("request_filename", "f", "request_filename", Kind::String),
    ("request_id", "L", "request_id", Kind::String),
    ("", "R", "handler", Kind::String),
    ("", "X", "connection_status", Kind::String),
];

pub fn pieces(settings: &ParseSettings) -> Result<Vec<Piece>, String> {
    let pasted = || settings.log_format.as_deref().ok_or("paste the server's format as `log_format`");
    match settings.format {
        FormatName::Nginx => nginx(&unquote(pasted()?, "log_format")),
        FormatName::Apache => apache(&unquote(pasted()?, "LogFormat")),
        FormatName::Common => apache(COMMON),
        FormatName::VhostCombined => apache(&format!("%v:%p {COMBINED}")),
        _ => apache(COMBINED),
    }
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The format as the server sees it. `pasted` is the whole directive, its quoted strings, or the bare format.
fn unquote(pasted: &str, directive: &str) -> String {
    const STRING: &str = r#"'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)""#;
    let trimmed = pasted.trim();
    let only_single_quoted = regex(r"^(?:'(?:[^'\\]|\\.)*'\s*)+;?$");
    let format = if trimmed.starts_with(directive) || only_single_quoted.is_match(trimmed) {
        regex(STRING).captures_iter(trimmed).map(|string| string.extract::<1>().1[0]).collect()
    } else {
        pasted.trim_matches(['\r', '\n']).to_owned()
    };
    let unescape =
        |escape: &regex::Captures| if &escape[1] == "t" { "\t".to_owned() } else { escape[1].to_owned() };
    regex(r#"\\(["'\\t])"#).replace_all(&format, unescape).into_owned()
}

/// Cuts `format` at each match of `reference`, which `expand` turns into pieces.
fn cut(
    format: &str,
    reference: &str,
    expand: impl Fn(&regex::Captures) -> Result<Vec<Piece>, String>,
) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    let mut copied = 0;
    for found in regex(reference).captures_iter(format) {
        pieces.push(Piece::Literal(format[copied..found.get_match().start()].to_owned()));
        pieces.extend(expand(&found)?);
        copied = found.get_match().end();
    }
    pieces.push(Piece::Literal(format[copied..].to_owned()));
    Ok(pieces)
}

fn nginx(format: &str) -> Result<Vec<Piece>, String> {
    cut(format, r"(?-u)\$(?:\{(\w+)\}|(\w+))", |found| Ok(vec![nginx_variable(found.extract::<1>().1[0])]))
}

fn nginx_variable(name: &str) -> Piece {
    let name = name.to_ascii_lowercase();
    match name.as_str() {
        "time_local" => time(&name, TimeFormat::CommonLog),
        "time_iso8601" => time(&name, TimeFormat::Rfc3339),
        "msec" => time(&name, TimeFormat::Epoch(1_000_000_000)),
        _ => match KNOWN.iter().find(|known| known.0 == name) {
            Some((_, _, field, kind)) => variable(field, *kind),
            None => variable(&name, Kind::String),
        },
    }
}

fn apache(format: &str) -> Result<Vec<Piece>, String> {
    cut(format, r"%[<>!,0-9]*(?:\{([^}]*)\})?[<>]?(\^..|.?)", |found| {
        let literal = |text: &str| Piece::Literal(text.to_owned());
        let prefixed = |prefix: &str, name: &str| nginx_variable(&format!("{prefix}_{}", name_from(name)));
        let piece = match (found.get(1).map(|argument| argument.as_str()), &found[2]) {
            (None, "%") => literal("%"),
            (None, "t") => return Ok(vec![literal("["), nginx_variable("time_local"), literal("]")]),
            (Some(format), "t") => apache_time(format)?,
            (Some(header), "i") => prefixed("http", header),
            (Some(header), "o") => prefixed("sent_http", header),
            (Some(cookie), "C") => prefixed("cookie", cookie),
            (Some(name), "e" | "x") => prefixed("env", name),
            (Some(name), "n") => prefixed("note", name),
            (Some(name), "^ti" | "^to") => prefixed("trailer", name),
            (Some(unit @ ("ms" | "us")), "T") => variable(&format!("request_time_{unit}"), Kind::Int),
            (Some("c"), "a" | "h") => variable("peer", Kind::Ip),
            (Some("remote"), "p") => nginx_variable("remote_port"),
            (Some("tid" | "hextid"), "P") => variable("tid", Kind::String),
            (_, letter) => match KNOWN.iter().find(|known| !letter.is_empty() && known.1 == letter) {
                Some((_, _, field, kind)) => variable(field, *kind),
                None => return Err(format!("`{}` is not a LogFormat directive", &found[0])),
            },
        };
        Ok(vec![piece])
    })
}

fn apache_time(format: &str) -> Result<Piece, String> {
    let format = format.trim_start_matches("begin:").trim_start_matches("end:");
    Ok(match format {
        "sec" => time(format, TimeFormat::parse("epoch_seconds")?),
        "msec" => time(format, TimeFormat::parse("epoch_millis")?),
        "usec" => time(format, TimeFormat::parse("epoch_micros")?),
        "msec_frac" | "usec_frac" => variable(format, Kind::Int),
        _ => match TimeFormat::parse(format) {
            Ok(format) => time("time_local", format),
            // A part of a time, which the `time` key can join to the other parts.
            Err(_) => variable("time_part", Kind::String),
        },
    })
}

fn variable(name: &str, kind: Kind) -> Piece {
    Piece::Variable(Variable { name: name.to_owned(), kind, time: None })
}

fn time(name: &str, format: TimeFormat) -> Piece {
    Piece::Variable(Variable { name: name.to_owned(), kind: Kind::Timestamp, time: Some(format) })
}
