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

/// The most that may work on one file. At 1, the caller does it all.
#[derive(Clone, Copy)]
pub struct Threads {
    /// For a codec that shares them with all other files.
    pub shared: usize,
    /// For one that starts its own, with memory of their own.
    pub own: usize,
}

impl Threads {
    pub fn up_to(count: usize) -> Self {
        Self { shared: count, own: count }
    }
}

impl Packer {
    pub fn new(layout: &Layout, compression: Compression, Threads { shared, own }: Threads) -> Result<Self> {
        Ok(Self(match (layout.format, compression) {
            (Format::Parquet, _) => {
                Method::Parquet(Box::new(parquet::Writer::new(&layout.columns, compression, shared)?))
            }
            (_, Compression::None) => Method::Plain,
            (_, Compression::Gzip) => Method::Piecewise(Piecewise::new(codec::gzip_member, shared)),
            (_, Compression::Snappy) => Method::Piecewise(Piecewise::new(codec::snappy_blocks, shared)),
            (_, Compression::Zstd) => Method::Zstd(Zstd::new(own)?),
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
