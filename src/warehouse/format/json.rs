//! JSON lines. Hive's JSON SerDe fails a whole query on one value of the wrong type, so each value is
//! given its column's type. It reads times only as `2026-03-14 18:05:00`, which Spark reads too.

use std::io::Write;

use base64::engine::general_purpose::STANDARD;

use super::Slot;
use super::types::{ColumnType, Converter, Typed, decimal_text, push_plain};
use crate::json::{push_field, push_string, push_value};
use crate::pen::{Pen, Snippet};
use crate::row::{Cell, Row, Value};
use crate::warehouse::layout::Column;

#[derive(Clone, Debug)]
pub struct Encoder {
    /// Each with the text that leads up to its value, such as `,"status":`.
    members: Vec<(Snippet, Slot)>,
}

impl Encoder {
    pub fn new(slots: Vec<Slot>, columns: &[Column]) -> Self {
        let leads = columns.iter().enumerate().map(|(index, column)| {
            let mut lead = if index == 0 { Vec::new() } else { vec![b','] };
            push_string(&mut lead, &column.name);
            lead.push(b':');
            Snippet::new(&lead)
        });
        Self { members: leads.zip(slots).collect() }
    }

    #[inline]
    pub fn append(&self, row: &Row, out: &mut Vec<u8>, converter: &mut Converter, altered: &mut u64) {
        let mut pen = Pen::new(out);
        pen.push(b'{');
        for (lead, Slot { field, column_type }) in &self.members {
            pen.extend_snippet(lead);
            match *field {
                None => pen.extend(b"null"),
                Some(field)
                    if *column_type == ColumnType::String && matches!(row.cells[field], Cell::Text(_)) =>
                {
                    push_field(&mut pen, row, field);
                }
                Some(field) => pen.lend(|out| {
                    push_typed(out, converter.fit(row.get(field), *column_type, altered), *column_type);
                }),
            }
        }
        pen.extend(b"}\n");
    }
}

#[inline(never)]
fn push_typed(out: &mut Vec<u8>, value: Typed, column_type: ColumnType) {
    match (value, column_type) {
        (Typed::Text(text), ColumnType::Binary) => {
            _ = write!(out, "\"{}\"", base64::display::Base64Display::new(text.as_bytes(), &STANDARD));
        }
        (Typed::Text(text), _) => push_string(out, text),
        (Typed::Int(number), _) => push_value(out, Value::Int(number)),
        (Typed::Float(number), _) => push_value(out, Value::Float(number)),
        (Typed::Bool(truth), _) => push_value(out, Value::Bool(truth)),
        (Typed::Time(moment), _) => {
            out.push(b'"');
            push_plain(&mut Pen::new(out), Value::Time(moment));
            out.push(b'"');
        }
        (Typed::Date(day), _) => _ = write!(out, "\"{day}\""),
        (Typed::Decimal(units), ColumnType::Decimal { scale, .. }) => {
            _ = write!(out, "{}", decimal_text(units, scale));
        }
        (Typed::Null | Typed::Decimal(_), _) => push_value(out, Value::Null),
    }
}
