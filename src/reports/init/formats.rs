//! The kinds of log that `init` knows, from the most particular to the least.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::columns::{self, Column};
use super::sample::Sample;
use super::{Guess, Time, list, quote, times};
use crate::reports::preview::Preview;

const MOST_COLUMNS: usize = 200;
/// Deeper objects stay JSON text.
const DEEPEST: usize = 3;
/// A title and the like may come before a header.
const HEADER_WITHIN: usize = 10;
const LEVEL: &str = "TRACE|DEBUG|INFO|NOTICE|WARNING|WARN|ERROR|SEVERE|CRITICAL|CRIT|ALERT|EMERG|FATAL";

/// The first guess that makes rows of most of the sample, with those rows.
pub fn recognise(sample: &Sample) -> Result<(Guess, Preview)> {
    let kinds: [fn(&Sample) -> Option<Guess>; 6] = [w3c, json, web, csv, application, raw];
    let works = |guess: Guess| {
        let trial = sample.try_out(&guess.keys)?;
        let is_header_alone = guess.format == "w3c" && trial.rejects.is_empty();
        (is_header_alone || (trial.rows_read > 0 && !trial.is_mostly_rejected())).then_some((guess, trial))
    };
    kinds.into_iter().filter_map(|kind| kind(sample)).find_map(works).context("it holds no whole line")
}

