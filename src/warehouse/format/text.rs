//! Delimited text, as Hive's `LazySimpleSerDe` reads it: one line for each row, whatever the values hold.

use super::Slot;
use super::types::{ColumnType, push_plain};
use crate::pen::{Pen, Snippet};
use crate::row::{Cell, FieldId, Row, Value};
use crate::scan::find_any;
use crate::warehouse::layout::TextRules;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Debug)]
pub struct Encoder {
    /// Each with the field that fills it, or one that no row has.
    columns: Vec<(FieldId, ColumnType)>,
    null: Snippet,
    /// Text with no control character and no backslash needs no escape and cannot be taken for null.
    plain_is_safe: bool,
    escaper: Escaper,
}

#[derive(Clone, Debug)]
struct Escaper {
    rules: TextRules,
    /// The bytes that a value cannot hold as they are.
    special: [u8; 4],
    scratch: Vec<u8>,
}

impl Encoder {
    pub fn new(slots: Vec<Slot>, rules: &TextRules) -> Self {
        let special = [b'\n', b'\r', rules.delimiter, rules.escape.unwrap_or(b'\n')];
        let never_plain = |byte: u8| byte < b' ' || byte == b'\\';
        let plain_is_safe = special.into_iter().all(never_plain)
            && (rules.null.is_empty() || rules.null.bytes().any(never_plain));
        let (null, escaper) = (
            Snippet::new(rules.null.as_bytes()),
            Escaper { rules: rules.clone(), special, scratch: Vec::new() },
        );
        let columns =
            slots.iter().map(|slot| (slot.field.unwrap_or(FieldId::MAX), slot.column_type)).collect();
        Self { columns, null, plain_is_safe, escaper }
    }

    #[inline]
    pub fn append(&mut self, row: &Row, out: &mut Vec<u8>, altered: &mut u64) {
        match row.plain && self.plain_is_safe {
            true => self.append_row::<true>(row, out, altered),
            false => self.append_row::<false>(row, out, altered),
        }
    }

    /// Under `COPIES`, the record's own text needs no escapes.
    #[inline(never)]
    fn append_row<const COPIES: bool>(&mut self, row: &Row, out: &mut Vec<u8>, altered: &mut u64) {
        let (TextRules { delimiter, escape, .. }, start) = (&self.escaper.rules, out.len());
        let (delimiter, escape, is_safe) = (*delimiter, *escape, COPIES || self.plain_is_safe);
        let mut pen = Pen::new(out);
        for (field, column) in &self.columns {
            if COPIES && let Some(Cell::Text(at) | Cell::Digits(at)) = row.cells.get(*field) {
                pen.extend_range(row.text.as_bytes(), at);
                pen.push(delimiter);
                continue;
            }
            match row.cells.get(*field) {
                None | Some(Cell::Null) => pen.extend_snippet(&self.null),
                Some(Cell::Digits(at)) if is_safe => pen.extend_range(row.text.as_bytes(), at),
                Some(Cell::Int(number)) if is_safe => push_plain(&mut pen, Value::Int(*number)),
                Some(Cell::Time(at)) if is_safe && *column == ColumnType::Timestamp => {
                    push_plain(&mut pen, Value::Time(&row.moments[usize::from(*at)]));
                }
                _ => {
                    std::hint::cold_path();
                    pen.lend(|out| *altered += u64::from(self.escaper.push_field(out, row, *field, *column)));
                }
            }
            pen.push(delimiter);
        }
        drop(pen);
        match out[start..].last_mut() {
            Some(last_delimiter) => *last_delimiter = b'\n',
            None => out.push(b'\n'),
        }
        // Hadoop would drop it from a file's first row.
        if out[start] == BYTE_ORDER_MARK[0]
            && let Some(escape) = escape
            && out[start..].starts_with(BYTE_ORDER_MARK)
        {
            out.insert(start, escape);
        }
    }
}

impl Escaper {
    /// Returns whether the value had to be altered.
    #[inline(never)]
    fn push_field(&mut self, out: &mut Vec<u8>, row: &Row, field: FieldId, column: ColumnType) -> bool {
        let value = row.get(field);
        // Hive converts the text itself, but reads a whole time as null in these columns.
        let value = match (value, column) {
            (Value::Time(moment), ColumnType::Date) => return self.push_text(out, &moment.text[..10]),
            (Value::Time(moment), ColumnType::Int { .. }) => Value::Int(moment.instant.as_second()),
            (Value::Text(text), _) => return self.push_text(out, text.as_bytes()),
            _ => value,
        };
        self.scratch.clear();
        push_plain(&mut Pen::new(&mut self.scratch), value);
        self.push_text(out, &self.scratch)
    }

    fn push_text(&self, out: &mut Vec<u8>, text: &[u8]) -> bool {
        let start = out.len();
        let mut altered = false;
        let mut rest = text;
        while let Some(at) = find_any(self.special, rest, 0) {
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
