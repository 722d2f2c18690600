//! `file://`. A published file and its name are on disk before `publish` returns.
//!
//! The kernel offers no deadline here: a call on a hung network mount waits for the mount.

mod spool;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use rustix::fs::{Advice, fadvise};

use self::spool::{Spool, Spooler};
use super::location::{Location, child};
use super::stage::Stage;
use super::{Entry, Store, Upload, hidden};
use crate::{crash, retry};

pub struct LocalStore {
    location: Location,
    spooler: Arc<Spooler>,
}

impl LocalStore {
    pub fn new(location: Location) -> Self {
        Self { location, spooler: Spooler::new() }
    }
}

impl Store for LocalStore {
    fn url(&self, path: &str) -> String {
        self.location.url(path)
    }

    fn list(&self, folder: &str, keep: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        let folder = self.location.resolve(folder)?;
        list(&folder, keep).with_context(|| format!("cannot list {folder}"))
    }

    fn fence(&self, folder: &str, owner: &str, keep: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        let entries = hidden::fence(self, folder, owner, keep, |path| self.delete(path))?;
        if !entries.is_empty() {
            // A process that died just after a rename left that name in memory only.
            let folder = self.location.resolve(folder)?;
            sync_folder(folder.as_ref()).with_context(|| format!("cannot sync {folder}"))?;
        }
        Ok(entries)
    }

    fn create(&self, folder: &str, owner: &str) -> Result<Box<dyn Upload>> {
        let path = PathBuf::from(self.location.resolve(&child(folder, &hidden::fresh_name(owner))?)?);
        let parent = self.location.resolve(folder)?;
        let file = retry::briefly(|| {
            make_folder(parent.as_ref())?;
            Ok(File::create_new(&path)?)
        })
        .with_context(|| format!("cannot create a file in {parent}"))?;
        crash::point("publish.mkdir");
        Ok(Box::new(LocalUpload {
            spool: Stage::Writing(self.spooler.spool(file)),
            folder: parent.into(),
            path,
            length: 0,
        }))
    }

    fn read(&self, path: &str) -> Result<Option<Box<dyn Read + Send>>> {
        let path = self.location.resolve(path)?;
        // Opening a FIFO would block.
        let open = || fs::metadata(&path)?.is_file().then(|| File::open(&path)).transpose();
        let file = found(open()).with_context(|| format!("cannot read {path}"))?;
        Ok(file.flatten().map(|file| Box::new(file) as _))
    }

    fn delete(&self, path: &str) -> Result<()> {
        let path = self.location.resolve(path)?;
        let delete = || match fs::symlink_metadata(&path)?.is_dir() {
            true => fs::remove_dir(&path),
            false => fs::remove_file(&path),
        };
        found(delete()).map(drop).with_context(|| format!("cannot delete {path}"))
    }
}

struct LocalUpload {
    spool: Stage<Spool>,
    folder: PathBuf,
    path: PathBuf,
    length: u64,
}

impl LocalUpload {
    fn sync(&mut self) -> Result<()> {
        self.spool.seal(|spool| {
            let file = spool.finish()?;
            // Never retried: after a failed sync the kernel may drop the pages and report success.
            file.sync_data()?;
            // Only a hint, for what went through the cache.
            let _ = fadvise(&file, 0, None, Advice::DontNeed);
            Ok(())
        })
    }
}

impl Upload for LocalUpload {
    fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.length += bytes.len() as u64;
        let written = self.spool.write(|spool| spool.write(bytes));
        written.with_context(|| format!("cannot write to {}", self.folder.display()))?;
        crash::point("publish.write");
        Ok(())
    }

    fn seal(&mut self) -> Result<()> {
        self.sync().with_context(|| format!("cannot publish in {}", self.folder.display()))
    }

    fn publish(mut self: Box<Self>, name: &str) -> Result<()> {
        let target = self.folder.join(child("", name)?);
        let mut publish = || {
            self.sync()?;
            let stored = fs::metadata(&self.path)?.len();
            ensure!(stored == self.length, "it holds {stored} of {} bytes", self.length);
            fs::rename(&self.path, &target)?;
            crash::point("publish.rename");
            Ok(sync_folder(&self.folder)?)
        };
        publish().with_context(|| format!("cannot publish {}", target.display()))
    }
}

impl Drop for LocalUpload {
    fn drop(&mut self) {
        // Once published there is nothing by this name. What a failure here leaves, `fence` removes.
        let _ = fs::remove_file(&self.path);
    }
}

fn list(folder: &str, keep: &dyn Fn(&str) -> bool) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in found(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        let name = entry.file_name();
        let name = name.to_string_lossy();
        if keep(&name)
            && let Some(status) = found(fs::metadata(entry.path()))?
        {
            let is_folder = status.is_dir();
            let length = if is_folder { 0 } else { status.len() };
            entries.push(Entry { name: name.into(), is_folder, length });
        }
    }
    Ok(entries)
}

/// `mkdir -p` that syncs each new folder's parent.
fn make_folder(folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    make_folder(parent)?;
    fs::create_dir_all(folder).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => io::Error::other(format!("{folder:?} is there, but is not a folder")),
        _ => error,
    })?;
    sync_folder(parent)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}
