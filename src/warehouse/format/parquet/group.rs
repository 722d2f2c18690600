//! Turns waiting rows into the compressed columns of one row group, apart from any file.

use anyhow::{Context, Result};
use bytes::Bytes;
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, ColumnWriterImpl, get_column_writer};
use parquet::data_type::{ByteArray, DataType, Int96};
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

/// A batch ends at either limit, so that its values stay in the processor's cache.
const BATCH_ROWS: usize = 512;
const BATCH_BYTES: usize = 256 << 10;

/// One column of one row group.
pub struct Chunk {
    pub pages: Bytes,
    pub summary: ColumnCloseResult,
}

pub fn encode(
    rows: Vec<Bytes>,
    columns: &[ColumnDescPtr],
    properties: &WriterPropertiesPtr,
) -> Result<Vec<Chunk>> {
    let mut pages: Vec<_> = columns.iter().map(|_| TrackedWrite::new(Vec::new())).collect();
    let mut writers: Vec<_> = columns
        .iter()
        .zip(&mut pages)
        .map(|(column, pages)| {
            let pages = Box::new(SerializedPageWriter::new(pages));
            get_column_writer(column.clone(), properties.clone(), pages)
        })
        .collect();
    let mut batches: Vec<_> = columns.iter().map(Batch::new).collect();
    for rows in rows {
        let mut at = 0;
        while at < rows.len() {
            at = fill(&mut batches, &rows, at).context("encoded rows end in the middle of a row")?;
            for (batch, writer) in batches.iter_mut().zip(&mut writers) {
                batch.write(&rows, writer)?;
            }
        }
    }
    let summaries = writers.into_iter().map(ColumnWriter::close).collect::<Result<Vec<_>, _>>()?;
    let chunks = pages.into_iter().zip(summaries);
    chunks.map(|(pages, summary)| Ok(Chunk { pages: pages.into_inner()?.into(), summary })).collect()
}

/// Notes where the values of the rows from `start` are, and returns where it stopped.
fn fill(batches: &mut [Batch], rows: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    for _ in 0..BATCH_ROWS {
        for batch in batches.iter_mut() {
            let is_present = *rows.get(at)? != 0;
            at += 1;
            batch.levels.push(is_present.into());
            if is_present {
                let length = match batch.width {
                    Some(width) => width,
                    None => {
                        at += 4;
                        u32::from_le_bytes(*rows.get(at - 4..)?.first_chunk()?) as usize
                    }
                };
                batch.values.push(at..at + length);
                at += length;
            }
        }
        if at >= rows.len() || at - start >= BATCH_BYTES {
            break;
        }
    }
    (at <= rows.len()).then_some(at)
}

/// One column of a few hundred rows.
struct Batch {
    /// `None` where each value follows its length.
    width: Option<usize>,
    /// For each row, 1 if it has a value.
    levels: Vec<i16>,
    values: Vec<std::ops::Range<usize>>,
}

impl Batch {
    fn new(column: &ColumnDescPtr) -> Self {
        use parquet::basic::Type;
        let width = match column.physical_type() {
            Type::BOOLEAN => Some(1),
            Type::INT32 | Type::FLOAT => Some(4),
            Type::INT64 | Type::DOUBLE => Some(8),
            Type::INT96 => Some(12),
            Type::FIXED_LEN_BYTE_ARRAY => Some(column.type_length() as usize),
            Type::BYTE_ARRAY => None,
        };
        Self { width, levels: Vec::new(), values: Vec::new() }
    }

    fn write(&mut self, rows: &Bytes, writer: &mut ColumnWriter) -> Result<()> {
        fn array<const N: usize>(rows: &[u8], at: usize) -> [u8; N] {
            rows[at..].first_chunk().copied().unwrap_or([0; N])
        }
        let word = |at| u32::from_le_bytes(array(rows, at));
        match writer {
            ColumnWriter::BoolColumnWriter(to) => self.drain(to, |at| rows[at.start] != 0),
            ColumnWriter::Int32ColumnWriter(to) => self.drain(to, |at| word(at.start) as i32),
            ColumnWriter::Int64ColumnWriter(to) => {
                self.drain(to, |at| i64::from_le_bytes(array(rows, at.start)))
            }
            ColumnWriter::FloatColumnWriter(to) => self.drain(to, |at| f32::from_bits(word(at.start))),
            ColumnWriter::DoubleColumnWriter(to) => {
                self.drain(to, |at| f64::from_le_bytes(array(rows, at.start)))
            }
            ColumnWriter::Int96ColumnWriter(to) => self.drain(to, |at| {
                let mut time = Int96::new();
                time.set_data(word(at.start), word(at.start + 4), word(at.start + 8));
                time
            }),
            ColumnWriter::ByteArrayColumnWriter(to) => self.drain(to, |at| rows.slice(at).into()),
            ColumnWriter::FixedLenByteArrayColumnWriter(to) => {
                self.drain(to, |at| ByteArray::from(rows.slice(at)).into())
            }
        }
    }

    fn drain<T: DataType>(
        &mut self,
        writer: &mut ColumnWriterImpl<T>,
        read: impl Fn(std::ops::Range<usize>) -> T::T,
    ) -> Result<()> {
        let values: Vec<_> = self.values.drain(..).map(read).collect();
        writer.write_batch(&values, Some(&self.levels), None)?;
        self.levels.clear();
        Ok(())
    }
}
