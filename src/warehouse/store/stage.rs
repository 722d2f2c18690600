//! How far the writing of a hidden file has come. No writer outlives a failure of its own.

use std::mem::replace;

use anyhow::{Result, bail};

pub enum Stage<W> {
    Writing(W),
    Spoiled,
    Sealed,
}

impl<W> Stage<W> {
    /// `write` gives the writer back if it succeeds.
    pub fn write(&mut self, write: impl FnOnce(W) -> Result<W>) -> Result<()> {
        *self = Self::Writing(write(self.take()?)?);
        Ok(())
    }

    /// Once `close` has succeeded, this does nothing.
    pub fn seal(&mut self, close: impl FnOnce(W) -> Result<()>) -> Result<()> {
        if !matches!(self, Self::Sealed) {
            close(self.take()?)?;
            *self = Self::Sealed;
            crate::crash::point("publish.sync");
        }
        Ok(())
    }

    fn take(&mut self) -> Result<W> {
        match replace(self, Self::Spoiled) {
            Self::Writing(writer) => Ok(writer),
            Self::Spoiled => bail!("an earlier write failed"),
            Self::Sealed => bail!("the file takes no more bytes"),
        }
    }
}
