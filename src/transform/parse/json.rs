//! `json`: one object a record. The whole record is checked, and only the wanted paths are kept.
//!
//! `serde_json` would allocate for each record that has an escape or a nested value, and would refuse
//! the raw control characters and lone surrogates that loggers do write.

use std::fmt::NumBuffer;
use std::ops::Range;

use super::columns;
use super::{Mismatch, Parsed};
use crate::config::problem::Problems;
use crate::config::transform::ParseSettings;
use crate::row::{Cell, FieldId};
use crate::scan::find_any;
use crate::transform::draft::Draft;
use crate::transform::fields::Fields;

const DEEPEST: usize = 128;

/// The wanted paths, as a tree.
#[derive(Default)]
pub struct Json {
    field: Option<FieldId>,
    children: Vec<(String, Json)>,
}

impl Json {
    pub fn compile(
        settings: &ParseSettings,
        key: &str,
        fields: &mut Fields,
        problems: &mut Problems,
    ) -> Option<Self> {
        let mut root = Self::default();
        for column in columns::required(settings, key, r#"["level", "request.method"]"#, fields, problems)? {
            column.source.split('.').fold(&mut root, Self::grow).field = Some(column.field);
        }
        Some(root)
    }

    pub fn of_members(members: impl Iterator<Item = (String, FieldId)>) -> Self {
        let mut root = Self::default();
        members.for_each(|(name, field)| root.grow(&name).field = Some(field));
        root
    }

    fn grow(&mut self, name: &str) -> &mut Self {
        let at = self.children.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.children.push((name.to_owned(), Self::default()));
            self.children.len() - 1
        });
        &mut self.children[at].1
    }

    /// A key with dots, such as `log.level`, goes down several levels.
    #[inline]
    fn child(&self, key: &str) -> Option<&Self> {
        self.children.iter().find_map(|(name, child)| match key.as_bytes().get(name.len()) {
            None => (key == name).then_some(child),
            Some(b'.') if key.starts_with(name.as_str()) => child.child(&key[name.len() + 1..]),
            Some(_) => None,
        })
    }

    pub fn parse(&self, text: &str, draft: &mut Draft) -> Result<Parsed, Mismatch<'static>> {
        let mut reader = Reader { text, at: 0, quotes: 0, draft };
        if reader.peek() != Some(b'{') {
            return Err(reader.fault("expected a JSON object"));
        }
        reader.value(Some(self), 0)?;
        if reader.peek().is_some() {
            return Err(reader.fault("text follows the JSON object"));
        }
        Ok(Parsed::row(text, reader.quotes))
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    /// The quotes passed that are in no cell.
    quotes: usize,
    draft: &'a mut Draft,
}

