//! Names, types and the time of a log with columns: JSON, or CSV with a header.

use std::collections::HashSet;

use super::draft::PARTITION_KEY;
use super::sample::Sample;
use super::{Guess, list, quote, times};

const TAKEN: [&str; 6] = ["host", "stream", "offset", "line", "row_id", PARTITION_KEY];
const TIME_WORDS: [&str; 8] = ["time", "timestamp", "ts", "date", "datetime", "at", "msec", "epoch"];

pub struct Column {
    /// Its name in the header, or its path in JSON.
    pub source: String,
    /// JSON says itself what is a string.
    pub may_be_typed: bool,
}

/// `settings` are the `parse` table's, but for its columns.
pub fn guess(sample: &Sample, format: &'static str, settings: &str, columns: &[Column]) -> Option<Guess> {
    let names = field_names(columns);
    let item = |(Column { source, .. }, name): (&Column, &String)| match source == name {
        true => quote(name),
        false => format!("{{ name = {}, from = {} }}", quote(name), quote(source)),
    };
    let items: Vec<_> = columns.iter().zip(&names).map(item).collect();
    let parse = format!("parse = {{ format = {}{settings}, columns = {} }}", quote(format), list(&items));
    let mut guess = Guess { format, keys: vec![parse], ..Guess::default() };
    let rows = sample.try_out(&guess.keys)?.rows;
    let values_of = |name: &String| {
        let values = rows.iter().filter_map(|row| Some(row.fields[name].as_str()?.trim()));
        values.filter(|value| !matches!(*value, "" | "-")).collect::<Vec<_>>()
    };
    let values: Vec<_> = names.iter().map(values_of).collect();
    let time = find_time(&names, &values, rows.len());
    for (at, name) in names.iter().enumerate() {
        if columns[at].may_be_typed && time.as_ref().is_none_or(|(time, _)| *time != at) {
            guess.keys.extend(kind_of(&values[at]).map(|kind| format!("types.{name} = {}", quote(kind))));
        }
    }
    if let Some((at, finding)) = time {
        finding.give_to(&mut guess, &names[at]);
    }
    Some(guess)
}

/// Fit for Hive and Elasticsearch, and unique.
fn field_names(columns: &[Column]) -> Vec<String> {
    let mut used = HashSet::new();
    let name = |(at, Column { source, .. }): (usize, &Column)| {
        let words =
            source.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut name = words.collect::<Vec<_>>().join("_").to_lowercase();
        name.truncate(100);
        if name.is_empty() {
            name = format!("column_{}", at + 1);
        } else if TAKEN.contains(&name.as_str()) {
            name.insert_str(0, "log_");
        }
        while !used.insert(name.clone()) {
            name += &format!("_{}", at + 1);
        }
        name
    };
    columns.iter().enumerate().map(name).collect()
}

/// Among the columns that most rows have a time in: one that nearly all do, then one with a time of day,
/// then one that is named for it, then the first.
fn find_time(names: &[String], values: &[Vec<&str>], rows: usize) -> Option<(usize, times::Finding)> {
    let is_named = |at: usize| names[at].split('_').any(|word| TIME_WORDS.contains(&word));
    let has_digits =
        |at: &usize| values[*at].iter().any(|value| value.bytes().filter(u8::is_ascii_digit).count() >= 6);
    let finding = |at: usize| {
        let finding = times::commonest(&values[at], |pattern| format!("^(?:{pattern})$"))?;
        // Any long number looks like seconds since 1970.
        (finding.count * 3 >= rows * 2 && (is_named(at) || !finding.is_epoch())).then_some((at, finding))
    };
    let findings = (0..names.len()).filter(has_digits).filter_map(finding);
    findings
        .min_by_key(|(at, finding)| (finding.count * 20 < rows * 19, !finding.has_clock(), !is_named(*at)))
}

/// A value that does not fit its type becomes null, so only what is spelt as a program would counts.
fn kind_of(values: &[&str]) -> Option<&'static str> {
    let is_int = |value: &str| value.parse::<i64>().is_ok_and(|number| number.to_string() == value);
    let is_float = |value: &str| {
        let whole = value.split(['.', 'e', 'E']).next().unwrap_or_default();
        // Without its point, `12e34` is as likely an id in hex.
        let is_number =
            value.parse::<f64>().is_ok_and(f64::is_finite) && (value.contains('.') || whole == value);
        is_number && (is_int(whole) || whole == "-0") && whole.len() <= 15
    };
    let is_bool = |value: &str| value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false");
    let all = |fits: &dyn Fn(&str) -> bool| !values.is_empty() && values.iter().all(|value| fits(value));
    let kinds = [("int", all(&is_int)), ("float", all(&is_float)), ("bool", all(&is_bool))];
    kinds.into_iter().find_map(|(kind, fits)| fits.then_some(kind))
}
