//! `rejected/` under `state_dir`: each reject once, however often its line is read, in a bounded file.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::{StateDir, make_folder, match_owner, open_shared};
use crate::position::hash;
use crate::reject::id_of;

/// Past this, rejects stay only in their logs, which are then never pruned.
pub const LARGEST: u64 = 64 << 20;

pub struct LocalRejects {
    path: PathBuf,
    /// Hashes of the ids in the first `scanned` bytes of the file with this inode.
    known: HashSet<u64>,
    scanned: u64,
    inode: u64,
}

impl LocalRejects {
    pub fn new(state: &StateDir, pipeline: &str) -> Self {
        let path = state.path().join("rejected").join(format!("{pipeline}.jsonl"));
        Self { path, known: HashSet::new(), scanned: 0, inode: 0 }
    }

    pub fn path(&self) -> &std::path::Path {
        &self.path
    }

    /// Durably appends those of the JSON `lines` that the file lacks. After an error, none is promised.
    pub fn store(&mut self, lines: &[u8]) -> io::Result<()> {
        if let Some(folder) = self.path.parent().filter(|folder| !folder.is_dir()) {
            make_folder(folder)?;
            match_owner(folder)?;
        }
        let mut file = open_shared(&self.path)?;
        file.lock()?;
        self.catch_up(&file)?;
        let is_new = |line: &&[u8]| id_of(line).is_none_or(|id| !self.known.contains(&hash(id)));
        let new = lines.split_inclusive(|byte| *byte == b'\n').filter(is_new).collect::<Vec<_>>().concat();
        if new.is_empty() {
            return Ok(());
        }
        if self.scanned + new.len() as u64 > LARGEST {
            return Err(io::Error::other("it has reached 64 MiB; move it away once you have read it"));
        }
        file.write_all(&new)?;
        file.sync_data()
    }

    /// Learns what anyone has appended since the last call, and drops a torn last line.
    fn catch_up(&mut self, mut file: &File) -> io::Result<()> {
        let metadata = file.metadata()?;
        if metadata.ino() != self.inode || metadata.len() < self.scanned {
            (self.known, self.scanned, self.inode) = (HashSet::new(), 0, metadata.ino());
        }
        file.seek(SeekFrom::Start(self.scanned))?;
        let (mut reader, mut line) = (BufReader::new(file), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 {
            if !line.ends_with(b"\n") {
                return file.set_len(self.scanned);
            }
            self.known.extend(id_of(&line).map(hash));
            self.scanned += line.len() as u64;
            line.clear();
        }
        Ok(())
    }
}
