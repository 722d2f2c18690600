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

/// A draft whose last bytes and sync may still be under way. Nothing that readers see comes of it.
pub enum Sealed {
    Done(Result<HiddenFile>),
    UnderWay(Task<HiddenFile>),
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

    pub fn write(&mut self, rows: Vec<u8>) -> Result<()> {
        match &mut self.packer {
            _ if rows.is_empty() => Ok(()),
            Some(packer) => packer.push(rows, &mut |bytes| self.file.write(bytes)),
            None => self.file.write(rows.into()),
        }
    }

    /// With no `pool`, all the work is done by the caller.
    pub fn seal(self, pool: Option<&Pool>) -> Sealed {
        match pool {
            Some(pool) => {
                pool.start(|| self.finish()).map_or_else(|error| Sealed::Done(Err(error)), Sealed::UnderWay)
            }
            None => Sealed::Done(self.finish()),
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

impl Sealed {
    /// The whole file, ready to publish.
    pub fn wait(self) -> Result<HiddenFile> {
        match self {
            Self::Done(file) => file,
            Self::UnderWay(task) => task.wait(),
        }
    }
}
