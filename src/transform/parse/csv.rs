//! `csv`, as RFC 4180 has it. A quote is special only at the start of a value, spaces aside, and
//! columns are found by name, so their order may differ from file to file.

use std::ops::Range;

use super::columns::{self, Column, Header, Layout, Minimum};
use super::{Mismatch, Parsed};
use crate::config::problem::Problems;
use crate::config::transform::ParseSettings;
use crate::row::FieldId;
use crate::scan::find;
use crate::transform::draft::Draft;
use crate::transform::fields::Fields;

pub struct Csv {
    pub delimiter: u8,
    pub has_header: bool,
    columns: Vec<Column>,
    /// The layout when there is no header.
    in_order: Vec<Option<FieldId>>,
    null: Option<String>,
    minimum: Minimum,
}

impl Csv {
    pub fn compile(
        settings: &ParseSettings,
        key: &str,
        fields: &mut Fields,
        problems: &mut Problems,
    ) -> Option<Self> {
        let delimiter =
            problems.check(format!("{key}.delimiter"), delimiter(settings.delimiter.as_deref(), ","));
        let columns = columns::required(settings, key, r#"["id", "User Agent"]"#, fields, problems)?;
        Some(Self {
            delimiter: delimiter?,
            has_header: settings.header.unwrap_or(true),
            in_order: columns.iter().map(|column| Some(column.field)).collect(),
            columns,
            null: settings.null.clone(),
            minimum: Minimum::of(settings),
        })
    }

    pub fn parse(&self, text: &str, header: &mut Header, draft: &mut Draft) -> Result<Parsed, Mismatch<'_>> {
        // A spreadsheet saves its blank rows as delimiters, and files that were joined repeat their header.
        if text.bytes().all(|byte| byte == self.delimiter)
            || header.text().is_some_and(|known| **known == *text)
        {
            return Ok(Parsed::Header);
        }
        let fields = match header.layout(|header| self.layout(header)) {
            Some(layout) => &layout.fields,
            None if self.has_header => return self.adopt_header(text, header),
            None => &self.in_order,
        };
        let (mut count, mut quotes) = (0, 0);
        for value in Values::new(text, self.delimiter) {
            let value = value?;
            let is_null =
                !value.is_quoted && self.null.as_ref().is_some_and(|null| *null == text[value.at.clone()]);
            if let (Some(Some(field)), false) = (fields.get(count), is_null) {
                value.store(*field, text, draft);
            }
            count += 1;
            quotes += 2 * usize::from(value.is_quoted);
        }
        self.minimum.check(count, text)?;
        Ok(Parsed::row(text, quotes + if self.delimiter < 0x20 { count - 1 } else { 0 }))
    }

    fn adopt_header(&self, text: &str, header: &mut Header) -> Result<Parsed, Mismatch<'_>> {
        super::check_no_lines_are_hidden(text, 0)?;
        if self.layout(text).fields.iter().all(Option::is_none) {
            let reason =
                "no header row has named any of `columns`; check `delimiter`, or set `header = false`";
            return Err(Mismatch { reason, at: None });
        }
        *header = Header::new(Some(text.into()));
        Ok(Parsed::Header)
    }

    fn layout(&self, header: &str) -> Layout {
        let names = Values::new(header, self.delimiter).map_while(Result::ok).take(MOST_COLUMNS);
        let names: Vec<_> = names.map(|name| name.to_string(header)).collect();
        Layout { fields: columns::match_up(&self.columns, &names), ..Layout::default() }
    }
}

/// A header's further columns are ignored, so that no line can make a huge one.
pub const MOST_COLUMNS: usize = 16_384;

pub fn delimiter(setting: Option<&str>, default: &str) -> Result<u8, &'static str> {
    match columns::delimiter(setting, default).as_bytes() {
        [byte] if !b"\"\r\n\0".contains(byte) => Ok(*byte),
        _ => Err("the delimiter must be one ASCII character, and not a quote or a line ending"),
    }
}

pub struct Value {
    /// Less its quotes.
    pub at: Range<usize>,
    pub is_quoted: bool,
    has_doubled_quotes: bool,
}

impl Value {
    #[inline]
    pub fn store(&self, field: FieldId, text: &str, draft: &mut Draft) {
        if self.has_doubled_quotes {
            draft.make(field, |made| self.push_to(text, made));
        } else {
            draft.slice(field, self.at.clone());
        }
    }

    pub fn to_string(&self, text: &str) -> String {
        let mut value = String::new();
        self.push_to(text, &mut value);
        value
    }

    fn push_to(&self, text: &str, out: &mut String) {
        for piece in text[self.at.clone()].split_inclusive("\"\"") {
            let is_doubled = self.is_quoted && piece.ends_with("\"\"");
            out.push_str(&piece[..piece.len() - usize::from(is_doubled)]);
        }
    }
}

/// The values of one record. A fault is the last item.
pub struct Values<'a> {
    bytes: &'a [u8],
    delimiter: u8,
    next: Option<usize>,
}

impl<'a> Values<'a> {
    /// `delimiter` is ASCII.
    pub fn new(text: &'a str, delimiter: u8) -> Self {
        Self { bytes: text.as_bytes(), delimiter, next: Some(0) }
    }
}

impl Iterator for Values<'_> {
    type Item = Result<Value, Mismatch<'static>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (bytes, start) = (self.bytes, self.next.take()?);
        let quote =
            start + bytes[start..].iter().take_while(|byte| is_padding(**byte, self.delimiter)).count();
        if bytes.get(quote) != Some(&b'"') {
            let end = find(self.delimiter, bytes, start);
            self.next = end.map(|end| end + 1);
            let at = start..end.unwrap_or(bytes.len());
            return Some(Ok(Value { at, is_quoted: false, has_doubled_quotes: false }));
        }
        let Some((end, has_doubled_quotes)) = closing_quote(bytes, quote + 1) else {
            return Some(Err(Mismatch { reason: "a quote is never closed", at: Some(quote) }));
        };
        match bytes.get(end + 1) {
            Some(byte) if *byte == self.delimiter => self.next = Some(end + 2),
            Some(_) => {
                return Some(Err(Mismatch { reason: "text follows a closing quote", at: Some(end + 1) }));
            }
            None => {}
        }
        Some(Ok(Value { at: quote + 1..end, is_quoted: true, has_doubled_quotes }))
    }
}

#[inline]
fn is_padding(byte: u8, delimiter: u8) -> bool {
    byte == b' ' && delimiter != b' '
}

/// The first quote from `from` on that is not doubled, and whether any before it were.
#[inline]
fn closing_quote(bytes: &[u8], mut from: usize) -> Option<(usize, bool)> {
    let mut has_doubled = false;
    loop {
        let at = find(b'"', bytes, from)?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some((at, has_doubled));
        }
        (from, has_doubled) = (at + 2, true);
    }
}

/// Whether the record goes on after `line`.
pub fn ends_in_quotes(line: &[u8], delimiter: u8, mut is_quoted: bool) -> bool {
    let mut from = 0;
    loop {
        let next = if is_quoted {
            closing_quote(line, from).map(|(at, _)| at)
        } else {
            let mut quotes = memchr::memchr_iter(b'"', &line[from..]).map(|at| from + at);
            let before = |at: usize| line[..at].iter().rfind(|byte| !is_padding(**byte, delimiter));
            quotes.find(|at| before(*at).is_none_or(|byte| *byte == delimiter))
        };
        let Some(at) = next else { return is_quoted };
        (from, is_quoted) = (at + 1, !is_quoted);
    }
}
