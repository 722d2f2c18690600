//! For unit tests: a transform from TOML, and rows from lines.

use std::sync::Arc;

use super::{Context, Mode, Outcome, Transform};
use crate::config::problem::Problems;
use crate::position::{self, Origin};
use crate::record::{Record, Stream};
use crate::row::{Row, Schema, Value};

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

pub fn stream() -> Stream {
    let (host, name) = ("web-01".to_owned(), "/var/log/app.log".to_owned());
    Stream { origin: Origin::of(&host, "test", name.as_bytes(), &[]), host, name, ..Stream::default() }
}

/// One record for each line of `log`, with its offset and chained hash.
pub fn records(log: &[u8]) -> impl Iterator<Item = Record<'_>> {
    log.split_inclusive(|byte| *byte == b'\n').scan((0, 0), |(next, chain), bytes| {
        let offset = std::mem::replace(next, *next + bytes.len() as u64);
        *chain = position::link(*chain, offset, position::hash(bytes.trim_ascii_end()));
        Some(Record { bytes, offset, chain: *chain, oversize: false })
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
