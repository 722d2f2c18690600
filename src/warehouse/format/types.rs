//! Hive's column types, and values converted to fit them. A conversion is exact or it fails,
//! except that fractions round to a `float` or `decimal` column's precision, and times to days or seconds.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use crate::pen::Pen;
use crate::row::{Moment, Value};
use crate::warehouse::layout::Column;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    String,
    Binary,
    Int {
        bits: u8,
    },
    Float,
    Double,
    Boolean,
    Timestamp,
    Date,
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// An array, a map or a struct, which no field can fill.
    Other,
}

/// A value of a column's own type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Typed<'a> {
    Null,
    Text(&'a str),
    Int(i64),
    Float(f64),
    Bool(bool),
    Time(&'a Moment),
    Date(Date),
    /// In units of the column's last decimal place.
    Decimal(i128),
}

impl ColumnType {
    pub fn of(column: &Column) -> Self {
        let spelling = column.hive_type.to_ascii_lowercase();
        let mut words = spelling.split(['(', ',', ')']).map(str::trim);
        match words.next().unwrap_or_default() {
            "string" | "varchar" | "char" => Self::String,
            "binary" => Self::Binary,
            "tinyint" => Self::Int { bits: 8 },
            "smallint" => Self::Int { bits: 16 },
            "int" | "integer" => Self::Int { bits: 32 },
            "bigint" => Self::Int { bits: 64 },
            "float" => Self::Float,
            "double" => Self::Double,
            "boolean" => Self::Boolean,
            "timestamp" => Self::Timestamp,
            "date" => Self::Date,
            "decimal" => {
                let mut number = |default| words.next().and_then(|word| word.parse().ok()).unwrap_or(default);
                match (number(10), number(0)) {
                    (precision @ 1..=38, scale) if scale <= precision => Self::Decimal { precision, scale },
                    _ => Self::Other,
                }
            }
            _ => Self::Other,
        }
    }
}

/// Converts values to their columns' types, and holds the last result.
#[derive(Clone, Debug)]
pub struct Converter {
    /// For text that spells a time with no offset.
    pub zone: TimeZone,
    text: String,
    moment: Option<Moment>,
}

impl Converter {
    pub fn new(zone: TimeZone) -> Self {
        Self { zone, text: String::new(), moment: None }
    }

    /// `value` in the type `to`, or null, which adds one to `altered`.
    #[inline]
    pub fn fit<'a>(&'a mut self, value: Value<'a>, to: ColumnType, altered: &mut u64) -> Typed<'a> {
        match (to, value) {
            (_, Value::Null) => Typed::Null,
            (ColumnType::String, Value::Text(text)) => Typed::Text(text),
            (ColumnType::Int { bits: 64 }, Value::Int(number)) => Typed::Int(number),
            (ColumnType::Timestamp, Value::Time(moment)) => Typed::Time(moment),
            _ => self.convert(value, to).unwrap_or_else(|| {
                *altered += 1;
                Typed::Null
            }),
        }
    }

    fn convert<'a>(&'a mut self, value: Value<'a>, to: ColumnType) -> Option<Typed<'a>> {
        let scratch = &mut self.text;
        match (to, value) {
            (ColumnType::String | ColumnType::Binary, _) => Some(Typed::Text(as_text(value, scratch))),
            (_, Value::Text("")) => Some(Typed::Null),
            (ColumnType::Int { bits }, _) => {
                as_int(value).filter(|number| matches!(number >> (bits - 1), 0 | -1)).map(Typed::Int)
            }
            (ColumnType::Float, _) => {
                as_float(value).filter(|number| (*number as f32).is_finite()).map(Typed::Float)
            }
            (ColumnType::Double, _) => as_float(value).map(Typed::Float),
            (ColumnType::Boolean, _) => as_bool(as_text(value, scratch)).map(Typed::Bool),
            (ColumnType::Timestamp, Value::Text(text)) => {
                Some(Typed::Time(self.moment.insert(as_time(text, &self.zone)?)))
            }
            (ColumnType::Date, Value::Time(moment)) => Some(Typed::Date(moment.day())),
            (ColumnType::Date, Value::Text(text)) => Some(Typed::Date(as_time(text, &self.zone)?.day())),
            (ColumnType::Decimal { precision, scale }, _) => {
                as_decimal(as_text(value, scratch), precision, scale).map(Typed::Decimal)
            }
            (ColumnType::Timestamp | ColumnType::Date | ColumnType::Other, _) => None,
        }
    }
}

fn as_time(text: &str, zone: &TimeZone) -> Option<Moment> {
    // The usual form has no offset, and is spared a failed attempt to find one.
    let is_usual = text.len() == "2026-03-14 18:05:00".len() && text.as_bytes()[16] == b':';
    let with_offset = if is_usual { None } else { text.parse().ok() };
    let instant = with_offset.or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok())?;
    Moment::new(instant, zone)
}

