//! Reads the simple columns of a Parquet file by name. Arrays, maps and structs are null.

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow, ensure};
use jiff::SignedDuration;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::values::Values;
use crate::row::Value;
use crate::warehouse::format::parquet::{EPOCH, JULIAN_DAY_OF_EPOCH, SECONDS_IN_DAY};
use crate::warehouse::format::types::decimal_text;
use crate::warehouse::layout::Column;

const BATCH_ROWS: usize = 256;

/// Gives the next row's value to `Values`.
type Cursor<'a> = Box<dyn FnMut(&mut Values) -> Result<()> + 'a>;

pub fn read(mut input: impl Read, columns: &[Column], values: &mut Values) -> Result<()> {
    // The footer comes last, and says where everything else is.
    let mut copy = tempfile::tempfile().context("cannot make a temporary file; set TMPDIR")?;
    std::io::copy(&mut input, &mut copy).context("cannot copy the file to a temporary one")?;
    let file = guarded(|| SerializedFileReader::new(copy))?;
    let stored = file.metadata().file_metadata().schema_descr().columns();
    for index in 0..file.num_row_groups() {
        let group = guarded(|| file.get_row_group(index))?;
        let mut cursors = Vec::new();
        for column in columns {
            let found = stored.iter().position(|stored| {
                stored.max_rep_level() == 0
                    && matches!(stored.path().parts(), [name] if name.eq_ignore_ascii_case(&column.name))
            });
            let reader = found.map(|at| guarded(|| group.get_column_reader(at)).map(|it| (it, &stored[at])));
            cursors.push(reader.transpose()?.map(|(reader, stored)| cursor(reader, stored)));
        }
        for _ in 0..group.metadata().num_rows() {
            for cursor in &mut cursors {
                match cursor {
                    Some(next) => next(values)?,
                    None => values.push(Value::Null),
                }
            }
            values.end_row()?;
        }
    }
    Ok(())
}

/// The library panics on some damaged pages.
fn guarded<T>(decode: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    Ok(catch_unwind(AssertUnwindSafe(decode)).map_err(|_| anyhow!("the Parquet file is damaged"))??)
}

fn cursor(reader: ColumnReader, column: &ColumnDescriptor) -> Cursor<'static> {
    let meaning = Meaning::of(column);
    match reader {
        ColumnReader::BoolColumnReader(from) => batched(from, |truth, to| to.push(Value::Bool(*truth))),
        ColumnReader::Int32ColumnReader(from) => batched(from, move |number, to| {
            meaning.push_int(
                if meaning == Meaning::Unsigned { (*number as u32).into() } else { (*number).into() },
                to,
            );
        }),
        ColumnReader::Int64ColumnReader(from) => batched(from, move |number, to| {
            meaning.push_int(
                if meaning == Meaning::Unsigned { (*number as u64).into() } else { (*number).into() },
                to,
            );
        }),
        // By way of its text, so that 0.1 stays 0.1.
        ColumnReader::FloatColumnReader(from) => {
            batched(from, |number, to| to.push(Value::Text(&number.to_string())))
        }
        ColumnReader::DoubleColumnReader(from) => batched(from, |number, to| {
            if number.is_finite() {
                to.push(Value::Float(*number));
            } else {
                to.push(Value::Text(&number.to_string()));
            }
        }),
        ColumnReader::Int96ColumnReader(from) => batched(from, |time, to| {
            let word = |index: usize| i128::from(time.data()[index]);
            let second = (word(2) - i128::from(JULIAN_DAY_OF_EPOCH)) * i128::from(SECONDS_IN_DAY);
            to.push_time(second * 1_000_000_000 + (word(1) << 32) + word(0), true);
        }),
        ColumnReader::ByteArrayColumnReader(from) => {
            batched(from, move |bytes, to| meaning.push_bytes(bytes.data(), to))
        }
        ColumnReader::FixedLenByteArrayColumnReader(from) => {
            batched(from, move |bytes, to| meaning.push_bytes(bytes.data(), to))
        }
    }
}

fn batched<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    push: impl Fn(&T::T, &mut Values) + 'static,
) -> Cursor<'static> {
    let (mut levels, mut present) = (Vec::new(), Vec::new());
    let (mut rows, mut row, mut next) = (0, 0, 0);
    Box::new(move |values| {
        if row == rows {
            levels.clear();
            present.clear();
            (rows, ..) = guarded(|| reader.read_records(BATCH_ROWS, Some(&mut levels), None, &mut present))?;
            ensure!(rows > 0, "a column ends before its row group does");
            (row, next) = (0, 0);
        }
        // A required column has no levels.
        if levels.get(row) == Some(&0) {
            values.push(Value::Null);
        } else {
            push(present.get(next).context("a column has too few values")?, values);
            next += 1;
        }
        row += 1;
        Ok(())
    })
}

/// What a column's numbers or bytes stand for.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Plain,
    Unsigned,
    Date,
    Decimal { scale: u8 },
    Time { nanoseconds: i128, is_utc: bool },
}

impl Meaning {
    fn of(column: &ColumnDescriptor) -> Self {
        if let Some(LogicalType::Timestamp(time)) = column.logical_type_ref() {
            let nanoseconds = match time.unit {
                TimeUnit::MILLIS => 1_000_000,
                TimeUnit::MICROS => 1_000,
                TimeUnit::NANOS => 1,
            };
            return Self::Time { nanoseconds, is_utc: time.is_adjusted_to_u_t_c };
        }
        match column.converted_type() {
            ConvertedType::TIMESTAMP_MILLIS => Self::Time { nanoseconds: 1_000_000, is_utc: true },
            ConvertedType::TIMESTAMP_MICROS => Self::Time { nanoseconds: 1_000, is_utc: true },
            ConvertedType::UINT_32 | ConvertedType::UINT_64 => Self::Unsigned,
            ConvertedType::DATE => Self::Date,
            ConvertedType::DECIMAL => Self::Decimal { scale: column.type_scale().clamp(0, 38) as u8 },
            _ => Self::Plain,
        }
    }

    fn push_int(self, number: i128, to: &mut Values) {
        match (self, i64::try_from(number)) {
            (Self::Plain | Self::Unsigned, Ok(number)) => to.push(Value::Int(number)),
            (Self::Time { nanoseconds, is_utc }, _) => to.push_time(number * nanoseconds, is_utc),
            (Self::Decimal { scale }, _) => to.push(Value::Text(&decimal_text(number, scale).to_string())),
            (Self::Date, Ok(days)) => {
                let day = EPOCH.checked_add(SignedDuration::from_secs(days.saturating_mul(SECONDS_IN_DAY)));
                let text =
                    day.map_or_else(|_| format!("{days} days after 1970-01-01"), |day| day.to_string());
                to.push(Value::Text(&text));
            }
            (_, Err(_)) => to.push(Value::Text(&number.to_string())),
        }
    }

    fn push_bytes(self, bytes: &[u8], to: &mut Values) {
        match (self, bytes) {
            // Bytes before the last 16 only repeat the sign.
            (Self::Decimal { .. }, [first, rest @ ..]) => {
                let units =
                    rest.iter().fold(i128::from(*first as i8), |units, byte| units << 8 | i128::from(*byte));
                self.push_int(units, to);
            }
            (Self::Decimal { .. }, _) => to.push(Value::Null),
            _ => to.push_bytes(bytes),
        }
    }
}
