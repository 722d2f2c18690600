//! Each test goes in through a configuration and a log, as a user does.

mod formats;
mod properties;
mod records;
mod rules;
mod settings;
mod times;
mod weblogs;

use crate::transform::testing::{compile, records, stream};
use crate::transform::{Mode, Outcome};

/// `toml`'s data fields, as `name` for a string and `name:Kind` for the rest.
fn schema_of(toml: &str) -> String {
    let transform = compile(toml);
    let fields =
        transform.schema().data_fields().map(|(_, field)| format!("{}:{:?}", field.name, field.kind));
    fields.collect::<Vec<_>>().join(" ").replace(":String", "")
}

/// Gives `visit` the outcome of `bytes` as one record, however many lines it has.
fn with_outcome<T>(toml: &str, bytes: impl AsRef<[u8]>, visit: impl FnOnce(Outcome) -> T) -> T {
    let record = crate::record::Record { bytes: bytes.as_ref(), ..Default::default() };
    visit(compile(toml).rows(&stream(), Mode::Parsed).apply(record))
}

fn outcome_of(toml: &str, bytes: impl AsRef<[u8]>) -> String {
    with_outcome(toml, bytes, |outcome| super::testing::describe(&outcome, compile(toml).schema()))
}

/// Cuts `log` into records as the source does.
fn joined(toml: &str, log: &[u8]) -> Vec<Vec<u8>> {
    let rule = compile(toml).framing().joining.unwrap().rule;
    let (mut cut, mut open) = (Vec::new(), false);
    for line in records(log) {
        if rule.begins_record(line.bytes.trim_ascii_end(), &mut open) {
            cut.push(Vec::new());
        }
        cut.last_mut().unwrap().extend(line.bytes);
    }
    cut
}
