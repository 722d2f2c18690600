//! Gathers one row at a time, giving each value its column's type.

use std::fmt::{Display, Write};
use std::ops::Range;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::EachRow;
use crate::pen::Pen;
use crate::row::{Moment, Value};
use crate::warehouse::format::parquet::EPOCH;
use crate::warehouse::format::types::{ColumnType, Converter, Typed, decimal_text, push_plain};
use crate::warehouse::layout::Column;

/// The offsets of the zones in which a day ends last and begins first.
const OUTERMOST_OFFSETS: [Offset; 2] = [Offset::constant(-12), Offset::constant(14)];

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
        let (start, mut misfits) = (self.text.len(), 0);
        let mut keep = |text: &dyn Display| {
            let _ = write!(self.text, "{text}");
            Kept::Text(start..self.text.len())
        };
        self.row.push(match (self.converter.fit(value, column_type, &mut misfits), column_type) {
            (Typed::Text(text), _) => keep(&text),
            (Typed::Date(day), _) => keep(&day),
            (Typed::Decimal(units), ColumnType::Decimal { scale, .. }) => keep(&decimal_text(units, scale)),
            (Typed::Int(number), _) => Kept::Other(Value::Int(number)),
            (Typed::Float(number), _) => Kept::Other(Value::Float(number)),
            (Typed::Bool(truth), _) => Kept::Other(Value::Bool(truth)),
            (Typed::Time(moment), _) => Kept::Time(*moment),
            (Typed::Null | Typed::Decimal(_), _) => Kept::Other(Value::Null),
        });
        if misfits > 0 {
            self.keep_misfit(value, column_type);
        }
    }

    /// Hive reads more than `Converter` does, so the value takes the place of the null that it became.
    fn keep_misfit(&mut self, value: Value, column_type: ColumnType) {
        let mut plain = Vec::new();
        push_plain(&mut Pen::new(&mut plain), value);
        let plain = String::from_utf8_lossy(&plain);
        let time = Pieces::parse(&*plain).ok().filter(|_| column_type == ColumnType::Timestamp).map(|time| {
            let local = time.date().to_datetime(time.time().unwrap_or_default());
            rfc3339(local, time.to_numeric_offset().unwrap_or_else(|| self.offset_at(local)))
        });
        let start = self.text.len();
        self.text.push_str(time.as_deref().unwrap_or(&plain));
        self.row.pop();
        self.row.push(Kept::Text(start..self.text.len()));
    }

    /// A field of a text file, where Hive takes a `binary` for base64 if it looks like that.
    pub fn push_field(&mut self, bytes: &[u8]) {
        let is_base64 = || bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/-_=".contains(byte));
        if self.is_binary_next() && is_base64() {
            self.push(Value::Text(&String::from_utf8_lossy(bytes)));
        } else {
            self.push_bytes(bytes);
        }
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) {
        if self.is_binary_next() {
            self.push(Value::Text(&BASE64_STANDARD.encode(bytes)));
        } else {
            self.push(Value::Text(&String::from_utf8_lossy(bytes)));
        }
    }

    fn is_binary_next(&self) -> bool {
        self.types.get(self.row.len()) == Some(&ColumnType::Binary)
    }

    /// Fills the next column with the time that lies `nanoseconds` after 1970 began.
    pub fn push_time(&mut self, nanoseconds: i128, is_utc: bool) {
        let zone = &self.converter.zone;
        let instant = Timestamp::from_nanosecond(nanoseconds).ok();
        let local = |instant| zone.to_timestamp(TimeZone::UTC.to_datetime(instant)).ok();
        let instant = if is_utc { instant } else { instant.and_then(local) };
        match instant.and_then(|instant| Moment::new(instant, zone)) {
            Some(moment) => self.push(Value::Time(&moment)),
            None => {
                let text = self.outermost_time(nanoseconds, is_utc);
                self.push(Value::Text(&text.unwrap_or_else(|| format!("{nanoseconds} ns after 1970-01-01"))));
            }
        }
    }

    /// A time that no `Moment` holds, with the first offset that puts it in the years 1 to 9999.
    fn outermost_time(&self, nanoseconds: i128, is_utc: bool) -> Option<String> {
        let since = SignedDuration::try_from_nanos_i128(nanoseconds)?;
        let own = self.offset_at(if nanoseconds < 0 { DateTime::ZERO } else { DateTime::MAX });
        [own, Offset::UTC].into_iter().chain(OUTERMOST_OFFSETS).find_map(|offset| {
            let shift = SignedDuration::from_secs(if is_utc { offset.seconds().into() } else { 0 });
            let local = DateTime::from(EPOCH).checked_add(since.checked_add(shift)?).ok()?;
            (local.year() > 0).then(|| rfc3339(local, offset))
        })
    }

    fn offset_at(&self, local: DateTime) -> Offset {
        self.converter.zone.to_offset(Offset::UTC.to_timestamp(local).unwrap_or(Timestamp::MAX))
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

fn rfc3339(local: DateTime, offset: Offset) -> String {
    if offset == Offset::UTC {
        format!("{local}Z")
    } else {
        Pieces::from(local).with_offset(offset).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(hive_type: &str, zone: &str, push: impl FnOnce(&mut Values)) -> String {
        let mut text = Vec::new();
        let mut each = |row: &[Value]| {
            push_plain(&mut Pen::new(&mut text), row[0]);
            Ok(())
        };
        let columns = [Column { name: "c".into(), hive_type: hive_type.into() }];
        let mut values = Values::new(&columns, &TimeZone::get(zone).unwrap(), &mut each);
        push(&mut values);
        values.end_row().unwrap();
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn no_field_that_hive_reads_becomes_null() {
        for (hive_type, field, wanted) in [
            ("date", &b"9999-12-31"[..], "9999-12-31"),
            ("timestamp", b"9999-12-31 23:59:59.5", "9999-12-31T23:59:59.5+08:00"),
            ("double", b"NaN", "NaN"),
            ("decimal(20,10)", b"1E-8", "1E-8"),
            ("binary", b"AP8=", "AP8="),
            ("binary", b"\0\xff", "AP8="),
        ] {
            assert_eq!(read(hive_type, "Asia/Shanghai", |values| values.push_field(field)), wanted);
        }
    }

    #[test]
    fn the_last_second_of_9999_keeps_its_instant_in_any_zone() {
        const LAST: i128 = 253_402_300_799;
        for (second, is_utc, zone, wanted) in [
            (LAST, true, "UTC", "9999-12-31T23:59:59Z"),
            (LAST, true, "Asia/Shanghai", "9999-12-31T23:59:59Z"),
            (LAST, false, "Asia/Shanghai", "9999-12-31T23:59:59+08:00"),
            (LAST + 5 * 3600, true, "America/New_York", "9999-12-31T23:59:59-05:00"),
            (LAST + 5 * 3600, true, "UTC", "9999-12-31T16:59:59-12:00"),
        ] {
            let time = read("timestamp", zone, |values| values.push_time(second * 1_000_000_000, is_utc));
            assert_eq!(time, wanted);
        }
    }
}
