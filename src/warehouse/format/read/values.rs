//! Gathers one row at a time, giving each value its column's type.

use std::fmt::{Display, Write};
use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::EachRow;
use crate::row::{Moment, Value};
use crate::warehouse::format::types::{ColumnType, Converter, Typed, decimal_text};
use crate::warehouse::layout::Column;

pub struct Values<'a> {
    types: Vec<ColumnType>,
    converter: Converter,
    each: EachRow<'a>,
    row: Vec<Kept>,
    text: String,
}

enum Kept {
    /// Within `Values::text`.
    Text(Range<usize>),
    Time(Moment),
    Other(Value<'static>),
}

impl<'a> Values<'a> {
    pub fn new(columns: &[Column], zone: &TimeZone, each: EachRow<'a>) -> Self {
        let types = columns.iter().map(ColumnType::of).collect();
        Self { types, converter: Converter::new(zone.clone()), each, row: Vec::new(), text: String::new() }
    }

    /// Fills the next column. As in Hive, values past the last column are dropped.
    pub fn push(&mut self, value: Value) {
        let Some(&column_type) = self.types.get(self.row.len()) else { return };
        // The text of an array, a map or a struct is more use than null.
        let column_type = if column_type == ColumnType::Other { ColumnType::String } else { column_type };
        let start = self.text.len();
        let mut keep = |text: &dyn Display| {
            let _ = write!(self.text, "{text}");
            Kept::Text(start..self.text.len())
        };
        self.row.push(match (self.converter.fit(value, column_type, &mut 0), column_type) {
            (Typed::Text(text), _) => keep(&text),
            (Typed::Date(day), _) => keep(&day),
            (Typed::Decimal(units), ColumnType::Decimal { scale, .. }) => keep(&decimal_text(units, scale)),
            (Typed::Int(number), _) => Kept::Other(Value::Int(number)),
            (Typed::Float(number), _) => Kept::Other(Value::Float(number)),
            (Typed::Bool(truth), _) => Kept::Other(Value::Bool(truth)),
            (Typed::Time(moment), _) => Kept::Time(*moment),
            (Typed::Null | Typed::Decimal(_), _) => Kept::Other(Value::Null),
        });
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.push(Value::Text(&String::from_utf8_lossy(bytes)));
    }

    /// Fills the next column with a time, or with null if it is outside the years 1 to 9999.
    pub fn push_time(&mut self, nanoseconds: i128, is_utc: bool) {
        let zone = &self.converter.zone;
        let instant = Timestamp::from_nanosecond(nanoseconds).ok();
        let local = |instant| zone.to_timestamp(TimeZone::UTC.to_datetime(instant)).ok();
        let instant = if is_utc { instant } else { instant.and_then(local) };
        let moment = instant.and_then(|instant| Moment::new(instant, zone));
        self.push(moment.as_ref().map_or(Value::Null, Value::Time));
    }

    /// Hands the row on. Columns that got no value are null.
    pub fn end_row(&mut self) -> Result<()> {
        self.row.resize_with(self.types.len(), || Kept::Other(Value::Null));
        let row = self.row.iter().map(|kept| match kept {
            Kept::Text(at) => Value::Text(&self.text[at.clone()]),
            Kept::Time(moment) => Value::Time(moment),
            Kept::Other(value) => *value,
        });
        (self.each)(&row.collect::<Vec<_>>())?;
        self.row.clear();
        self.text.clear();
        Ok(())
    }
}
