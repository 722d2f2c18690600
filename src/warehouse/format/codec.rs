//! Compresses a stream as Hadoop's codecs read it: gzip members, Snappy blocks, or one zstd frame.

use std::cell::Cell;
use std::io::Write;

use anyhow::{Context, Result};
use bytes::Bytes;
use flate2::{FlushCompress, Status};
use zstd::stream::raw::CParameter;

use super::Sink;
use super::jobs::{Jobs, MOST_THREADS, Seats};

/// Level 1 gives files a third larger; level 6 saves a tenth for almost twice the CPU.
pub const GZIP_LEVEL: u32 = 2;
const GZIP_WINDOW_BITS: u8 = 15;
pub const ZSTD_LEVEL: i32 = 1;
/// Two keep up with the parser, and each open file has its own, at 3 MiB apiece.
const ZSTD_THREADS: usize = 2;
/// What one of them takes at a time. A file no larger than this starts none, and less leaves the cores idle.
const ZSTD_JOB: usize = 1 << 20;

/// The input of one job. A file no larger than this starts no thread. Twice as much is no faster.
const PIECE: usize = 512 << 10;
/// A block must fit the reader's buffer of 256 KiB, compressed or not.
const SNAPPY_BLOCK: usize = 128 << 10;

static SEATS: Seats = Seats::const_new(MOST_THREADS + 1);

/// Compresses some input into bytes that may follow others of their kind in a file.
type Compress = fn(&[Bytes]) -> Result<Vec<u8>>;

/// A codec whose pieces are compressed apart.
pub struct Piecewise {
    compress: Compress,
    jobs: Jobs<Vec<u8>>,
    piece: Vec<Bytes>,
    /// The bytes in `piece`: at most `PIECE`.
    length: usize,
}

impl Piecewise {
    pub fn new(compress: Compress, threads: usize) -> Self {
        Self { compress, jobs: Jobs::new(threads, &SEATS), piece: Vec::new(), length: 0 }
    }

    pub fn push(&mut self, mut input: Bytes, sink: Sink) -> Result<()> {
        while self.length + input.len() > PIECE {
            self.piece.push(input.split_to(PIECE - self.length));
            let (piece, compress) = (std::mem::take(&mut self.piece), self.compress);
            self.length = 0;
            self.jobs.start(move || compress(&piece))?;
        }
        self.length += input.len();
        self.piece.push(input);
        self.jobs.collect(&mut |output| emit(output, sink))
    }

    pub fn finish(mut self, sink: Sink) -> Result<()> {
        self.jobs.finish(|| (self.compress)(&self.piece), &mut |output| emit(output, sink))
    }
}

pub fn gzip_member(input: &[Bytes]) -> Result<Vec<u8>> {
    // A new compressor for each member leaves holes in the heap, which add up to megabytes for each thread.
    thread_local!(static GZIP: Cell<Option<flate2::Compress>> = const { Cell::new(None) });
    let level = flate2::Compression::new(GZIP_LEVEL);
    let mut gzip = GZIP.take().unwrap_or_else(|| flate2::Compress::new_gzip(level, GZIP_WINDOW_BITS));
    let mut output = Vec::with_capacity(input.iter().map(Bytes::len).sum::<usize>() / 4);
    let pieces = input.iter().map(|bytes| (&bytes[..], FlushCompress::None));
    for (mut rest, flush) in pieces.chain([(&[][..], FlushCompress::Finish)]) {
        let mut status = Status::Ok;
        while !rest.is_empty() || (flush == FlushCompress::Finish && status != Status::StreamEnd) {
            let taken = gzip.total_in();
            output.reserve(4096);
            status = gzip.compress_vec(rest, &mut output, flush)?;
            rest = &rest[(gzip.total_in() - taken) as usize..];
        }
    }
    gzip.reset();
    GZIP.set(Some(gzip));
    Ok(output)
}

/// Each block is its length, its compressed length and raw Snappy. An empty one would end the file.
pub fn snappy_blocks(input: &[Bytes]) -> Result<Vec<u8>> {
    let mut encoder = snap::raw::Encoder::new();
    let mut compressed = vec![0; snap::raw::max_compress_len(SNAPPY_BLOCK)];
    let mut output = Vec::with_capacity(input.iter().map(Bytes::len).sum::<usize>() / 2);
    for block in input.iter().flat_map(|bytes| bytes.chunks(SNAPPY_BLOCK)) {
        let length = encoder.compress(block, &mut compressed)?;
        output.extend((block.len() as u32).to_be_bytes());
        output.extend((length as u32).to_be_bytes());
        output.extend_from_slice(&compressed[..length]);
    }
    Ok(output)
}

/// One frame for the whole file, since Hadoop before 3.2.3 fails on a second.
pub struct Zstd {
    encoder: zstd::Encoder<'static, Vec<u8>>,
    workers: u32,
    /// The first input, kept until it shows whether the file is worth threads. `None` after that.
    opening: Option<Vec<u8>>,
}

impl Zstd {
    pub fn new(threads: usize) -> Result<Self> {
        let mut encoder = zstd::Encoder::new(Vec::new(), ZSTD_LEVEL).context("cannot start zstd")?;
        encoder.include_checksum(true)?;
        let workers = threads.min(ZSTD_THREADS) as u32;
        Ok(Self { encoder, workers, opening: (workers > 1).then(Vec::new) })
    }

    pub fn push(&mut self, input: &[u8], sink: Sink) -> Result<()> {
        if let Some(opening) = self.opening.as_mut().filter(|opening| opening.len() + input.len() <= ZSTD_JOB)
        {
            opening.extend_from_slice(input);
            return Ok(());
        }
        if let Some(opening) = self.opening.take() {
            self.encoder.multithread(self.workers)?;
            self.encoder.set_parameter(CParameter::JobSize(ZSTD_JOB as u32))?;
            self.encoder.write_all(&opening)?;
        }
        self.encoder.write_all(input)?;
        emit(std::mem::take(self.encoder.get_mut()), sink)
    }

    pub fn finish(mut self, sink: Sink) -> Result<()> {
        self.encoder.write_all(&self.opening.unwrap_or_default())?;
        emit(self.encoder.finish()?, sink)
    }
}

/// A sink is never given an empty buffer.
pub fn emit(output: impl Into<Bytes>, sink: Sink) -> Result<()> {
    Some(output.into()).filter(|bytes| !bytes.is_empty()).map_or(Ok(()), sink)
}
