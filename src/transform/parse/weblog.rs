//! The scanner that a web server's log format compiles to: each value runs up to the literal after it.
//!
//! A client chooses its user name, request and headers, but the server escapes their quotes. So in a
//! format that quotes them, as the presets do, no client can move a value into another field.

use std::ops::Range;

use super::log_format::{Piece, REQUEST, Variable};
use super::{Mismatch, Parsed};
use crate::row::{Cell, FieldId, Kind};
use crate::transform::draft::Draft;
use crate::transform::fields::Fields;
use crate::transform::scan::{Literal, Needle, count_special};
use crate::transform::time::{COMMON_LOG_LENGTH, TimeFormat};

pub struct Scanner {
    opening: Literal,
    steps: Vec<Step>,
    special_in_literals: usize,
    pub times: Vec<(FieldId, TimeFormat)>,
}

struct Step {
    target: Target,
    extent: Extent,
    /// The literal after the value. Only the last step's can be empty.
    until: Literal,
    /// The byte to look for: the first of `until`, or else what would come before an extra field.
    stop: Needle,
    complaint: String,
}

enum Target {
    Field(FieldId),
    Request([FieldId; 3]),
}

/// Which occurrence of the literal ends a value.
#[repr(u8)]
enum Extent {
    First,
    /// The first that is not escaped. In the last field it must not run into a word or a quote either.
    Quoted {
        is_last: bool,
    },
    /// The first that is not inside a list such as `192.0.2.1, 192.0.2.2 : 192.0.2.3`.
    List,
    /// The first, after a number. Without that test, `%v:%p` would take an IPv6 address apart.
    Port,
    /// The one after a common log time.
    Time,
    /// The first after this many that are part of the value, as in a time with spaces.
    Spanning(usize),
    /// The first that a time and then `after_time` follow, since a user name may hold spaces and brackets.
    /// After an ident that is not `-`, a space is rather the sign of a format with one more field.
    User {
        after_time: Literal,
        follows_ident: bool,
    },
    /// No literal follows, and the value is text, which may hold spaces.
    Rest,
}

impl Scanner {
    pub fn compile(pieces: Vec<Piece>, fields: &mut Fields) -> Result<Self, String> {
        let (opening, variables) = pair_up(pieces)?;
        let mut scanner = Self {
            opening: Literal::new(&opening),
            steps: Vec::new(),
            special_in_literals: 0,
            times: Vec::new(),
        };
        let mut names = Vec::new();
        for (index, (variable, until)) in variables.iter().enumerate() {
            let is_event_time = variable.time.is_some() && scanner.times.is_empty();
            let name = if is_event_time { "time" } else { &variable.name };
            let mut add = |name: &str| fields.add(&unused_name(name, &mut names), variable.kind);
            let target = match name {
                REQUEST => Target::Request([add("method")?, add("path")?, add("protocol")?]),
                _ => Target::Field(add(name)?),
            };
            if let (Target::Field(field), Some(format)) = (&target, &variable.time) {
                scanner.times.push((*field, format.clone()));
            }
            scanner.steps.push(Step {
                target,
                extent: extent(&variables, index),
                stop: Needle::new(match (until.bytes().next(), variables[..index].last()) {
                    (Some(first), _) => first,
                    (None, Some((_, gap))) if gap == "\t" || gap == "|" => gap.as_bytes()[0],
                    (None, _) => b' ',
                }),
                until: Literal::new(until),
                complaint: format!("expected the {name}, then `{}`", until.replace('\t', "\\t")),
            });
        }
        let literals = scanner.steps.iter().map(|step| &step.until).chain([&scanner.opening]);
        scanner.special_in_literals = literals.map(|literal| count_special(&literal.bytes)).sum();
        Ok(scanner)
    }

    #[inline(never)]
    pub fn parse(&self, text: &str, special: usize, draft: &mut Draft) -> Result<Parsed, Mismatch<'_>> {
        let bytes = text.as_bytes();
        if !self.opening.is_at(bytes, 0) {
            return Err(Mismatch { reason: "the line does not begin as the format does", at: Some(0) });
        }
        let (cells, mut start) = (&mut draft.cells[..], self.opening.bytes.len());
        let mut store = |field: FieldId, at: Range<usize>| {
            if !(at.end == at.start + 1 && bytes[at.start] == b'-') {
                cells[field] = Cell::Text(at.start as u32..at.end as u32);
            }
        };
        for step in &self.steps {
            let end = step.end(bytes, start).ok_or(Mismatch { reason: &step.complaint, at: Some(start) })?;
            match step.target {
                Target::Field(field) => store(field, start..end),
                Target::Request(fields) => {
                    for (field, at) in fields.iter().zip(&split_request(&bytes[start..end])) {
                        if !at.is_empty() {
                            store(*field, start + at.start..start + at.end);
                        }
                    }
                }
            }
            start = end + step.until.bytes.len();
        }
        if special > self.special_in_literals {
            super::check_no_lines_are_hidden(text, start)?;
            unescape_cells(text, draft);
        }
        Ok(Parsed::Row { special_outside_cells: self.special_in_literals })
    }
}

