//! `state_dir`. Cursors in it are a cache: whatever is missing or damaged is worked out again from
//! the outputs, and a failure to save stops nothing.

pub mod overwrites;
pub mod placements;
pub mod rejects;
pub mod snapshot;

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::refuse;

#[derive(Clone, Debug)]
pub struct StateDir(PathBuf);

impl StateDir {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes this process the only one that moves the cursors, until the file is dropped.
    pub fn claim(&self) -> Result<File> {
        let folder = make_folder(&self.0).and_then(|()| File::open(&self.0));
        let folder = match folder {
            Ok(folder) => folder,
            Err(error) => refuse!("cannot use {} as `state_dir`: {error}", self.0.display()),
        };
        // A report holds the lock for an instant, to see whether anyone else does.
        for _ in 0..10 {
            match folder.try_lock() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(std::time::Duration::from_millis(20)),
                locked => {
                    return locked
                        .map(|()| folder)
                        .with_context(|| format!("cannot lock {}", self.0.display()));
                }
            }
        }
        refuse!(
            "another logferry is running on {}; only --backfill and the reports can run beside it",
            self.0.display()
        )
    }

    pub fn is_claimed(&self) -> bool {
        File::open(&self.0)
            .is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// The machine's name as it was first seen, so that renaming the machine changes no origin.
    pub fn remembered_host(&self) -> Option<String> {
        let text = fs::read_to_string(self.0.join("host")).ok()?;
        text.strip_suffix('\n')
            .filter(|host| !host.is_empty() && !host.contains(char::is_control))
            .map(str::to_owned)
    }

    pub fn remember_host(&self, host: &str) {
        let remember = || {
            replace(&self.0.join("host"), |mut file| writeln!(file, "{host}"))?;
            // Unlike the cursors it is no cache, so its name must last.
            File::open(&self.0)?.sync_all()
        };
        if self.remembered_host().is_none()
            && let Err(error) = remember()
        {
            tracing::warn!(%error, "cannot remember the host name in `state_dir`; set `host`, or renaming the machine will double rows");
        }
    }

    fn file(&self, pipeline: &str, suffix: &str) -> PathBuf {
        self.0.join(format!("{pipeline}.{suffix}"))
    }
}

/// What root's backfill makes in the service's folder must stay the service's.
fn match_owner(path: &Path) -> io::Result<()> {
    let parent = path.parent().filter(|parent| rustix::process::geteuid().is_root() && parent.is_dir());
    let Some(folder) = parent.map(fs::metadata).transpose()? else { return Ok(()) };
    std::os::unix::fs::lchown(path, Some(folder.uid()), Some(folder.gid()))
}

fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o750).create(path)
}

/// Opens a file that several processes read and append to, and makes it if need be.
fn open_shared(path: &Path) -> io::Result<File> {
    let is_new = !path.exists();
    let file = open(path, File::options().read(true).append(true))?;
    if is_new {
        // Syncing the file later does not make its name last.
        path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())?;
    }
    Ok(file)
}

fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let is_new = !path.exists();
    path.parent().map_or(Ok(()), make_folder)?;
    let file = options.create(true).mode(0o640).custom_flags(libc::O_NOFOLLOW).open(path)?;
    if is_new {
        match_owner(path)?;
    }
    Ok(file)
}

/// Readers see the old contents or the new.
fn replace(path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    // Two backfills may meet here. What they tear fails its checksum, and is only a cache.
    let draft = path.with_added_extension("new");
    let _ = fs::remove_file(&draft);
    let written = open(&draft, File::options().write(true))
        .and_then(|file| write(&file).and_then(|()| file.sync_data()));
    crate::crash::point("state.write");
    let renamed = written.and_then(|()| fs::rename(&draft, path));
    crate::crash::point("state.rename");
    renamed.inspect_err(|_| drop(fs::remove_file(&draft)))
}
