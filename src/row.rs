//! A parsed row, and the schema that gives each of its fields a fixed slot.

use std::fmt::NumBuffer;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::position::RowId;
use crate::record::Record;
use crate::scan::short_number;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    String,
    /// 64 bits.
    Int,
    /// 64 bits, and always finite.
    Float,
    Bool,
    Timestamp,
    /// A string that holds an IP address.
    Ip,
    /// A string of prose, worth full-text search.
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// From the record, its path, a constant or a rule: in documents and the default columns.
    Data,
    /// `host`, `stream`, `offset`, `line` or `row_id`: written only where it is named.
    BuiltIn,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    pub role: Role,
}

/// An index into [`Schema::fields`] and [`Row::cells`].
pub type FieldId = usize;

#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub fields: Vec<Field>,
}

impl Schema {
    /// Letter case is ignored where no name matches exactly, as Hive ignores it.
    pub fn find(&self, name: &str) -> Option<FieldId> {
        let position =
            |same: fn(&str, &str) -> bool| self.fields.iter().position(|field| same(&field.name, name));
        position(str::eq).or_else(|| position(str::eq_ignore_ascii_case))
    }

    pub fn data_fields(&self) -> impl Iterator<Item = (FieldId, &Field)> {
        self.fields.iter().enumerate().filter(|(_, field)| field.role == Role::Data)
    }
}

/// An instant, with its reading in the pipeline's zone worked out once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub instant: Timestamp,
    pub local: DateTime,
    pub offset_seconds: i32,
    /// `local` as `2026-03-14 18:05:00`.
    pub text: [u8; 19],
}

impl Moment {
    /// `None` outside the years 1 to 9999.
    pub fn new(instant: Timestamp, zone: &TimeZone) -> Option<Self> {
        let offset = zone.to_offset(instant);
        let local = offset.to_datetime(instant);
        let year = u16::try_from(local.year()).ok().filter(|year| *year > 0)?;
        let mut text = *b"0000-00-00 00:00:00";
        let pairs = [
            (0, (year / 100) as i8),
            (2, (year % 100) as i8),
            (5, local.month()),
            (8, local.day()),
            (11, local.hour()),
            (14, local.minute()),
            (17, local.second()),
        ];
        for (at, pair) in pairs {
            text[at] += pair as u8 / 10;
            text[at + 1] += pair as u8 % 10;
        }
        Some(Self { instant, local, offset_seconds: offset.seconds(), text })
    }

    pub fn day(&self) -> Date {
        self.local.date()
    }
}

/// A stored value. Text is a range, so that the cells outlive the record and are reused.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    #[default]
    Null,
    /// Within [`Row::text`].
    Text(Range<u32>),
    /// An int that [`Row::text`] spells as an encoder would, which spares reading and writing its digits.
    Digits(Range<u32>),
    /// Within [`Row::made`].
    Made(Range<u32>),
    Int(i64),
    Float(f64),
    Bool(bool),
    /// An index into [`Row::moments`].
    Time(u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Text(&'a str),
    Int(i64),
    Float(f64),
    Bool(bool),
    Time(&'a Moment),
}

/// A view of one row, valid until the next record is transformed.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub record: Record<'a>,
    pub origin: crate::position::Origin,
    pub time: Option<&'a Moment>,
    pub cells: &'a [Cell],
    /// The record as UTF-8, after rewriting.
    pub text: &'a str,
    /// Text that is not a slice of the record: constants, unescaped and computed values.
    pub made: &'a str,
    pub moments: &'a [Moment],
    /// No `Cell::Text` holds a byte below 0x20, a backslash or a double quote, so encoders need not look.
    /// False promises nothing.
    pub plain: bool,
}

impl Cell {
    /// The arguments are the [`Row`] fields of the same names.
    #[inline(always)]
    pub fn value<'a>(&self, text: &'a str, made: &'a str, moments: &'a [Moment]) -> Value<'a> {
        match self {
            Cell::Null => Value::Null,
            Cell::Text(at) => Value::Text(&text[at.start as usize..at.end as usize]),
            Cell::Made(at) => Value::Text(&made[at.start as usize..at.end as usize]),
            Cell::Int(number) => Value::Int(*number),
            Cell::Digits(at) => Value::Int(short_number(text.as_bytes(), at)),
            Cell::Float(number) => Value::Float(*number),
            Cell::Bool(truth) => Value::Bool(*truth),
            Cell::Time(index) => Value::Time(&moments[usize::from(*index)]),
        }
    }
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub fn get(&self, field: FieldId) -> Value<'a> {
        self.cells[field].value(self.text, self.made, self.moments)
    }

    #[inline]
    pub fn id(&self) -> RowId {
        RowId::new(self.origin, self.record.offset, self.record.chain)
    }
}

impl Value<'_> {
    /// Appends the value as people read it. Null appends nothing.
    pub fn push_to(&self, out: &mut String) {
        use std::fmt::Write;
        match self {
            Value::Null => {}
            Value::Text(text) => out.push_str(text),
            Value::Int(number) => out.push_str(number.format_into(&mut NumBuffer::new())),
            Value::Float(number) => _ = write!(out, "{number}"),
            Value::Bool(truth) => _ = write!(out, "{truth}"),
            Value::Time(moment) => out.extend(moment.text.map(char::from)),
        }
    }
}
