//! The form in which rows wait for their row group. It is never stored.
//!
//! Each value is a byte, 0 for null and 1 otherwise, and then the value in Parquet's plain encoding.

use jiff::civil::Date;

use super::schema::decimal_length;
use crate::row::{Moment, Row, Value};
use crate::warehouse::format::Slot;
use crate::warehouse::format::types::{ColumnType, Converter, Typed};

pub const EPOCH: Date = Date::constant(1970, 1, 1);
pub const JULIAN_DAY_OF_EPOCH: i64 = 2_440_588;
pub const SECONDS_IN_DAY: i64 = 86_400;

#[derive(Clone, Debug)]
pub struct Encoder {
    slots: Vec<Slot>,
}

impl Encoder {
    pub fn new(slots: Vec<Slot>) -> Self {
        Self { slots }
    }

    #[inline]
    pub fn append(&self, row: &Row, out: &mut Vec<u8>, converter: &mut Converter, altered: &mut u64) {
        for Slot { field, column_type } in &self.slots {
            let value = field.map_or(Value::Null, |field| row.get(field));
            let value = converter.fit(value, *column_type, altered);
            if *column_type != ColumnType::Other {
                push(out, value, *column_type);
            }
        }
    }
}

#[inline]
fn push(out: &mut Vec<u8>, value: Typed, column_type: ColumnType) {
    out.push((!matches!(value, Typed::Null)).into());
    match (value, column_type) {
        (Typed::Null, _) => {}
        (Typed::Text(text), _) => {
            out.extend_from_slice(&(text.len() as u32).to_le_bytes());
            out.extend_from_slice(text.as_bytes());
        }
        (Typed::Int(number), ColumnType::Int { bits: 64 }) => out.extend_from_slice(&number.to_le_bytes()),
        (Typed::Int(number), _) => out.extend_from_slice(&(number as i32).to_le_bytes()),
        (Typed::Float(number), ColumnType::Float) => out.extend_from_slice(&(number as f32).to_le_bytes()),
        (Typed::Float(number), _) => out.extend_from_slice(&number.to_le_bytes()),
        (Typed::Bool(truth), _) => out.push(truth.into()),
        (Typed::Time(moment), _) => push_int96(out, moment),
        (Typed::Date(day), _) => {
            let days = day.duration_since(EPOCH).as_secs() / SECONDS_IN_DAY;
            out.extend_from_slice(&(days as i32).to_le_bytes());
        }
        (Typed::Decimal(units), ColumnType::Decimal { precision, .. }) => {
            out.extend_from_slice(&units.to_be_bytes()[16 - decimal_length(precision)..]);
        }
        (Typed::Decimal(_), _) => unreachable!("only a decimal column gives decimals"),
    }
}

/// Nanoseconds into the day, then the Julian day, both in UTC.
#[inline]
fn push_int96(out: &mut Vec<u8>, moment: &Moment) {
    // Before 1970 the fraction counts backwards.
    let fraction = i64::from(moment.instant.subsec_nanosecond());
    let second = moment.instant.as_second() - i64::from(fraction < 0);
    let nanosecond = second.rem_euclid(SECONDS_IN_DAY) * 1_000_000_000 + fraction.rem_euclid(1_000_000_000);
    let day = second.div_euclid(SECONDS_IN_DAY) + JULIAN_DAY_OF_EPOCH;
    out.extend_from_slice(&nanosecond.to_le_bytes());
    out.extend_from_slice(&(day as i32).to_le_bytes());
}