#[cold]
fn unescape_cells(text: &str, draft: &mut Draft) {
    for field in 0..draft.cells.len() {
        if let Cell::Text(at) = &draft.cells[field]
            && let value = &text[at.start as usize..at.end as usize]
            && value.contains('\\')
        {
            draft.make(field, |out| unescape(value, out));
        }
    }
}

/// The opening literal, and each variable with the literal after it.
fn pair_up(pieces: Vec<Piece>) -> Result<(String, Vec<(Variable, String)>), String> {
    let mut opening = String::new();
    let mut variables: Vec<(Variable, String)> = Vec::new();
    for piece in pieces {
        match (piece, variables.last_mut()) {
            (Piece::Literal(text), last) => last.map_or(&mut opening, |last| &mut last.1).push_str(&text),
            // Nothing shows where `$uri$is_args$args` divides, so it is one string.
            (Piece::Variable(next), Some((last, until))) if until.is_empty() => {
                let name = if last.name == "uri" {
                    "path".to_owned()
                } else {
                    format!("{}_{}", last.name, next.name)
                };
                let name = if last.name == "path" && next.name == "query" { "path".to_owned() } else { name };
                *last = Variable { name, kind: Kind::String, time: None };
            }
            (Piece::Variable(variable), _) => variables.push((variable, String::new())),
        }
    }
    if variables.is_empty() {
        return Err("the format has no variables; nginx's begin with `$`, and Apache's with `%`".to_owned());
    }
    Ok((opening, variables))
}

/// `name`, or `name_2` and so on for a variable that the format repeats.
fn unused_name(name: &str, used: &mut Vec<String>) -> String {
    used.push(name.to_owned());
    match used.iter().filter(|earlier| *earlier == name).count() {
        1 => name.to_owned(),
        count => format!("{name}_{count}"),
    }
}

fn extent(variables: &[(Variable, String)], index: usize) -> Extent {
    let ((variable, until), next) = (&variables[index], variables.get(index + 1));
    let name = variable.name.as_str();
    let is_list = name == "client" || name.contains("forwarded") || name.starts_with("upstream_");
    match (&variable.time, next) {
        (Some(TimeFormat::CommonLog), _) => Extent::Time,
        _ if until.starts_with('"') => Extent::Quoted { is_last: next.is_none() },
        (Some(TimeFormat::Strftime(format)), _) => {
            let sample = jiff::Timestamp::UNIX_EPOCH.strftime(format).to_string();
            Extent::Spanning(sample.matches(if until.is_empty() { " " } else { until }).count())
        }
        (_, Some((next, after)))
            if name == "user" && next.time == Some(TimeFormat::CommonLog) && !after.is_empty() =>
        {
            let follows_ident =
                variables[..index].last().is_some_and(|(last, gap)| last.name == "ident" && gap == " ");
            Extent::User { after_time: Literal::new(after), follows_ident }
        }
        _ if name == "port" && variables[..index].last().is_some_and(|(_, gap)| gap == ":") => Extent::Port,
        _ if is_list && (until.is_empty() || until.starts_with(' ')) => Extent::List,
        _ if until.is_empty() && variable.kind == Kind::String => Extent::Rest,
        _ if name == REQUEST && until == " " => Extent::Spanning(2),
        _ => Extent::First,
    }
}

impl Step {
    /// Where the value that begins at `start` ends.
    #[inline(always)]
    fn end(&self, bytes: &[u8], start: usize) -> Option<usize> {
        match self.extent {
            Extent::Rest => Some(bytes.len()),
            Extent::Time => {
                let end = start + COMMON_LOG_LENGTH;
                (bytes.get(end - 1)?.is_ascii() && self.until.is_at(bytes, end)).then_some(end)
            }
            // The commonest extents each get a copy, from which the others' tests fall away.
            Extent::First => self.first_or_search(bytes, start),
            Extent::Quoted { .. } => self.first_or_search(bytes, start),
            _ => self.first_or_search(bytes, start),
        }
    }

