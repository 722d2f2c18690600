//! A log: one generation of a stream, whichever file holds it now.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::content::{Codec, Content, Medium};
use super::file::{self, FileKey, Stamp};
use super::progress::{Marks, Output, Progress};
use super::sketch::Sketch;
use crate::record::Stream;

pub type LogId = u64;

/// The catalog writes `holder`; each output's worker writes its own `progress`. Nobody does I/O
/// under the lock.
pub struct Log {
    /// Unique in this process, and rising with the order in which logs were found.
    pub id: LogId,
    pub stream: Stream,
    state: Mutex<LogState>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LogState {
    pub holder: Holder,
    pub marks: Marks,
    /// Boxed, since a map of one or two entries still has room for eleven.
    pub progress: BTreeMap<Output, Box<Progress>>,
    /// The lines before this offset have been counted as read, by whichever output came first.
    #[serde(skip)]
    pub counted: u64,
    /// A longer log of the same stream, of which this one is the beginning.
    #[serde(skip)]
    pub original: Option<Content>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Whereabouts {
    #[default]
    Present,
    /// Readable only through our descriptor.
    Deleted,
    /// Its file has vanished. Another may turn out to hold it.
    Missing,
    /// Its file now holds something else, as after copytruncate.
    Overwritten,
    Pruned,
}

/// The file that holds a log.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Holder {
    pub path: String,
    /// Where `path` leads, if a symbolic link is part of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    pub key: FileKey,
    pub stamp: Stamp,
    pub matched: bool,
    pub whereabouts: Whereabouts,
    pub codec: Codec,
    /// Uncompressed and readable.
    pub length: u64,
    pub sketch: Sketch,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub damage: Option<String>,
    /// The log is known to have been this long. What lies between `length` and here was destroyed.
    pub greatest_length: u64,
    /// When the stream was first seen, in nanoseconds since 1970.
    pub followed_since: u64,
    /// Nobody can still be writing. Worked out only where an unterminated line waits on it.
    pub is_finished: bool,
    #[serde(skip)]
    pub medium: Option<Medium>,
    /// Rises whenever reading again could give something new.
    #[serde(skip)]
    pub version: u64,
}

impl Log {
    pub fn new(stream: Stream, state: LogState) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self { id: NEXT.fetch_add(1, Ordering::Relaxed), stream, state: Mutex::new(state) })
    }

    pub fn state(&self) -> MutexGuard<'_, LogState> {
        self.state.lock()
    }

    pub fn holder(&self) -> Holder {
        self.state().holder.clone()
    }

    pub fn path(&self) -> String {
        self.state().holder.path.clone()
    }
}

impl LogState {
    pub fn progress(&mut self, output: Output) -> &mut Progress {
        self.progress.entry(output).or_default()
    }

    /// The offset that every output has reached.
    pub fn delivered(&self) -> u64 {
        self.progress.values().map(|progress| progress.delivered.offset()).min().unwrap_or(0)
    }

    /// Whether `output` has all that can be read now. A line that is held back does not count.
    pub fn is_drained_by(&self, output: Output) -> bool {
        self.progress.get(&output).is_some_and(|progress| {
            let has_all = progress.delivered.offset() >= self.holder.length && !progress.is_holding;
            has_all || progress.drained == Some(self.holder.version)
        })
    }

    pub fn is_drained(&self) -> bool {
        self.progress.keys().all(|output| self.is_drained_by(*output))
    }

    /// The bytes that `output` could take and has not.
    pub fn lag(&self, output: Output) -> u64 {
        match self.progress.get(&output) {
            Some(progress) if !self.is_drained_by(output) => {
                self.holder.length.saturating_sub(progress.delivered.offset())
            }
            _ => 0,
        }
    }
}

impl Holder {
    pub fn is_gone(&self) -> bool {
        !matches!(self.whereabouts, Whereabouts::Present | Whereabouts::Deleted)
    }

    pub fn known_paths(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.path).chain(&self.target)
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.medium, Some(Medium::Remote(_)))
    }

    pub fn open_file(&self) -> Option<&Arc<std::fs::File>> {
        match &self.medium {
            Some(Medium::Local(file)) => Some(file),
            _ => None,
        }
    }

    pub fn file(&self) -> Result<Arc<std::fs::File>> {
        match self.open_file() {
            Some(file) => Ok(file.clone()),
            None => Ok(Arc::new(file::open(self.target.as_ref().unwrap_or(&self.path), self.key)?)),
        }
    }

    /// The log's bytes as of the last look. Needs a log that is not gone.
    pub fn content(&self) -> Result<Content> {
        let medium = match &self.medium {
            Some(medium) => medium.clone(),
            None => Medium::Local(self.file()?),
        };
        Ok(Content {
            medium,
            codec: self.codec,
            length: self.length,
            guard: Some(self.sketch),
            spare_cache: false,
        })
    }
}
