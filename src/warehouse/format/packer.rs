//! Turns encoded rows into the bytes of one file, in order and in bounded memory.

use anyhow::Result;
use bytes::Bytes;

use super::codec::{self, Piecewise, Zstd};
use super::parquet;
use crate::config::warehouse::Compression;
use crate::warehouse::layout::{Format, Layout};

/// Takes the next bytes of the file.
pub type Sink<'a> = &'a mut dyn FnMut(Bytes) -> Result<()>;

/// After an error the file is spoiled, and the packer must be dropped.
pub struct Packer(Method);

enum Method {
    Plain,
    Piecewise(Piecewise),
    Zstd(Zstd),
    Parquet(Box<parquet::Writer>),
}

impl Packer {
    /// With `threads` of 1, all the work is done by the caller.
    pub fn new(layout: &Layout, compression: Compression, threads: usize) -> Result<Self> {
        Ok(Self(match (layout.format, compression) {
            (Format::Parquet, _) => {
                Method::Parquet(Box::new(parquet::Writer::new(&layout.columns, compression, threads)?))
            }
            (_, Compression::None) => Method::Plain,
            (_, Compression::Gzip) => Method::Piecewise(Piecewise::new(codec::gzip_member, threads)),
            (_, Compression::Snappy) => Method::Piecewise(Piecewise::new(codec::snappy_blocks, threads)),
            (_, Compression::Zstd) => Method::Zstd(Zstd::new(threads)?),
        }))
    }

    /// `rows` are whole rows from an [`super::Encoder`] of the same layout.
    pub fn push(&mut self, rows: Bytes, sink: Sink) -> Result<()> {
        match &mut self.0 {
            Method::Plain => codec::emit(rows, sink),
            Method::Piecewise(codec) => codec.push(rows, sink),
            Method::Zstd(codec) => codec.push(&rows, sink),
            Method::Parquet(writer) => writer.push(rows, sink),
        }
    }

    pub fn finish(self, sink: Sink) -> Result<()> {
        match self.0 {
            Method::Plain => Ok(()),
            Method::Piecewise(codec) => codec.finish(sink),
            Method::Zstd(codec) => codec.finish(sink),
            Method::Parquet(writer) => writer.finish(sink),
        }
    }
}
