//! What the filesystem says about a file. It saves work; content decides.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Device, inode and time of birth, which tells apart the files that reuse an inode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileKey(u64, u64, u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    /// Nanoseconds since 1970, as is `changed`.
    pub modified: u64,
    changed: u64,
}

pub fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |age| age.as_nanos() as u64)
}

impl FileKey {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.dev(), metadata.ino(), metadata.created().map_or(0, nanoseconds))
    }
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let changed =
            (metadata.ctime() as u64).wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec() as u64);
        Self { size: metadata.len(), modified: metadata.modified().map_or(0, nanoseconds), changed }
    }

    pub fn quiet_for(&self, now: SystemTime) -> Duration {
        Duration::from_nanos(nanoseconds(now).saturating_sub(self.modified))
    }

    /// As `quiet_for`, but not fooled by a tool that sets the modification time back.
    pub fn untouched_for(&self, now: SystemTime) -> Duration {
        Duration::from_nanos(nanoseconds(now).saturating_sub(self.changed))
    }
}

/// A regular file, as one look saw it.
#[derive(Clone, Debug)]
pub struct Found {
    pub path: String,
    pub key: FileKey,
    pub stamp: Stamp,
    /// Named by `paths` or the command line, rather than found beside such a file.
    pub matched: bool,
}

impl Found {
    pub fn new(path: String, metadata: &Metadata, matched: bool) -> Self {
        Self { path, key: FileKey::of(metadata), stamp: Stamp::of(metadata), matched }
    }
}

/// Opens the file only if it is still the one with `key`. A FIFO put in its place does not block.
pub fn open(path: &str, key: FileKey) -> anyhow::Result<File> {
    match File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path) {
        Ok(file) if FileKey::of(&file.metadata()?) == key => Ok(file),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        _ => Err(super::content::Changed.into()),
    }
}

/// Where an open file is now.
pub fn present_path(file: &File) -> io::Result<PathBuf> {
    Path::new("/proc/self/fd").join(file.as_raw_fd().to_string()).read_link()
}

/// Whether any process has the file open for writing. `None` where the kernel won't tell: on NFS,
/// or for another user's file without `CAP_LEASE`.
pub fn has_writer(file: &File) -> Option<bool> {
    const F_SETSIG: libc::c_int = 10;
    if rustix::fs::fstatfs(file).ok()?.f_type == rustix::fs::NFS_SUPER_MAGIC {
        return None;
    }
    let control = |command, argument: libc::c_int| {
        // SAFETY: these commands take an integer, and `file` keeps the descriptor open.
        match unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    };
    // A writer that opens the file during the lease signals us: with one that is ignored, not SIGIO.
    control(F_SETSIG, libc::SIGURG).ok()?;
    match control(libc::F_SETLEASE, libc::F_RDLCK) {
        Ok(()) => control(libc::F_SETLEASE, libc::F_UNLCK).ok().map(|()| false),
        Err(error) => (error.kind() == io::ErrorKind::WouldBlock).then_some(true),
    }
}

/// Whether the file's filesystem has under 5% free, and under 5 GiB.
pub fn is_disk_nearly_full(file: &File) -> bool {
    rustix::fs::fstatvfs(file).is_ok_and(|disk| {
        disk.f_bavail < disk.f_blocks / 20 && disk.f_bavail.saturating_mul(disk.f_frsize) < 5 << 30
    })
}
