//! A segment on its way out: packed, and written under a hidden name.

use anyhow::Result;
use bytes::Bytes;

use super::format::Packer;
use super::store::Upload;

/// After an error it is spoiled, and must be dropped.
pub struct Draft {
    /// `None` for rejects, which are plain JSON lines whatever the table's format.
    packer: Option<Packer>,
    file: CountedUpload,
}

struct CountedUpload {
    upload: Box<dyn Upload>,
    size: u64,
}

impl CountedUpload {
    fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.size += bytes.len() as u64;
        self.upload.write(bytes)
    }
}

impl Draft {
    pub fn new(upload: Box<dyn Upload>, packer: Option<Packer>) -> Self {
        Self { packer, file: CountedUpload { upload, size: 0 } }
    }

    pub fn write(&mut self, rows: Vec<u8>) -> Result<()> {
        match &mut self.packer {
            _ if rows.is_empty() => Ok(()),
            Some(packer) => packer.push(rows, &mut |bytes| self.file.write(bytes)),
            None => self.file.write(rows.into()),
        }
    }

    /// The whole file, ready to publish, and its length.
    pub fn finish(mut self) -> Result<(Box<dyn Upload>, u64)> {
        if let Some(packer) = self.packer {
            packer.finish(&mut |bytes| self.file.write(bytes))?;
        }
        Ok((self.file.upload, self.file.size))
    }
}