fn as_text<'a>(value: Value<'a>, scratch: &'a mut String) -> &'a str {
    if let Value::Text(text) = value {
        return text;
    }
    let mut bytes = std::mem::take(scratch).into_bytes();
    bytes.clear();
    push_plain(&mut Pen::new(&mut bytes), value);
    *scratch = String::from_utf8(bytes).unwrap_or_default();
    scratch
}

/// Appends a value as Hive's text tables spell it, with no escapes. Null appends nothing.
#[inline(always)]
pub fn push_plain(pen: &mut Pen, value: Value) {
    use std::io::Write;
    match value {
        Value::Null => {}
        Value::Text(text) => pen.extend(text.as_bytes()),
        Value::Int(number) => crate::json::push_int(pen, number),
        Value::Float(number) => pen.lend(|out| _ = write!(out, "{number}")),
        Value::Bool(truth) => pen.extend(if truth { b"true" } else { b"false" }),
        Value::Time(moment) => {
            pen.extend(&moment.text);
            crate::json::push_fraction(pen, moment.local.subsec_nanosecond());
        }
    }
}

fn as_int(value: Value) -> Option<i64> {
    match value {
        Value::Text(text) => text.parse().ok(),
        Value::Int(number) => Some(number),
        Value::Float(number) => {
            (number.fract() == 0.0 && number.abs() < i64::MAX as f64).then_some(number as i64)
        }
        Value::Bool(truth) => Some(truth.into()),
        Value::Time(moment) => Some(moment.instant.as_second()),
        Value::Null => None,
    }
}

fn as_float(value: Value) -> Option<f64> {
    match value {
        Value::Text(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
        Value::Float(number) => Some(number),
        _ => as_int(value).map(|number| number as f64),
    }
}

fn as_bool(text: &str) -> Option<bool> {
    let is = |word, digit| text.eq_ignore_ascii_case(word) || text == digit;
    (is("true", "1") || is("false", "0")).then(|| is("true", "1"))
}

/// Rounds half away from zero, as Hive does.
fn as_decimal(text: &str, precision: u8, scale: u8) -> Option<i128> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let all_digits = || whole.bytes().chain(fraction.bytes());
    if all_digits().next().is_none() || !all_digits().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let mut padded = all_digits().chain(std::iter::repeat(b'0'));
    let mut kept = padded.by_ref().take(whole.len() + usize::from(scale));
    let units =
        kept.try_fold(0_i128, |units, digit| units.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    let units = units.checked_add((padded.next() >= Some(b'5')).into())?;
    (units < 10_i128.pow(precision.into())).then_some(if text.starts_with('-') { -units } else { units })
}

/// Prints `units` of the last of `scale` decimal places.
pub fn decimal_text(units: i128, scale: u8) -> impl std::fmt::Display {
    std::fmt::from_fn(move |out| {
        let one = 10_u128.pow(scale.into());
        write!(out, "{}{}", if units < 0 { "-" } else { "" }, units.unsigned_abs() / one)?;
        if scale > 0 {
            write!(out, ".{:01$}", units.unsigned_abs() % one, usize::from(scale))?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_round_half_away_from_zero_and_refuse_to_overflow() {
        for (text, precision, scale, expected) in [
            ("1.005", 5, 2, Some("1.01")),
            ("-1.005", 5, 2, Some("-1.01")),
            ("-0.004", 5, 2, Some("0.00")),
            ("-.05", 5, 2, Some("-0.05")),
            ("+7.", 1, 0, Some("7")),
            ("999.994", 5, 2, Some("999.99")),
            ("999.995", 5, 2, None),
            (&"9".repeat(38), 38, 0, Some(&*"9".repeat(38))),
            (&"9".repeat(60), 38, 0, None),
            (".", 5, 2, None),
            ("1.2.3", 5, 2, None),
            ("--1", 5, 2, None),
        ] {
            let printed =
                as_decimal(text, precision, scale).map(|units| decimal_text(units, scale).to_string());
            assert_eq!(printed.as_deref(), expected, "{text}");
        }
    }
}
