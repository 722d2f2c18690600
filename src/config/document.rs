//! The TOML text, and the way from a dotted key to its line and back.

use std::ops::Range;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::problem::{Problems, suggestion};

/// A file with more is no configuration at all.
const MOST_ERRORS: usize = 50;
/// Serde names what it expected as Rust does.
const NUMBER_TYPES: [(&str, &str); 5] = [
    ("a nonzero usize", "a whole number above zero"),
    ("a nonzero u16", "a whole number from 1 to 65535"),
    ("usize", "a whole number, zero or more"),
    ("u32", "a whole number, zero or more"),
    ("f64", "a number"),
];

pub type Node<'a> = Spanned<DeValue<'a>>;

/// The root, or the line and message of each syntax error.
pub fn parse(text: &str) -> Result<Node<'_>, Vec<(usize, String)>> {
    let (root, errors) = DeTable::parse_recoverable(text);
    if errors.is_empty() {
        return Ok(Spanned::new(root.span(), DeValue::Table(root.into_inner())));
    }
    let fault = |error: &toml::de::Error| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        (line, error.message().to_owned() + lookalike_in(text.lines().nth(line - 1).unwrap_or_default()))
    };
    let mut faults: Vec<_> = errors.iter().take(MOST_ERRORS).map(fault).collect();
    faults.sort_by_key(|(line, _)| *line);
    faults.dedup_by_key(|(line, _)| *line);
    Err(faults)
}

/// What pasting from a web page or a word processor brings along, and no editor shows.
fn lookalike_in(line: &str) -> &'static str {
    if line.contains(|letter: char| letter.is_whitespace() && !letter.is_ascii()) {
        "; the line has a space that is not a plain one, such as a no-break space"
    } else if line.contains(['“', '”', '‘', '’']) {
        "; the line has curly quotes, where TOML takes straight ones"
    } else {
        ""
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// The line of `key`, or of the nearest table above it that the text has.
pub fn line_of(text: &str, key: &str) -> usize {
    let Ok(root) = parse(text) else { return 1 };
    let mut node = &root;
    for part in key.split('.') {
        match node.get_ref().get(part).or_else(|| node.get_ref().get(part.parse::<usize>().ok()?)) {
            Some(inner) => node = inner,
            None => break,
        }
    }
    line_at(text, node.span().start)
}

/// Moves the entries that `wanted` accepts into a table of their own.
pub fn split_off<'a>(node: &mut Node<'a>, wanted: impl Fn(&str) -> bool) -> Node<'a> {
    let mut taken = DeTable::new();
    if let DeValue::Table(table) = node.get_mut() {
        for (key, value) in std::mem::take(table) {
            if wanted(key.get_ref()) { &mut taken } else { &mut *table }.insert(key, value);
        }
    }
    Spanned::new(node.span(), DeValue::Table(taken))
}

/// Serde stops at the first fault, so each faulty key is reported, taken out, and the rest tried again.
/// `siblings` are keys of the same table that another type reads.
pub fn read<T: DeserializeOwned>(mut node: Node, siblings: &[&str], problems: &mut Problems) -> Option<T> {
    let mut removed: Vec<String> = Vec::new();
    loop {
        let error = match T::deserialize(ValueDeserializer::from(node.clone())) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        let key = error.span().and_then(|span| remove_at(&mut node, &span));
        let (shown, message) = (key.clone().unwrap_or_default(), error.message());
        let is_our_doing =
            message.starts_with("missing field") && removed.iter().any(|earlier| earlier.starts_with(&shown));
        if !is_our_doing {
            let siblings = if shown.contains('.') { &[] } else { siblings };
            problems.add(&shown, reword(message, siblings));
        }
        removed.push(key?);
    }
}

/// Removes the innermost entry whose key or value lies at `span`, and returns its dotted key.
/// A list is removed whole, since dropping an item would renumber the others.
fn remove_at(node: &mut Node, span: &Range<usize>) -> Option<String> {
    match node.get_mut() {
        DeValue::Table(table) => {
            let inner = table.iter_mut().find_map(|(key, value)| {
                Some((key.clone(), remove_at(value, span)?, value.get_ref().is_array()))
            });
            let (key, below, goes) = inner
                .map(|(key, below, is_list)| (key, format!(".{below}"), is_list))
                .or_else(|| {
                let mut entries = table.iter();
                let (key, _) = entries.find(|(key, value)| key.span() == *span || value.span() == *span)?;
                Some((key.clone(), String::new(), true))
            })?;
            if goes {
                table.remove(&key);
            }
            Some(format!("{}{below}", key.get_ref()))
        }
        DeValue::Array(items) => items.iter_mut().enumerate().find_map(|(index, item)| {
            let below = remove_at(item, span).map(|below| format!("{index}.{below}"));
            below.or_else(|| (item.span() == *span).then(|| index.to_string()))
        }),
        _ => None,
    }
}

fn reword(message: &str, siblings: &[&str]) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(word) if message.starts_with("unknown field") => {
            let known: Vec<_> = quoted.chain(siblings.iter().copied()).collect();
            match suggestion(word, known.iter().copied()) {
                hint if hint.is_empty() => {
                    format!("unknown key `{word}`; this table takes {}", known.join(", "))
                }
                hint => format!("unknown key `{word}`{hint}"),
            }
        }
        Some(word) if message.starts_with("missing field") => format!("the key `{word}` is missing"),
        _ => {
            let plain = |(name, words): &(&str, &str)| {
                Some(format!("{}expected {words}", message.strip_suffix(name)?.strip_suffix("expected ")?))
            };
            NUMBER_TYPES.iter().find_map(plain).unwrap_or_else(|| message.to_owned())
        }
    }
}
