//! Reads a table's file back as rows, in bounded memory, whether logferry, Hive or Spark wrote it.
//!
//! Damage that the file's format can show is an error, never fewer rows.

mod codec;
mod lines;
mod parquet;
mod values;

use std::io::Read;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;

pub use self::codec::decompress;
use self::values::Values;
use crate::row::Value;
use crate::warehouse::layout::{Format, Layout};

/// Takes one row: a value for each of the layout's columns.
pub type EachRow<'a> = &'a mut dyn FnMut(&[Value]) -> Result<()>;

/// Gives `each` every row of the file called `name`, whose extension names its codec.
///
/// A value has its column's type. One that does not fit it comes as text, as do dates, decimals, binaries
/// (in base64) and the times that no `Moment` holds (in RFC 3339). Times are read in `zone` where the file
/// gives no offset. A `raw` row is one line, less its ending.
pub fn read_rows(
    name: &str,
    input: Box<dyn Read + Send>,
    layout: &Layout,
    zone: &TimeZone,
    each: EachRow,
) -> Result<()> {
    let mut values = Values::new(&layout.columns, zone, each);
    let read = || match layout.format {
        Format::Text => lines::read_text(decompress(name, input)?, &layout.text, &mut values),
        Format::Json => lines::read_json(decompress(name, input)?, &layout.columns, &mut values),
        Format::Raw => lines::read_raw(decompress(name, input)?, &mut values),
        Format::Parquet => parquet::read(input, &layout.columns, &mut values),
    };
    read().with_context(|| format!("reading the rows of {name:?}"))
}
