//! The beginning of a log, and what a guess makes of it.

use std::fs::File;
use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use encoding_rs::{Encoding, UTF_8};

use super::quote;
use crate::config::Config;
use crate::pipeline::plan::compile_all;
use crate::record::Stream;
use crate::refuse;
use crate::reports::preview::{Preview, Wanted};
use crate::source::content::{Codec, Content, Medium};
use crate::source::patterns::absolute;
use crate::source::reader::Ending;
use crate::transform::Context;

const BYTES: usize = 1 << 20;
const RECORDS: usize = 1000;

pub struct Sample {
    pub path: String,
    pub encoding: &'static Encoding,
    /// Whole lines, decoded.
    text: Arc<str>,
    pub notes: Vec<String>,
}

impl Sample {
    /// Only a byte order mark or `label` chooses another encoding than UTF-8.
    pub fn read(file: &str, label: Option<&str>) -> Result<Self> {
        let (path, bytes) = match absolute(file).map_err(Into::into).and_then(beginning) {
            Ok(read) => read,
            Err(error) => refuse!("cannot read {file}: {error:#}"),
        };
        let Some(given) = label.map_or(Some(UTF_8), |label| Encoding::for_label(label.as_bytes())) else {
            refuse!("--encoding takes a label such as gbk, shift_jis, windows-1252 or utf-16le");
        };
        let (text, encoding, _) = given.decode(&bytes);
        let end = text.rfind('\n').filter(|_| bytes.len() == BYTES).unwrap_or(text.len());
        // Copytruncate leaves NULs before a log's first line.
        let text = text[..end].trim_matches('\0');
        let garbled = text.matches(['\0', char::REPLACEMENT_CHARACTER]).count();
        if text.trim().is_empty() {
            refuse!("{file} has no lines to go by; name a log that has some, such as a rotated one");
        } else if text.matches('\0').count() > text.len() / 1000 + 1 {
            refuse!(
                "{file} is not text; a compressed log's name ends in .gz, .zst, .xz or .bz2, \
                 and UTF-16 with no byte order mark needs --encoding utf-16le"
            );
        } else if text.trim_end().contains('\r') && !text.trim_end().contains('\n') {
            refuse!("the lines of {file} end in a carriage return alone; convert it with tr '\\r' '\\n'");
        }
        let note = format!(
            "some bytes are not {}, and would be lost; run init again with --encoding",
            encoding.name()
        );
        Ok(Self { path, encoding, text: text.into(), notes: Vec::from_iter((garbled > 0).then_some(note)) })
    }

    /// Those that are not blank.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.lines().filter(|line| !line.trim().is_empty()).take(RECORDS)
    }

    /// The `encoding` key, where one is needed.
    pub fn encoding_key(&self) -> Option<String> {
        (self.encoding != UTF_8)
            .then(|| format!("encoding = {}", quote(&self.encoding.name().to_lowercase())))
    }

    /// `None` if `keys` are not a valid pipeline.
    pub fn try_out(&self, keys: &[String]) -> Option<Preview> {
        let text = format!("[[pipeline]]\nname = \"trial\"\ntimezone = \"UTC\"\n{}", keys.join("\n"));
        let plan =
            compile_all(&Config::parse(Path::new(""), text).ok()?, |_| Context::default()).ok()?.pop()?;
        let bytes = Arc::<[u8]>::from(self.text.clone());
        let content = Content {
            length: bytes.len() as u64,
            medium: Medium::Remote(Arc::new(move || Ok(Box::new(Cursor::new(bytes.clone()))))),
            codec: Codec::Plain,
            guard: None,
            spare_cache: false,
        };
        let wanted = Wanted { records: RECORDS, only_rejects: false };
        Preview::of(&plan, &Stream::default(), &content, Ending::Finished, wanted).ok()
    }
}

fn beginning(path: String) -> Result<(String, Vec<u8>)> {
    anyhow::ensure!(std::fs::metadata(&path)?.is_file(), "it is not a regular file");
    let content = Content::local(Arc::new(File::open(&path)?), Codec::split(&path).1, u64::MAX);
    let (mut input, mut bytes, mut length) = (content.open(0)?, vec![0; BYTES], 0);
    while let count @ 1.. = input.read(&mut bytes[length..])? {
        length += count;
    }
    bytes.truncate(length);
    Ok((path, bytes))
}
