//! Rows made up without a parser, and the files that they become.

use std::io::Cursor;

use anyhow::Result;
use jiff::tz::TimeZone;
use logferry::config::warehouse::Compression;
use logferry::record::Record;
use logferry::row::{Cell, Field, Kind, Moment, Role, Row, Schema, Value};
use logferry::warehouse::format::read::read_rows;
use logferry::warehouse::format::{Encoder, Packer, Threads, extension};
use logferry::warehouse::layout::{Column, Format, Layout, TextRules};

pub const CODECS: [Compression; 4] =
    [Compression::None, Compression::Gzip, Compression::Snappy, Compression::Zstd];

/// Not UTC, so that a local time mistaken for an instant shows.
pub const ZONE: &str = "Asia/Shanghai";

/// Values that break a careless encoder.
pub const AWKWARD: [&str; 16] = [
    "a\tb",
    "a\rb",
    "a\nb",
    "\r\n",
    "\\",
    "end\\",
    r"\N",
    r"\\N",
    r"\n\t",
    "",
    " ",
    "NULL",
    "\"'",
    "\0\x01\x02",
    "中文日志",
    "😀\u{2028}é",
];

pub fn zone() -> TimeZone {
    TimeZone::get(ZONE).unwrap()
}

/// A [`Value`] that owns its contents.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Null,
    Text(String),
    Int(i64),
    Float(f64),
    Bool(bool),
    Time(Moment),
}

pub fn text(text: &str) -> Datum {
    Datum::Text(text.to_owned())
}

/// `local` is read in [`ZONE`].
pub fn time(local: &str) -> Datum {
    Datum::Time(Moment::new(zone().to_timestamp(local.parse().unwrap()).unwrap(), &zone()).unwrap())
}

pub fn schema(fields: &[(&str, Kind)]) -> Schema {
    let field = |(name, kind): &(&str, Kind)| Field { name: name.to_string(), kind: *kind, role: Role::Data };
    Schema { fields: fields.iter().map(field).collect() }
}

pub fn layout(format: Format, schema: &Schema) -> Layout {
    let columns = schema.fields.iter().map(|field| Column::new(&field.name, field.kind)).collect();
    Layout { format, columns, partition_keys: Vec::new(), text: TextRules::default() }
}

/// The row's event time is its first time, and its record is its texts end to end.
pub fn with_row<T>(data: &[Datum], use_row: impl FnOnce(&Row) -> T) -> T {
    let (mut text, mut moments) = (String::new(), Vec::new());
    let cell = |datum: &Datum| match datum {
        Datum::Null => Cell::Null,
        Datum::Text(value) => {
            text.push_str(value);
            Cell::Text((text.len() - value.len()) as u32..text.len() as u32)
        }
        Datum::Int(number) => Cell::Int(*number),
        Datum::Float(number) => Cell::Float(*number),
        Datum::Bool(truth) => Cell::Bool(*truth),
        Datum::Time(moment) => {
            moments.push(*moment);
            Cell::Time(moments.len() as u8 - 1)
        }
    };
    let cells: Vec<_> = data.iter().map(cell).collect();
    use_row(&Row {
        record: Record { bytes: text.as_bytes(), ..Record::default() },
        origin: Default::default(),
        time: moments.first(),
        cells: &cells,
        text: &text,
        made: "",
        moments: &moments,
        plain: !text.bytes().any(|byte| matches!(byte, ..b' ' | b'\\' | b'"')),
    })
}

/// The encoded rows in buffers of about 256 KiB, and how many values were altered.
pub fn encode(layout: &Layout, schema: &Schema, rows: &[Vec<Datum>]) -> (Vec<Vec<u8>>, u64) {
    let mut encoder = Encoder::new(layout, schema).in_zone(zone());
    let (mut buffers, mut buffer) = (Vec::new(), Vec::new());
    for row in rows {
        with_row(row, |row| encoder.append(row, &mut buffer));
        if buffer.len() >= 256 << 10 {
            buffers.push(std::mem::take(&mut buffer));
        }
    }
    buffers.push(buffer);
    (buffers, encoder.take_altered())
}

