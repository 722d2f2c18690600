//! A remote file as the bytes of a log. A failure of its store is never taken for its end, nor for damage.

use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;

use super::lines::Lines;
use super::stores::RemoteFile;
use crate::source::catalog::survey;
use crate::source::content::{Codec, Content, Medium};
use crate::source::log::Holder;
use crate::source::patterns::split_path;
use crate::source::sketch::Sketch;
use crate::warehouse::format::read::decompress;

/// The codecs that only Hadoop writes. The last two are refused by name, rather than shipped as noise.
const HADOOP_SUFFIXES: [&str; 4] = [".snappy", ".deflate", ".lz4", ".lzo"];

#[derive(Clone)]
pub enum Decoding {
    Log,
    Table(Arc<Lines>),
}

/// The last failure of the store. Decoders pass it on as they do their own, so it is noted here.
type Outage = Arc<Mutex<Option<String>>>;

/// Reads the file through if it must be decoded, to learn its length and whether it is sound.
/// An error is the store's; the file's own faults are in [`Holder::damage`].
pub fn holder(file: &RemoteFile, decoding: &Decoding) -> Result<Holder> {
    let outage = Outage::default();
    let is_log = matches!(decoding, Decoding::Log);
    let is_hadoops = HADOOP_SUFFIXES.iter().any(|suffix| file.path.ends_with(suffix));
    let (own_file, own_decoding, own_outage) = (file.clone(), decoding.clone(), outage.clone());
    let medium = Medium::Remote(Arc::new(move || {
        let (input, name) = (Box::new(Listed::open(&own_file, &own_outage)?), split_path(&own_file.path).1);
        match &own_decoding {
            Decoding::Table(lines) => lines.read(name, input),
            Decoding::Log if is_hadoops => decompress(name, input),
            Decoding::Log => Ok(input),
        }
    }));
    let codec = if is_log { Codec::split(&file.path).1 } else { Codec::Plain };
    let mut holder =
        Holder { path: file.url.clone(), matched: true, codec, medium: Some(medium), ..Holder::default() };
    holder.stamp.size = file.size;
    let content = Content { length: u64::MAX, ..holder.content()? };
    if codec != Codec::Plain {
        survey(&mut holder, &content);
    } else if is_log && !is_hadoops {
        (holder.length, holder.is_finished) = (file.size, true);
    } else {
        let survey = Sketch::survey(&content);
        match survey.failure {
            None => (holder.length, holder.is_finished) = (survey.length, true),
            Some(error) => holder.damage = Some(format!("none of it is shipped: {error:#}")),
        }
    }
    match outage.lock().take() {
        Some(failure) => bail!(failure),
        None => Ok(holder),
    }
}

/// As many bytes as the file was listed with, or an error.
struct Listed {
    input: io::Take<Box<dyn Read + Send>>,
    outage: Outage,
}

impl Listed {
    fn open(file: &RemoteFile, outage: &Outage) -> Result<Self> {
        let input = file.store.read(&file.path).and_then(|input| input.context("it is no longer there"));
        let input = input.inspect_err(|error| *outage.lock() = Some(format!("{error:#}")))?;
        Ok(Self { input: input.take(file.size), outage: outage.clone() })
    }
}

impl Read for Listed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let failure = match self.input.read(buffer) {
            Ok(0) if !buffer.is_empty() && self.input.limit() > 0 => {
                "it has shrunk since it was listed".to_owned()
            }
            Ok(count) => return Ok(count),
            Err(error) => error.to_string(),
        };
        *self.outage.lock() = Some(failure.clone());
        Err(io::Error::other(failure))
    }
}
