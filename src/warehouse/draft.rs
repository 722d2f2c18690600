//! A segment on its way out: packed, and written under a hidden name.

use anyhow::Result;
use bytes::Bytes;

use super::format::Packer;
use super::store::Upload;
use crate::pool::{Pool, Task};

/// After an error it is spoiled, and must be dropped.
pub struct Draft {
    /// `None` for rejects, which are plain JSON lines whatever the table's format.
    packer: Option<Packer>,
    file: HiddenFile,
}

pub struct HiddenFile {
    pub upload: Box<dyn Upload>,
    pub size: u64,
}

impl HiddenFile {
    fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.size += bytes.len() as u64;
        self.upload.write(bytes)
    }
}

impl Draft {
    pub fn new(upload: Box<dyn Upload>, packer: Option<Packer>) -> Self {
        Self { packer, file: HiddenFile { upload, size: 0 } }
    }

    pub fn write(&mut self, rows: Bytes) -> Result<()> {
        match &mut self.packer {
            _ if rows.is_empty() => Ok(()),
            Some(packer) => packer.push(rows, &mut |bytes| self.file.write(bytes)),
            None => self.file.write(rows),
        }
    }

    /// Writes the last bytes and syncs, of which readers see nothing. With no `pool`, the caller does it.
    pub fn seal(self, pool: Option<&Pool>) -> Task<HiddenFile> {
        match pool {
            Some(pool) => pool.start(|| self.finish()),
            None => Task::Done(self.finish()),
        }
    }

    fn finish(mut self) -> Result<HiddenFile> {
        if let Some(packer) = self.packer {
            packer.finish(&mut |bytes| self.file.write(bytes))?;
        }
        self.file.upload.seal()?;
        Ok(self.file)
    }
}