/// A log whose format has changed gets a list. Each format also takes the lines of those before it,
/// less their further fields, so one is added only for the lines that they leave.
fn web(sample: &Sample) -> Option<Guess> {
    let key = |formats: &[&str]| match formats {
        [format] => format!("parse = {{ format = {} }}", quote(format)),
        _ => format!("parse = {}", list(&formats.iter().map(|format| quote(format)).collect::<Vec<_>>())),
    };
    let (mut formats, mut rows) = (Vec::new(), 0);
    for format in ["vhost_combined", "combined", "common"] {
        formats.push(format);
        match sample.try_out(&[key(&formats)])?.rows_read {
            more if more > rows => rows = more,
            _ => drop(formats.pop()),
        }
    }
    let lines: Vec<_> = sample.lines().collect();
    let whole =
        times::matching(&lines, r#"" \d{3} (?:\d+|-)(?: "(?:[^"\\]|\\.)*" "(?:[^"\\]|\\.)*")?[ \t]*$"#);
    let note = "the lines have further fields, which this format drops; to keep them, use `format = \"nginx\"` \
                or `\"apache\"` with the server's `log_format`";
    let notes = Vec::from_iter((2 * (whole as u64) < rows).then(|| note.to_owned()));
    Some(Guess { format: formats.first()?, keys: vec![key(&formats)], time: Some(Time::Absolute), notes })
}

fn w3c(sample: &Sample) -> Option<Guess> {
    let mut columns = Vec::new();
    for name in
        sample.lines().filter_map(|line| line.strip_prefix("#Fields:")).flat_map(str::split_whitespace)
    {
        if !["date", "time"].contains(&name) && !columns.contains(&quote(name)) {
            columns.push(quote(name));
        }
    }
    let keys = vec![format!("parse = {{ format = \"w3c\", columns = {} }}", list(&columns))];
    (!columns.is_empty()).then(|| Guess {
        format: "w3c",
        keys,
        time: Some(Time::Absolute),
        notes: Vec::new(),
    })
}

fn json(sample: &Sample) -> Option<Guess> {
    let mut columns = Vec::new();
    for line in sample.lines() {
        if let Ok(object) = serde_json::from_str(line) {
            add_members(&object, line, &[], &mut columns);
        }
    }
    let left_out = columns.split_off(columns.len().min(MOST_COLUMNS)).len();
    let mut guess = columns::guess(sample, "json", "", &columns)?;
    guess.notes.extend((left_out > 0).then(|| format!("`columns` leaves out {left_out} further keys")));
    Some(guess)
}

fn add_members(object: &Map<String, Value>, line: &str, above: &[&str], columns: &mut Vec<Column>) {
    let mut members: Vec<_> = object.iter().collect();
    // The map has forgotten their order.
    members.sort_by_cached_key(|(key, _)| line.find(&format!("\"{key}\"")));
    for (key, value) in members {
        let path = [above, &[key]].concat();
        let (source, may_be_typed) = (path.join("."), !value.is_string());
        match (value, columns.iter_mut().find(|column| column.source == source)) {
            (Value::Object(inner), _) if path.len() < DEEPEST => add_members(inner, line, &path, columns),
            (_, Some(column)) => column.may_be_typed &= may_be_typed,
            (_, None) => columns.push(Column { source, may_be_typed }),
        }
    }
}

fn csv(sample: &Sample) -> Option<Guess> {
    let header_for = |delimiter| Some((delimiter, header(sample, delimiter)?));
    let headers = ["|", ";", ",", "\t"].into_iter().filter_map(header_for);
    let (delimiter, names) = headers.max_by_key(|(_, names)| names.len())?;
    let mut columns = Vec::<Column>::new();
    for name in names.iter().filter(|name| !name.trim().is_empty()) {
        if columns.iter().all(|column| column.source != *name) {
            columns.push(Column { source: name.clone(), may_be_typed: true });
        }
    }
    let settings =
        if delimiter == "," { String::new() } else { format!(", delimiter = {}", quote(delimiter)) };
    let mut guess = columns::guess(sample, "csv", &settings, &columns)?;
    if columns.len() < names.len() {
        guess.notes.push("the header has blank or repeated names, whose columns are left out".to_owned());
    }
    Some(guess)
}

/// An early record that holds only names, and as many of them as most later records have values.
fn header(sample: &Sample, delimiter: &str) -> Option<Vec<String>> {
    let early = sample.lines().take(HEADER_WITHIN).map(|line| line.matches(delimiter).count());
    let width = early.max().filter(|most| *most > 0)?.min(MOST_COLUMNS) + 2;
    let numbered: Vec<_> = (0..width).map(|at| format!("\"c{at}\"")).collect();
    let settings = format!("delimiter = {}, header = false, columns = {}", quote(delimiter), list(&numbered));
    let trial = sample.try_out(&[format!("parse = {{ format = \"csv\", {settings} }}")])?;
    let cells = |fields: &Map<_, Value>| -> Vec<_> {
        trial.columns.iter().map_while(|name| fields[name].as_str().map(str::to_owned)).collect()
    };
    let records: Vec<_> = trial.rows.iter().map(|row| cells(&row.fields)).collect();
    let is_name = |cell: &&String| {
        let is_short = cell.chars().count() <= 64 && cell.split_whitespace().count() <= 6;
        is_short && cell.contains(char::is_alphabetic) && cell.bytes().filter(u8::is_ascii_digit).count() <= 4
    };
    let is_header = |(at, names): &(usize, &Vec<String>)| {
        let (filled, later) = (|| names.iter().filter(|name| !name.trim().is_empty()), &records[at + 1..]);
        let later = || later.iter().filter(|record| record != names);
        let repeats = |record: &Vec<String>| {
            names.iter().zip(record).any(|(name, cell)| name == cell && is_name(&name))
        };
        2 * filled().count() > names.len().max(2)
            && filled().all(|name| is_name(&name))
            && 2 * later().filter(|record| record.len() == names.len()).count() > later().count()
            && 10 * later().filter(|record| repeats(record)).count() <= later().count()
    };
    records.iter().enumerate().take(HEADER_WITHIN).find(is_header).map(|(_, names)| names.clone())
}

/// Each record begins with its time, and the lines of a stack trace join the record before them.
fn application(sample: &Sample) -> Option<Guess> {
    let lines: Vec<_> = sample.lines().collect();
    let finding = times::commonest(&lines, |pattern| format!(r"^\[?(?:{pattern})(?:\D|$)"));
    let yearless = times::matching(&lines, &format!("^{}", times::YEARLESS));
    let finding = finding.filter(|finding| finding.count > yearless);
    let (time, count) =
        finding.as_ref().map_or((times::YEARLESS, yearless), |found| (found.spelling.pattern, found.count));
    if count == 0 || count * 100 < lines.len() {
        return None;
    }
    let is_bracketed = times::matching(&lines, &format!(r"^\[(?:{time})")) > 0;
    let (open, close) = if is_bracketed { (r"\[?", r"\]?") } else { ("", "") };
    let mut pattern = format!(r"^{open}(?<time>{time}){close}[ \t]*");
    let level = format!(r"(?:[-|] )?\[?(?<level>(?i:{LEVEL})) *[\]: \t][ \t]*");
    if 2 * times::matching(&lines, &format!("{pattern}{level}")) > count {
        pattern += &format!("(?:{level})?");
    }
    let keys = vec![
        format!("multiline = {{ start = {} }}", quote(&format!("^{open}{time}"))),
        format!("parse = {{ format = \"regex\", pattern = {} }}", quote(&(pattern + "(?<message>.*)"))),
        "types.message = \"text\"".to_owned(),
    ];
    let mut guess = Guess { format: "regex", keys, ..Guess::default() };
    match finding {
        Some(finding) => finding.give_to(&mut guess, "time"),
        None => guess
            .notes
            .push("the times have no year; `path_fields` or `fields` can give `time` one".to_owned()),
    }
    Some(guess)
}

fn raw(sample: &Sample) -> Option<Guess> {
    let note = match sample.lines().next()?.trim_start().starts_with(['{', '[']) {
        true => "no format was recognised, so each line is one field; JSON needs one object on each line",
        false => {
            "no format was recognised, so each line is one field; `parse` also takes a `regex`, `delimited` \
                  columns, or a web server's `log_format`"
        }
    };
    let keys = vec!["parse = { format = \"raw\" }".to_owned()];
    Some(Guess { format: "raw", keys, time: None, notes: vec![note.to_owned()] })
}
