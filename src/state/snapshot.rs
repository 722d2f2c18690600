//! One pipeline's logs and cursors, as a checksummed JSON file that is replaced whole.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, Serializer};
use twox_hash::XxHash3_64;

use super::{StateDir, replace};
use crate::position::hash;
use crate::record::Stream;
use crate::refuse;
use crate::source::log::{Log, LogState};
use crate::source::patterns::Obstacle;
use crate::source::progress::Output;

const MAGIC: &str = "logferry-state";
const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    /// [`Snapshot::save`] takes them from the logs themselves.
    #[serde(skip_serializing)]
    pub logs: Vec<(Stream, LogState)>,
    /// Partition folders whose files the metastore has not been told of.
    pub unregistered: Vec<String>,
    /// When bytes that the warehouse lacked were last destroyed. The host vouches for nothing earlier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_at: Option<jiff::Timestamp>,
    /// A hash of the settings under which the logs' days were noted.
    pub transform: u64,
    /// Hashes of the addresses that each output's cursors speak of.
    pub targets: BTreeMap<Output, Vec<u64>>,
    /// For `status`, as is `obstacles`.
    pub outputs: BTreeMap<String, OutputStatus>,
    pub obstacles: Vec<Obstacle>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OutputStatus {
    /// Seconds since 1970.
    pub last_success: Option<u64>,
    pub error: Option<String>,
}

/// Whose snapshot it is. A backfill's only tells the next backfill which days each log holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Service,
    Backfill,
}

impl Author {
    fn suffix(self) -> &'static str {
        match self {
            Author::Service => "state",
            Author::Backfill => "backfill",
        }
    }
}

impl Snapshot {
    /// Empty where the file is missing or damaged. One from a later version is refused.
    pub fn load(state: &StateDir, pipeline: &str, author: Author) -> Result<Self> {
        let path = state.file(pipeline, author.suffix());
        let decoded = match std::fs::read(&path) {
            Ok(bytes) => decode(&bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            Err(error) => Err(error.into()),
        };
        match decoded {
            Err(error) if !crate::error::is_refusal(&error) => {
                tracing::warn!(
                    ?path,
                    error = format!("{error:#}"),
                    "cannot use the state; working it out from the outputs"
                );
                Ok(Self::default())
            }
            decoded => decoded.with_context(|| path.display().to_string()),
        }
    }

    /// Writes one log at a time, since a copy of thousands would double the process's memory.
    /// `rest` gives the other fields, and is called once the cursors have been read.
    pub fn save(
        state: &StateDir,
        pipeline: &str,
        author: Author,
        logs: &[Arc<Log>],
        rest: impl Fn() -> Self,
    ) -> Result<()> {
        let path = state.file(pipeline, author.suffix());
        let logs: Vec<_> = logs.iter().map(|log| Later(|| (&log.stream, log.state().clone()))).collect();
        let header = |checksum: u64| format!("{MAGIC} {VERSION} {checksum:016x}\n");
        let write = |mut file: &File| {
            file.write_all(header(0).as_bytes())?;
            let mut body = BufWriter::with_capacity(64 << 10, Hashing(file, XxHash3_64::new()));
            serde_json::to_writer(&mut body, &Saved { logs, rest: Later(rest) })?;
            body.write_all(b"\n")?;
            file.write_all_at(header(body.into_inner()?.1.finish()).as_bytes(), 0)
        };
        replace(&path, write).with_context(|| format!("cannot save {}", path.display()))
    }
}

#[derive(Serialize)]
struct Saved<L, R> {
    logs: L,
    #[serde(flatten)]
    rest: R,
}

/// A value that is made when its turn to be written comes.
struct Later<F>(F);

impl<F: Fn() -> T, T: Serialize> Serialize for Later<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0().serialize(serializer)
    }
}

struct Hashing<'a>(&'a File, XxHash3_64);

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|count| self.1.write(&bytes[..*count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn decode(bytes: &[u8]) -> Result<Snapshot> {
    let (header, body) = bytes.split_at(memchr::memchr(b'\n', bytes).context("it has no header")? + 1);
    let header: Vec<_> = str::from_utf8(header)?.split_ascii_whitespace().collect();
    let [MAGIC, version, checksum] = header[..] else { anyhow::bail!("it has no header") };
    ensure!(checksum == format!("{:016x}", hash(body)), "its checksum is wrong");
    if version.parse::<u32>()? > VERSION {
        refuse!("a later logferry wrote this state (version {version}); upgrade, or delete the file");
    }
    Ok(serde_json::from_slice(body)?)
}
