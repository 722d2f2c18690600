//! A log's uncompressed bytes, wherever and however they are kept.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use async_compression::futures::bufread::{BzDecoder, GzipDecoder, XzDecoder, ZstdDecoder};
use futures::io::{AllowStdIo, AsyncRead, AsyncReadExt};
use rustix::fs::{Advice, SeekFrom};
use serde::{Deserialize, Serialize};

use super::sketch::Sketch;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Codec {
    #[default]
    Plain,
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Codec {
    /// A path less its compression suffix, and the codec that the suffix names.
    pub fn split(path: &str) -> (&str, Codec) {
        // logrotate moves a file that is in its way to NAME-YYYYMMDDHH.backup.
        let set_aside = path.strip_suffix(".backup").and_then(|rest| rest.rsplit_once('-'));
        let set_aside =
            set_aside.filter(|(_, hour)| hour.len() == 10 && hour.bytes().all(|byte| byte.is_ascii_digit()));
        let path = set_aside.map_or(path, |(name, _)| name);
        let Some((stem, suffix)) = path.rsplit_once('.') else { return (path, Codec::Plain) };
        [("gz", Codec::Gzip), ("zst", Codec::Zstd), ("xz", Codec::Xz), ("bz2", Codec::Bzip2)]
            .into_iter()
            .find(|(known, _)| suffix.eq_ignore_ascii_case(known))
            .map_or((path, Codec::Plain), |(_, codec)| (stem, codec))
    }

    fn decode(self, input: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
        macro_rules! every_member {
            ($decoder:ident) => {{
                let mut decoder = $decoder::new(AllowStdIo::new(BufReader::with_capacity(64 << 10, input)));
                decoder.multiple_members(true);
                Box::new(Blocking(decoder))
            }};
        }
        match self {
            Codec::Plain => input,
            Codec::Gzip => every_member!(GzipDecoder),
            Codec::Zstd => every_member!(ZstdDecoder),
            Codec::Xz => every_member!(XzDecoder),
            Codec::Bzip2 => every_member!(BzDecoder),
        }
    }
}

/// Whether the name is that of an archive which no [`Codec`] unpacks to a log's text.
pub fn is_unknown_archive(path: &str) -> bool {
    let known = ["7z", "br", "lz", "lz4", "lzma", "lzo", "rar", "tar", "tgz", "zip"];
    let suffix = Codec::split(path).0.rsplit_once('.').unwrap_or_default().1;
    suffix == "Z" || known.iter().any(|known| suffix.eq_ignore_ascii_case(known))
}

struct Blocking<R>(R);

impl<R: AsyncRead + Unpin> Read for Blocking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        futures::executor::block_on(self.0.read(buffer))
    }
}

pub type OpenRemote = dyn Fn() -> anyhow::Result<Box<dyn Read + Send>> + Send + Sync;

#[derive(Clone)]
pub enum Medium {
    Local(Arc<File>),
    Remote(Arc<OpenRemote>),
}

#[derive(Clone)]
pub struct Content {
    pub medium: Medium,
    pub codec: Codec,
    /// Reading stops here, even if the file has grown since.
    pub length: u64,
    /// Checked after each read of a plain local file, which may be truncated and refilled at any time.
    pub guard: Option<Sketch>,
    /// Keep what is read out of the page cache, where it would displace the web server's files.
    pub spare_cache: bool,
}

/// The file no longer holds the log that it held when last looked at. The next look sorts it out.
#[derive(Debug, thiserror::Error)]
#[error("the file was rotated or rewritten while it was being read")]
pub struct Changed;

impl Content {
    pub fn local(file: Arc<File>, codec: Codec, length: u64) -> Self {
        Self { medium: Medium::Local(file), codec, length, guard: None, spare_cache: false }
    }

    pub fn up_to(&self, length: u64) -> Self {
        Self { length: length.min(self.length), ..self.clone() }
    }

    pub fn seekable(&self) -> Option<&File> {
        match (&self.medium, self.codec) {
            (Medium::Local(file), Codec::Plain) => Some(file),
            _ => None,
        }
    }

    pub fn open(&self, offset: u64) -> anyhow::Result<Input> {
        let mut stream = match &self.medium {
            _ if offset >= self.length => None,
            Medium::Local(_) if self.codec == Codec::Plain => None,
            Medium::Local(file) => Some(self.codec.decode(Box::new(FromStart(file.clone(), 0)))),
            Medium::Remote(open) => Some(self.codec.decode(open()?)),
        };
        if let Some(stream) = &mut stream {
            io::copy(&mut stream.take(offset), &mut io::sink())?;
        }
        Ok(Input { content: self.clone(), stream, offset })
    }
}

/// Reads a shared descriptor without moving its offset. Nobody needs a compressed log in the page cache.
struct FromStart(Arc<File>, u64);

impl Read for FromStart {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = read_sparing_cache(&self.0, buffer, self.1)?;
        self.1 += count as u64;
        Ok(count)
    }
}

pub struct Input {
    content: Content,
    stream: Option<Box<dyn Read + Send>>,
    offset: u64,
}

impl Input {
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn remaining(&self) -> u64 {
        self.content.length.saturating_sub(self.offset)
    }

    /// Reads at least one byte, unless the content has ended.
    pub fn read(&mut self, buffer: &mut [u8]) -> anyhow::Result<usize> {
        let wanted = self.remaining().min(buffer.len() as u64) as usize;
        let buffer = &mut buffer[..wanted];
        let count = match (&mut self.stream, self.content.seekable()) {
            (Some(stream), _) if wanted > 0 => stream.read(buffer)?,
            (None, Some(file)) if wanted > 0 => {
                let count = if self.content.spare_cache {
                    read_sparing_cache(file, buffer, self.offset)?
                } else {
                    file.read_at(buffer, self.offset)?
                };
                if let Some(guard) = &self.content.guard {
                    anyhow::ensure!(count > 0 && guard.fits(file)?, Changed);
                }
                count
            }
            _ => 0,
        };
        self.offset += count as u64;
        Ok(count)
    }

    /// Jumps over what the filesystem knows to be a hole.
    pub fn skip_sparse(&mut self) {
        let Some(file) = self.content.seekable() else { return };
        match rustix::fs::seek(file, SeekFrom::Data(self.offset)) {
            Ok(data) => self.offset = data.min(self.content.length),
            Err(rustix::io::Errno::NXIO) => self.offset = self.content.length,
            Err(_) => {}
        }
    }
}

/// Takes what is cached as it is, and drops again what had to come from the disk.
fn read_sparing_cache(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    use rustix::io::{ReadWriteFlags, preadv2};
    /// `RWF_DONTCACHE`, from Linux 6.14.
    const DONT_CACHE: ReadWriteFlags = ReadWriteFlags::from_bits_retain(0x80);

    for flags in [DONT_CACHE, ReadWriteFlags::NOWAIT] {
        if let Ok(count @ 1..) = preadv2(file, &mut [io::IoSliceMut::new(buffer)], offset, flags) {
            return Ok(count);
        }
    }
    // The kernel's read-ahead would make the next block look as if someone else had cached it.
    let _ = rustix::fs::fadvise(file, 0, None, Advice::Random);
    let count = file.read_at(buffer, offset)?;
    if let Some(length) = std::num::NonZeroU64::new(count as u64) {
        let _ = rustix::fs::fadvise(file, offset, Some(length), Advice::DontNeed);
    }
    Ok(count)
}
