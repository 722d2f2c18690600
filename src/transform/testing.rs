//! For unit tests and fuzz targets: a transform from TOML, and rows from lines.

use std::sync::Arc;

use crate::config::problem::Problems;
use crate::position::{self, Origin};
use crate::record::{Record, Stream};
use crate::row::{Cell, Kind, Row, Schema, Value};
use crate::transform::{Context, Mode, Outcome, Transform};

pub const COMBINED_LINE: &str = concat!(
    r#"192.0.2.7 - ada [14/Mar/2026:18:05:00 +0000] "GET /a?b=c HTTP/1.1" 200 512 "#,
    r#""https://example.com/" "curl/8.5.0""#
);

/// Each fault comes back as `key: message`.
pub fn try_compile(toml: &str, context: &Context) -> Result<Arc<Transform>, Vec<String>> {
    let settings = toml::from_str(toml).map_err(|error| vec![error.to_string()])?;
    let mut problems = Problems::default();
    let transform = Transform::compile(&settings, context, &mut problems).map(Arc::new);
    transform
        .ok_or_else(|| problems.0.iter().map(|fault| format!("{}: {}", fault.key, fault.message)).collect())
}

pub fn compile(toml: &str) -> Arc<Transform> {
    try_compile(toml, &Context::default()).unwrap_or_else(|problems| panic!("{problems:#?}"))
}

/// The faults of a configuration that must have some, one to a line.
pub fn faults(toml: &str) -> String {
    try_compile(toml, &Context::default()).err().unwrap_or_else(|| panic!("accepted: {toml}")).join("\n")
}

pub fn stream() -> Stream {
    let (host, name) = ("web-01".to_owned(), "/var/log/app.log".to_owned());
    Stream { origin: Origin::of(&host, "test", name.as_bytes(), &[]), host, name, ..Stream::default() }
}

/// One record for each line of `log`, with its offset and chained hash.
pub fn records(log: &[u8]) -> impl Iterator<Item = Record<'_>> {
    log.split_inclusive(|byte| *byte == b'\n').scan((0, 0), |(next, chain), bytes| {
        let offset = std::mem::replace(next, *next + bytes.len() as u64);
        *chain = position::link(*chain, offset, position::hash(bytes.trim_ascii_end()));
        Some(Record { bytes, utf8: str::from_utf8(bytes).ok(), offset, chain: *chain, oversize: false })
    })
}

/// Calls `visit` with the row of each line of `log`. Panics if a line is rejected.
pub fn for_each_row(transform: &Arc<Transform>, log: impl AsRef<[u8]>, mut visit: impl FnMut(&Row)) {
    let mut rows = transform.rows(&stream(), Mode::Parsed);
    for record in records(log.as_ref()) {
        match rows.apply(record) {
            Outcome::Row(row) => visit(&row),
            Outcome::Rejected(rejected) => panic!("{rejected:?}"),
            Outcome::Filtered | Outcome::Skipped => {}
        }
    }
}

/// The outcome of each line of `log`, as [`describe`] puts it.
pub fn run(toml: &str, log: impl AsRef<[u8]>) -> Vec<String> {
    let transform = compile(toml);
    let mut rows = transform.rows(&stream(), Mode::Parsed);
    records(log.as_ref()).map(|record| describe(&rows.apply(record), transform.schema())).collect()
}

/// Asserts that each line, alone, has its outcome.
#[track_caller]
pub fn assert_outcomes(toml: &str, cases: &[(&str, &str)]) {
    for (line, outcome) in cases {
        assert_eq!(run(toml, line), [*outcome], "{line}");
    }
}

/// Asserts that each configuration has a fault that holds the text beside it.
#[track_caller]
pub fn assert_faults(cases: &[(&str, &str)]) {
    for (toml, fault) in cases {
        assert!(faults(toml).contains(fault), "{toml}\ngave {}\nnot  {fault}", faults(toml));
    }
}

/// Asserts what holds for any bytes at all, and returns how many rows they gave.
pub fn assert_invariants(transform: &Arc<Transform>, log: &[u8]) -> usize {
    let (stream, schema) = (stream(), transform.schema());
    let (mut parsed, mut verbatim) =
        (transform.rows(&stream, Mode::Parsed), transform.rows(&stream, Mode::Verbatim));
    let (mut rows, mut is_open) = (0, false);
    let lines = records(log).map(|line| (line, transform.framing().joining));
    for (record, joining) in lines.chain([(Record { bytes: log, ..Record::default() }, None)]) {
        let may_join = is_open;
        assert!(
            joining.is_none_or(|joining| joining.rule.begins_record(record.bytes, &mut is_open) || may_join)
        );
        let mut resumed = transform.rows(&stream, Mode::Parsed);
        resumed.restore_header(parsed.header().cloned());
        let (outcome, afresh) = (parsed.apply(record), resumed.apply(record));
        assert_eq!(describe(&outcome, schema), describe(&afresh, schema), "earlier records had a say");
        match (outcome, afresh) {
            (Outcome::Row(row), Outcome::Row(afresh)) => {
                assert_eq!(row.time, afresh.time, "earlier records had a say");
                assert_eq!(row.time.is_some(), transform.has_own_time());
                assert_well_formed(&row, schema);
                rows += 1;
            }
            (Outcome::Rejected(rejected), _) => {
                assert!(rejected.stopped_at.is_none_or(|at| rejected.text.is_char_boundary(at)));
            }
            _ => {}
        }
        match verbatim.apply(record) {
            Outcome::Row(row) => assert_well_formed(&row, schema),
            other => panic!("a verbatim record was {other:?}"),
        }
    }
    rows
}

fn assert_well_formed(row: &Row, schema: &Schema) {
    for (id, field) in schema.fields.iter().enumerate() {
        match (row.get(id), field.kind) {
            (Value::Text(text), Kind::String | Kind::Text | Kind::Ip) => {
                let is_plain = !text.contains(|letter| letter < ' ' || letter == '"' || letter == '\\');
                assert!(
                    is_plain || !row.plain || matches!(row.cells[id], Cell::Made(_)),
                    "{text:?} is not plain"
                );
            }
            (Value::Float(number), Kind::Float) => assert!(number.is_finite()),
            (Value::Null, _) | (Value::Int(_), Kind::Int) | (Value::Bool(_), Kind::Bool) => {}
            (Value::Time(_), Kind::Timestamp) => {}
            (value, kind) => panic!("`{}` is a {kind:?}, and holds {value:?}", field.name),
        }
    }
}

/// A row's data fields joined by `|` with `∅` for null, or `rejected: REASON`, `filtered` or `skipped`.
pub fn describe(outcome: &Outcome, schema: &Schema) -> String {
    let row = match outcome {
        Outcome::Row(row) => row,
        Outcome::Rejected(rejected) => return format!("rejected: {}", rejected.reason),
        Outcome::Filtered => return "filtered".to_owned(),
        Outcome::Skipped => return "skipped".to_owned(),
    };
    let cells = schema.data_fields().map(|(field, _)| {
        let mut text = String::from(if row.get(field) == Value::Null { "∅" } else { "" });
        row.get(field).push_to(&mut text);
        text
    });
    cells.collect::<Vec<_>>().join("|")
}
