//! Delimited text, as Hive's `LazySimpleSerDe` reads it: one line for each row, whatever the values hold.

use super::Slot;
use super::types::{ColumnType, push_plain};
use crate::json::push_int;
use crate::row::{Cell, Row, Value};
use crate::warehouse::layout::TextRules;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Debug)]
pub struct Encoder {
    slots: Vec<Slot>,
    rules: TextRules,
    /// The bytes that a value cannot hold as they are.
    special: [u8; 4],
    /// Text with no control character and no backslash needs no escape and cannot be taken for null.
    plain_is_safe: bool,
    scratch: Vec<u8>,
}

impl Encoder {
    pub fn new(slots: Vec<Slot>, rules: &TextRules) -> Self {
        let special = [b'\n', b'\r', rules.delimiter, rules.escape.unwrap_or(b'\n')];
        let never_plain = |byte: u8| byte < b' ' || byte == b'\\';
        let plain_is_safe = special.into_iter().all(never_plain)
            && (rules.null.is_empty() || rules.null.bytes().any(never_plain));
        Self { slots, rules: rules.clone(), special, plain_is_safe, scratch: Vec::new() }
    }

    #[inline(never)]
    pub fn append(&mut self, row: &Row, out: &mut Vec<u8>, altered: &mut u64) {
        let copy_text = row.plain && self.plain_is_safe;
        let start = out.len();
        for index in 0..self.slots.len() {
            let slot = self.slots[index];
            match slot.field.map(|field| (field, &row.cells[field])) {
                Some((_, Cell::Text(at))) if copy_text => row.copy_text(at, out),
                Some((_, Cell::Int(number))) if self.plain_is_safe => push_int(out, *number),
                None | Some((_, Cell::Null)) => self.rules.null.bytes().for_each(|byte| out.push(byte)),
                Some((field, _)) => {
                    *altered += u64::from(self.push_value(out, row.get(field), slot.column_type))
                }
            }
            out.push(self.rules.delimiter);
        }
        match out[start..].last_mut() {
            Some(last_delimiter) => *last_delimiter = b'\n',
            None => out.push(b'\n'),
        }
        // Hadoop would drop it from a file's first row.
        if let Some(escape) = self.rules.escape.filter(|_| out[start..].starts_with(BYTE_ORDER_MARK)) {
            out.insert(start, escape);
        }
    }

    /// Returns whether the value had to be altered.
    #[inline]
    fn push_value(&mut self, out: &mut Vec<u8>, value: Value, column_type: ColumnType) -> bool {
        // Hive converts the text itself, but reads a whole time as null in these columns.
        let value = match (value, column_type) {
            (Value::Time(moment), ColumnType::Date) => return self.push_text(out, &moment.text[..10]),
            (Value::Time(moment), ColumnType::Int { .. }) => Value::Int(moment.instant.as_second()),
            (Value::Text(text), _) => return self.push_text(out, text.as_bytes()),
            _ => value,
        };
        if self.plain_is_safe {
            push_plain(out, value);
            return false;
        }
        self.scratch.clear();
        push_plain(&mut self.scratch, value);
        self.push_text(out, &self.scratch)
    }

    fn push_text(&self, out: &mut Vec<u8>, text: &[u8]) -> bool {
        let start = out.len();
        let mut altered = false;
        let mut rest = text;
        while let Some(at) = find_any(rest, self.special) {
            out.extend_from_slice(&rest[..at]);
            match (self.rules.escape, rest[at]) {
                (Some(escape), b'\n') => out.extend_from_slice(&[escape, b'n']),
                (Some(escape), b'\r') => out.extend_from_slice(&[escape, b'r']),
                (Some(escape), byte) if is_itself_when_escaped(byte) => {
                    out.extend_from_slice(&[escape, byte])
                }
                _ => {
                    out.push(if self.rules.delimiter == b' ' { b'_' } else { b' ' });
                    altered = true;
                }
            }
            rest = &rest[at + 1..];
        }
        out.extend_from_slice(rest);
        if !text.is_empty() && out[start..] == *self.rules.null.as_bytes() {
            // Hive compares with the null token before it unescapes, so a needless escape tells them apart.
            let place = text.iter().position(|byte| is_itself_when_escaped(*byte));
            match self.rules.escape.zip(place).filter(|_| out[start..] == *text) {
                Some((escape, place)) => out.insert(start + place, escape),
                None => altered = true,
            }
        }
        altered
    }
}

fn is_itself_when_escaped(byte: u8) -> bool {
    !matches!(byte, b'n' | b'r')
}

#[inline]
fn find_any(text: &[u8], [a, b, c, d]: [u8; 4]) -> Option<usize> {
    let is_wanted = |byte: u8| (byte == a) | (byte == b) | (byte == c) | (byte == d);
    // With no branch inside a chunk, the compiler compares its bytes all at once.
    let is_clean = |chunk: &&[u8; 16]| !chunk.iter().fold(false, |found, byte| found | is_wanted(*byte));
    let clean = text.as_chunks().0.iter().take_while(is_clean).count() * 16;
    text[clean..].iter().position(|byte| is_wanted(*byte)).map(|at| clean + at)
}