    /// Nearly always the first stop is the end. With the loop apart, this stays in registers.
    #[inline(always)]
    fn first_or_search(&self, bytes: &[u8], start: usize) -> Option<usize> {
        let is_until = |end| self.until.bytes.len() == 1 || self.until.is_at(bytes, end);
        match self.stop.find(bytes, start) {
            Some(end) if is_until(end) && self.is_end(bytes, start..end, 0)? => Some(end),
            _ => self.search(bytes, start),
        }
    }

    #[cold]
    fn search(&self, bytes: &[u8], start: usize) -> Option<usize> {
        let (mut from, mut passed) = (start, 0);
        while let Some(end) = self.stop.find(bytes, from) {
            from = end + 1;
            if self.until.is_at(bytes, end) {
                if self.is_end(bytes, start..end, passed)? {
                    return Some(end);
                }
                passed += 1;
            }
        }
        self.until.bytes.is_empty().then_some(bytes.len())
    }

    /// Whether the literal after `at` ends the value, which holds `passed` others. `None` if none can.
    #[inline(always)]
    fn is_end(&self, bytes: &[u8], at: Range<usize>, passed: usize) -> Option<bool> {
        let Range { start, end } = at;
        let (value, after) = (&bytes[start..end], end + self.until.bytes.len());
        Some(match &self.extent {
            Extent::Quoted { is_last } => {
                let runs_on = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b'"';
                value.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0
                    && !(*is_last && bytes.get(after).is_some_and(runs_on))
            }
            Extent::List => {
                !(value.ends_with(b",") || value.ends_with(b" :") || bytes[end..].starts_with(b" : "))
            }
            Extent::User { after_time, follows_ident } => {
                let is_end = after_time.is_at(bytes, after + COMMON_LOG_LENGTH);
                if is_end && *follows_ident && !bytes[..start].ends_with(b"- ") && value.contains(&b' ') {
                    return None;
                }
                is_end
            }
            Extent::Port if value != b"-" && !value.iter().all(u8::is_ascii_digit) => return None,
            Extent::Spanning(count) => passed == *count,
            Extent::First | Extent::Port | Extent::Time | Extent::Rest => true,
        })
    }
}

/// The method, path and protocol. What is not a request, such as a TLS hello, is all path.
#[inline]
fn split_request(request: &[u8]) -> [Range<usize>; 3] {
    let is_in_method = |byte: &&u8| byte.is_ascii_alphabetic() || matches!(byte, b'-' | b'_');
    let method =
        if request.starts_with(b"GET ") { 3 } else { request.iter().take_while(is_in_method).count() };
    if method == 0 || request.get(method) != Some(&b' ') {
        return [0..0, 0..request.len(), 0..0];
    }
    let last_space = match request.split_last_chunk::<9>() {
        Some((before, usual)) if usual == b" HTTP/1.1" || usual == b" HTTP/2.0" => before.len(),
        _ => request.iter().rposition(|byte| *byte == b' ').unwrap_or(method),
    };
    if request[last_space + 1..].starts_with(b"HTTP/") {
        [0..method, method + 1..last_space, last_space + 1..request.len()]
    } else {
        [0..method, method + 1..request.len(), 0..0]
    }
}

/// Decodes `\"`, `\\` and the `\xHH` that spell printable characters. Other escapes stay as written,
/// since bytes that are not text would be lost.
fn unescape(mut value: &str, out: &mut String) {
    while let Some(at) = value.find('\\') {
        out.push_str(&value[..at]);
        value = &value[at..];
        let (letter, length) = match value.as_bytes().get(1) {
            Some(quoted @ (b'"' | b'\\')) => (char::from(*quoted), 2),
            _ => hex_character(value.as_bytes()).unwrap_or(('\\', 1)),
        };
        out.push(letter);
        value = &value[length..];
    }
    out.push_str(value);
}

/// The printable character that the `\xHH` at the start of `escapes` spell, and their length.
fn hex_character(escapes: &[u8]) -> Option<(char, usize)> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut utf8 = [0; 4];
    for (index, escape) in escapes.chunks(4).take(4).enumerate() {
        let [b'\\', b'x', high, low] = escape else { return None };
        utf8[index] = (digit(high)? * 16 + digit(low)?) as u8;
        if let Ok(text) = str::from_utf8(&utf8[..=index]) {
            return text
                .chars()
                .next()
                .filter(|letter| !letter.is_control())
                .map(|letter| (letter, 4 * index + 4));
        }
    }
    None
}
