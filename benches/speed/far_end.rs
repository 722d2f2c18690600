//! Counts the rows that a reader of a table would find, with none of logferry's code.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use parquet::file::reader::{FileReader, SerializedFileReader};

/// Whether all the rows are there. More than all is an error.
pub fn is_complete(found: u64, expected: u64) -> Result<bool> {
    ensure!(found <= expected, "{found} rows arrived for {expected} records");
    Ok(found == expected)
}

pub fn expect_rows(found: u64, expected: u64) -> Result<()> {
    ensure!(is_complete(found, expected)?, "only {found} of {expected} rows arrived");
    Ok(())
}

/// Hadoop passes over these names.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

pub fn visible_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match (is_hidden(&entry.file_name().to_string_lossy()), entry.file_type()?.is_dir()) {
            (true, _) => {}
            (false, true) => files.extend(visible_files(&entry.path())?),
            (false, false) => files.push(entry.path()),
        }
    }
    files.sort();
    Ok(files)
}

/// A local folder whose files may still be growing. No byte is read twice.
pub struct Folder {
    path: PathBuf,
    lengths: HashMap<PathBuf, u64>,
    rows: u64,
}

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self { path, lengths: HashMap::new(), rows: 0 }
    }

    pub fn rows(&mut self) -> Result<u64> {
        for path in visible_files(&self.path)? {
            let length = fs::metadata(&path)?.len();
            let known = self.lengths.insert(path.clone(), length).unwrap_or(0);
            if length > known {
                self.rows += rows_in(&path, known, length).with_context(|| path.display().to_string())?;
            }
        }
        Ok(self.rows)
    }

    pub fn megabytes(&self) -> f64 {
        self.lengths.values().sum::<u64>() as f64 / 1e6
    }
}

/// Only plain files grow.
fn rows_in(path: &Path, from: u64, to: u64) -> Result<u64> {
    let mut file = File::open(path)?;
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("parquet") => Ok(SerializedFileReader::new(file)?.metadata().file_metadata().num_rows() as u64),
        Some("gz") => lines_in(flate2::read::MultiGzDecoder::new(file)),
        Some("zst") => lines_in(zstd::Decoder::new(file)?),
        Some("snappy") => snappy_lines(&fs::read(path)?),
        _ => {
            file.seek(SeekFrom::Start(from))?;
            lines_in(file.take(to - from))
        }
    }
}

/// Each of Hadoop's blocks is its length, its compressed length and raw Snappy.
fn snappy_lines(mut bytes: &[u8]) -> Result<u64> {
    let mut lines = 0;
    while let Some((&[_, _, _, _, a, b, c, d], rest)) = bytes.split_first_chunk() {
        let block;
        (block, bytes) = rest
            .split_at_checked(u32::from_be_bytes([a, b, c, d]) as usize)
            .context("a block is cut short")?;
        lines += lines_in(&snap::raw::Decoder::new().decompress_vec(block)?[..])?;
    }
    Ok(lines)
}

struct Newlines(u64);

impl Write for Newlines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += memchr::memchr_iter(b'\n', bytes).count() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn lines_in(input: impl Read) -> Result<u64> {
    let mut newlines = Newlines(0);
    io::copy(&mut io::BufReader::with_capacity(1 << 20, input), &mut newlines)?;
    Ok(newlines.0)
}

/// A folder of plain files on HDFS, each of which is hidden until it is whole.
pub struct HdfsFolder {
    client: hdfs_native::sync::Client,
    path: String,
    pub url: String,
    rows: HashMap<String, u64>,
}

impl HdfsFolder {
    pub fn create(namenode: &str) -> Result<Self> {
        let client = hdfs_native::sync::ClientBuilder::new().with_url(namenode).build()?;
        let path = format!("/speed/{:016x}", fastrand::u64(..));
        client.mkdirs(&path, 0o755, true)?;
        Ok(Self { client, url: format!("{namenode}{path}"), path, rows: HashMap::new() })
    }

    pub fn rows(&mut self) -> Result<u64> {
        for file in self.client.list_status(&self.path, true)? {
            if !file.isdir && !file.path.split('/').any(is_hidden) && !self.rows.contains_key(&file.path) {
                let lines = lines_in(self.client.read(&file.path)?)?;
                self.rows.insert(file.path, lines);
            }
        }
        Ok(self.rows.values().sum())
    }
}

impl Drop for HdfsFolder {
    fn drop(&mut self) {
        _ = self.client.delete(&self.path, true);
    }
}
