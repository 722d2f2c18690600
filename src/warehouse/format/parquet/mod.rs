//! Parquet files in the types and encodings that Hive 2 and later, and Spark, all read.
//!
//! Rows wait in the compact form of `rows`; `group` turns a few megabytes of them into columns.

mod group;
mod rows;
mod schema;

use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnDescPtr;

use self::group::Chunk;
pub use self::rows::{EPOCH, Encoder, JULIAN_DAY_OF_EPOCH, SECONDS_IN_DAY};
use super::Sink;
use super::codec::emit;
use super::jobs::{Jobs, Seats};
use crate::config::warehouse::Compression;
use crate::warehouse::layout::Column;

/// The most encoded rows in a row group, unless one push brings more.
const ROW_GROUP: usize = 8 << 20;

/// Each holds a row group. Two keep up with the parser, which encodes the next itself if they do not.
static SEATS: Seats = Seats::const_new(2);

pub struct Writer {
    file: SerializedFileWriter<Vec<u8>>,
    jobs: Jobs<Vec<Chunk>>,
    /// The rows of the next row group.
    waiting: Vec<Bytes>,
}

impl Writer {
    pub fn new(columns: &[Column], compression: Compression, threads: usize) -> Result<Self> {
        let properties = Arc::new(schema::properties(columns, compression)?);
        let file = SerializedFileWriter::new(Vec::new(), Arc::new(schema::message(columns)?), properties)?;
        Ok(Self { file, jobs: Jobs::new(threads, &SEATS), waiting: Vec::new() })
    }

    pub fn push(&mut self, rows: Bytes, sink: Sink) -> Result<()> {
        let waiting = self.waiting.iter().map(Bytes::len).sum::<usize>();
        if waiting > 0 && waiting + rows.len() > ROW_GROUP {
            let job = self.next_group();
            self.jobs.start(job)?;
        }
        self.waiting.push(rows);
        self.jobs.collect(&mut |chunks| append_group(&mut self.file, chunks, sink))
    }

    pub fn finish(mut self, sink: Sink) -> Result<()> {
        let job = self.next_group();
        self.jobs.finish(job, &mut |chunks| append_group(&mut self.file, chunks, sink))?;
        let columns = self.file.schema_descr().num_columns();
        let mut footer = self.file.into_inner()?;
        use_original_orders(&mut footer, columns).context("the Parquet footer has an unexpected ending")?;
        emit(footer, sink)
    }

    fn next_group(&mut self) -> impl FnOnce() -> Result<Vec<Chunk>> + Send + use<> {
        let rows = std::mem::take(&mut self.waiting);
        let columns: Vec<ColumnDescPtr> = self.file.schema_descr().columns().to_vec();
        let properties: WriterPropertiesPtr = self.file.properties().clone();
        move || group::encode(rows, &columns, &properties)
    }
}

fn append_group(file: &mut SerializedFileWriter<Vec<u8>>, chunks: Vec<Chunk>, sink: Sink) -> Result<()> {
    if chunks.iter().all(|chunk| chunk.summary.rows_written == 0) {
        return Ok(());
    }
    file.inner_mut().reserve(chunks.iter().map(|chunk| chunk.pages.len()).sum());
    let mut group = file.next_row_group()?;
    for chunk in chunks {
        group.append_column(&chunk.pages, chunk.summary)?;
    }
    group.close()?;
    file.flush()?;
    // The writer counts its offsets itself, so its buffer can be taken away.
    emit(std::mem::take(file.inner_mut()), sink)
}

/// The library declares newer sort orders for floats and INT96, and has no setting for it. Hive fails
/// on a `double` column with such an order. Those columns have no statistics, so any order is true of them.
fn use_original_orders(footer: &mut [u8], columns: usize) -> Option<()> {
    // In Thrift's compact protocol each order is three bytes: the union's field, and two ends of structs.
    const TYPE_DEFINED_ORDER: u8 = 0x1c;
    // The orders are the last field, before the end of its struct, the footer's length and `PAR1`.
    let end = footer.len().checked_sub(1 + 4 + 4)?;
    let start = end.checked_sub(3 * columns)?;
    for order in footer[start..end].as_chunks_mut().0 {
        let [field @ (TYPE_DEFINED_ORDER | 0x2c | 0x3c), 0, 0] = order else { return None };
        *field = TYPE_DEFINED_ORDER;
    }
    Some(())
}