impl Reader<'_> {
    fn fault(&self, reason: &'static str) -> Mismatch<'static> {
        Mismatch { reason, at: Some(self.at) }
    }

    /// The next byte after any white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn take(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == Some(byte);
        self.at += usize::from(is_there);
        is_there
    }

    /// A number, a boolean, an object or an array is kept as its JSON text.
    fn value(&mut self, wanted: Option<&Json>, depth: usize) -> Result<(), Mismatch<'static>> {
        let field = wanted.and_then(|wanted| wanted.field);
        let first = self.peek();
        let (text, start, quotes) = (self.text, self.at, self.quotes);
        match first {
            Some(b'"') => {
                match (self.string()?, field) {
                    ((at, true), Some(field)) => self.draft.make(field, |made| unescape(&text[at], made)),
                    ((at, false), Some(field)) => self.draft.slice(field, at),
                    (_, None) => {}
                }
                return Ok(());
            }
            Some(b'{' | b'[') if depth == DEEPEST => return Err(self.fault("the JSON is nested too deeply")),
            Some(b'{') => self.members(b'}', wanted, depth)?,
            Some(b'[') => self.members(b']', wanted, depth)?,
            _ => {
                self.at +=
                    literal_length(&text.as_bytes()[start..]).ok_or(self.fault("expected a JSON value"))?
            }
        }
        if let Some(field) = field {
            self.quotes = quotes;
            self.draft.slice(field, start..self.at);
            if first == Some(b'n') {
                self.draft.cells[field] = Cell::Null;
            }
        }
        Ok(())
    }

    /// Reads an object or an array, whose members go by their index.
    fn members(&mut self, close: u8, wanted: Option<&Json>, depth: usize) -> Result<(), Mismatch<'static>> {
        self.at += 1;
        let mut index = 0_usize;
        while !self.take(close) {
            if index > 0 && !self.take(b',') {
                return Err(self.fault("expected a comma or a closing bracket"));
            }
            let child = match close {
                b'}' => self.key(wanted)?,
                _ => wanted.and_then(|wanted| wanted.child(index.format_into(&mut NumBuffer::new()))),
            };
            self.value(child, depth + 1)?;
            index += 1;
        }
        Ok(())
    }

    #[inline]
    fn key<'j>(&mut self, wanted: Option<&'j Json>) -> Result<Option<&'j Json>, Mismatch<'static>> {
        if self.peek() != Some(b'"') {
            return Err(self.fault("expected a quoted key"));
        }
        let (at, has_escapes) = self.string()?;
        if !self.take(b':') {
            return Err(self.fault("expected a colon"));
        }
        let Some(wanted) = wanted else { return Ok(None) };
        if !has_escapes {
            return Ok(wanted.child(&self.text[at]));
        }
        let made = &mut self.draft.made;
        let kept = made.len();
        unescape(&self.text[at], made);
        let child = wanted.child(&made[kept..]);
        made.truncate(kept);
        Ok(child)
    }

    /// Passes the string that opens here. Returns its content, and whether that has escapes.
    #[inline]
    fn string(&mut self) -> Result<(Range<usize>, bool), Mismatch<'static>> {
        let (bytes, start) = (self.text.as_bytes(), self.at + 1);
        let mut from = start;
        loop {
            let at = find_any(*br#""\"#, bytes, from).ok_or(self.fault("a string is never closed"))?;
            if bytes[at] == b'"' {
                (self.at, self.quotes) = (at + 1, self.quotes + 2);
                return Ok((start..at, from > start));
            }
            let (_, length) =
                escape(&bytes[at..]).ok_or(Mismatch { reason: "not a JSON escape", at: Some(at) })?;
            from = at + length;
        }
    }
}

/// The length of the number, boolean or null that `bytes` begin with.
#[inline]
fn literal_length(bytes: &[u8]) -> Option<usize> {
    let digits = |from: usize| {
        let count = bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let mut end = match bytes {
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => return Some(4),
        [b'f', b'a', b'l', b's', b'e', ..] => return Some(5),
        [b'-', ..] => digits(1)?,
        _ => digits(0)?,
    };
    if bytes.get(end) == Some(&b'.') {
        end = digits(end + 1)?;
    }
    match bytes[end..] {
        [b'e' | b'E', b'+' | b'-', ..] => digits(end + 2),
        [b'e' | b'E', ..] => digits(end + 1),
        _ => Some(end),
    }
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |sum, digit| Some(sum * 16 + char::from(*digit).to_digit(16)? as u16))
    };
    if *bytes.get(1)? != b'u' {
        let at = b"\"\\/bfnrt".iter().position(|letter| *letter == bytes[1])?;
        return Some((char::from(b"\"\\/\x08\x0c\n\r\t"[at]), 2));
    }
    let letter = char::decode_utf16([unit(0)?, unit(6).unwrap_or(0)]).next()?;
    let letter = letter.unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((letter, 6 * letter.len_utf16()))
}

fn unescape(mut content: &str, out: &mut String) {
    while let Some((at, (letter, length))) =
        content.find('\\').and_then(|at| Some((at, escape(&content.as_bytes()[at..])?)))
    {
        out.push_str(&content[..at]);
        out.push(letter);
        content = &content[at + length..];
    }
    out.push_str(content);
}
