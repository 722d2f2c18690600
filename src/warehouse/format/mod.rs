//! The contents of table files: rows are encoded, then packed into a file, and can be read back.
//!
//! No value can add a row or a column. A value that a table cannot hold unchanged is counted.

mod codec;
mod jobs;
mod json;
mod packer;
mod parquet;
pub mod read;
mod text;
pub mod types;

use jiff::tz::TimeZone;

pub use self::packer::{Packer, Sink, Threads};
use self::types::{ColumnType, Converter};
use crate::config::warehouse::Compression;
use crate::row::{FieldId, Row, Schema};
use crate::warehouse::layout::{Format, Layout};

/// The end of a file's name, by which Hadoop chooses the codec.
pub fn extension(format: Format, compression: Compression) -> &'static str {
    let [none, gzip, snappy, zstd] = match format {
        Format::Text => [".tsv", ".tsv.gz", ".tsv.snappy", ".tsv.zst"],
        Format::Json => [".json", ".json.gz", ".json.snappy", ".json.zst"],
        Format::Raw => [".log", ".log.gz", ".log.snappy", ".log.zst"],
        Format::Parquet => return ".parquet",
    };
    match compression {
        Compression::None => none,
        Compression::Gzip => gzip,
        Compression::Snappy => snappy,
        Compression::Zstd => zstd,
    }
}

/// Turns rows into the bytes that a [`Packer`] of the same layout takes.
#[derive(Clone, Debug)]
pub struct Encoder {
    format: FormatEncoder,
    converter: Converter,
    altered: u64,
}

#[derive(Clone, Debug)]
enum FormatEncoder {
    Text(text::Encoder),
    Json(json::Encoder),
    Parquet(parquet::Encoder),
    Raw,
}

/// A column of the table, with the field that fills it.
#[derive(Clone, Copy, Debug)]
struct Slot {
    field: Option<FieldId>,
    column_type: ColumnType,
}

impl Encoder {
    /// Columns take the field of their name, in any letter case, and are null where there is none.
    pub fn new(layout: &Layout, schema: &Schema) -> Self {
        let slots = layout
            .columns
            .iter()
            .map(|column| Slot { field: schema.find(&column.name), column_type: ColumnType::of(column) })
            .collect();
        let format = match layout.format {
            Format::Text => FormatEncoder::Text(text::Encoder::new(slots, &layout.text)),
            Format::Json => FormatEncoder::Json(json::Encoder::new(slots, &layout.columns)),
            Format::Parquet => FormatEncoder::Parquet(parquet::Encoder::new(slots)),
            Format::Raw => FormatEncoder::Raw,
        };
        Self { format, converter: Converter::new(TimeZone::UTC), altered: 0 }
    }

    /// Sets the zone, UTC by default, of a string field whose time has no offset and goes into an
    /// existing table's `timestamp` column.
    pub fn in_zone(mut self, zone: TimeZone) -> Self {
        self.converter.zone = zone;
        self
    }

    #[inline]
    pub fn append(&mut self, row: &Row, out: &mut Vec<u8>) {
        match &mut self.format {
            FormatEncoder::Text(encoder) => encoder.append(row, out, &mut self.altered),
            FormatEncoder::Json(encoder) => encoder.append(row, out, &mut self.converter, &mut self.altered),
            FormatEncoder::Parquet(encoder) => {
                encoder.append(row, out, &mut self.converter, &mut self.altered)
            }
            FormatEncoder::Raw => out.extend_from_slice(row.record.bytes),
        }
    }

    /// How many values, since the last call, an existing table could not hold as they were: a separator
    /// became a space, or the value became null.
    pub fn take_altered(&mut self) -> u64 {
        std::mem::take(&mut self.altered)
    }
}