pub fn pack(layout: &Layout, codec: Compression, threads: usize, buffers: &[Vec<u8>]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut sink = |bytes: bytes::Bytes| {
        assert!(!bytes.is_empty());
        file.extend_from_slice(&bytes);
        Ok(())
    };
    let mut packer = Packer::new(layout, codec, Threads::up_to(threads)).unwrap();
    for buffer in buffers {
        packer.push(buffer.clone().into(), &mut sink).unwrap();
    }
    packer.finish(&mut sink).unwrap();
    file
}

pub fn file_name(format: Format, codec: Compression) -> String {
    format!("part{}", extension(format, codec))
}

pub fn read(name: &str, file: &[u8], layout: &Layout) -> Result<Vec<Vec<Datum>>> {
    let own = |value: &Value| match *value {
        Value::Null => Datum::Null,
        Value::Text(value) => text(value),
        Value::Int(number) => Datum::Int(number),
        Value::Float(number) => Datum::Float(number),
        Value::Bool(truth) => Datum::Bool(truth),
        Value::Time(moment) => Datum::Time(*moment),
    };
    let mut rows = Vec::new();
    read_rows(name, Box::new(Cursor::new(file.to_vec())), layout, &zone(), &mut |row| {
        rows.push(row.iter().map(own).collect());
        Ok(())
    })?;
    Ok(rows)
}

/// What an uncompressed file of `rows` reads back as, and how many values were altered.
pub fn round_trip(layout: &Layout, schema: &Schema, rows: &[Vec<Datum>]) -> (Vec<Vec<Datum>>, u64) {
    let (buffers, altered) = encode(layout, schema, rows);
    (read("part", &pack(layout, Compression::None, 1, &buffers), layout).unwrap(), altered)
}

/// The schema of [`random_rows`].
pub fn every_kind() -> Schema {
    schema(&[
        ("id", Kind::Int),
        ("first", Kind::String),
        ("seen", Kind::Timestamp),
        ("size", Kind::Int),
        ("ratio", Kind::Float),
        ("cached", Kind::Bool),
        ("lastOne", Kind::Text),
    ])
}

/// Rows numbered from 0, whose times lie after the zone's last clock change.
pub fn random_rows(seed: u64, count: usize) -> Vec<Vec<Datum>> {
    let (mut random, zone) = (fastrand::Rng::with_seed(seed), zone());
    let row = |id| {
        let nanosecond = [0, random.i32(..).rem_euclid(1_000_000) * 1000][random.usize(..2)];
        let instant = jiff::Timestamp::new(random.i64(700_000_000..4_000_000_000), nanosecond).unwrap();
        let values = [
            random_text(&mut random),
            Datum::Time(Moment::new(instant, &zone).unwrap()),
            Datum::Int(random.i64(..) >> random.u32(..64)),
            Datum::Float(f64::from(random.i32(..)) / 1024.0),
            Datum::Bool(random.bool()),
            random_text(&mut random),
        ];
        let or_null = |value| if random.u8(..10) == 0 { Datum::Null } else { value };
        std::iter::once(Datum::Int(id as i64)).chain(values.into_iter().map(or_null)).collect()
    };
    (0..count).map(row).collect()
}

fn random_text(random: &mut fastrand::Rng) -> Datum {
    let pieces = random.usize(1..4);
    let piece = |_| match random.u8(..4) {
        0 => AWKWARD[random.usize(..AWKWARD.len())].to_owned(),
        1 => String::from_utf8_lossy(&random.u128(..).to_le_bytes()).into_owned(),
        _ => (0..random.usize(..40)).map(|_| random.alphanumeric()).collect(),
    };
    Datum::Text((0..pieces).map(piece).collect())
}
