//! Undoes Hadoop's codecs, chosen by a file's extension as Hadoop chooses them.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use anyhow::Result;
use async_compression::futures::bufread::BzDecoder;
use futures::AsyncReadExt;
use futures::io::AllowStdIo;

use crate::refuse;

/// Hadoop writes chunks of 256 KiB unless told otherwise. A length far past that is damage.
const LARGEST_SNAPPY_CHUNK: usize = 32 << 20;

/// The bytes that the text, JSON or `raw` file called `name` was made from.
pub fn decompress(name: &str, input: Box<dyn Read + Send>) -> Result<Box<dyn Read + Send>> {
    let input = BufReader::with_capacity(128 << 10, input);
    Ok(match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
        "gz" => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        "deflate" => Box::new(flate2::bufread::ZlibDecoder::new(input)),
        "zst" => Box::new(zstd::Decoder::with_buffer(input)?),
        "snappy" => {
            Box::new(Snappy { input, block_left: 0, compressed: Vec::new(), chunk: Cursor::default() })
        }
        "bz2" => {
            let mut decoder = BzDecoder::new(AllowStdIo::new(input));
            decoder.multiple_members(true);
            Box::new(Bzip2(decoder))
        }
        codec @ ("lz4" | "lzo" | "lzo_deflate") => {
            refuse!("the {codec} codec is not supported; rewrite the files with gzip, snappy or zstd")
        }
        _ => Box::new(input),
    })
}

struct Bzip2<R>(BzDecoder<AllowStdIo<R>>);

impl<R: BufRead> Read for Bzip2<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        futures::executor::block_on(self.0.read(buffer))
    }
}

/// Hadoop's framing: each block is its length, then chunks of raw Snappy, each after its own length.
struct Snappy<R> {
    input: R,
    /// The uncompressed bytes that later chunks of this block must supply.
    block_left: usize,
    compressed: Vec<u8>,
    chunk: Cursor<Vec<u8>>,
}

impl<R: BufRead> Snappy<R> {
    fn read_length(&mut self) -> io::Result<usize> {
        let mut length = [0; 4];
        self.input.read_exact(&mut length)?;
        Ok(u32::from_be_bytes(length) as usize)
    }

    /// Returns false at the end of the file.
    fn next_chunk(&mut self) -> io::Result<bool> {
        if self.block_left == 0 && !self.input.fill_buf()?.is_empty() {
            self.block_left = self.read_length()?;
        }
        if self.block_left == 0 {
            // Hadoop stops at an empty block, so anything after one is lost to queries.
            return if self.input.fill_buf()?.is_empty() { Ok(false) } else { Err(damaged_snappy()) };
        }
        let length = self.read_length()?;
        if length > LARGEST_SNAPPY_CHUNK {
            return Err(damaged_snappy());
        }
        self.compressed.resize(length, 0);
        self.input.read_exact(&mut self.compressed)?;
        let length = snap::raw::decompress_len(&self.compressed)?;
        if length > self.block_left.min(LARGEST_SNAPPY_CHUNK) {
            return Err(damaged_snappy());
        }
        self.block_left -= length;
        self.chunk.set_position(0);
        self.chunk.get_mut().resize(length, 0);
        snap::raw::Decoder::new().decompress(&self.compressed, self.chunk.get_mut())?;
        Ok(true)
    }
}

impl<R: BufRead> Read for Snappy<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() && self.next_chunk()? {}
        self.chunk.read(buffer)
    }
}

fn damaged_snappy() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the file is damaged, or is not Snappy in Hadoop's block framing")
}
