//! Deletes exactly the file that was judged, through no link below the folder that the user named.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{AtFlags, Mode, OFlags, openat, unlinkat};
use rustix::io::Errno;

use super::Stay;
use crate::source::file::{FileKey, Stamp};
use crate::source::log::Holder;
use crate::source::naming::is_dated;
use crate::source::patterns::split_path;

pub struct Doomed<'a> {
    holder: &'a Holder,
    /// Each folder from the root down, with the name of the next step in it. The last is the file's.
    steps: Vec<(OwnedFd, &'a str)>,
}

/// The folder that a FILE of the command line is or lies in.
pub fn listed_root(listed: &[String], path: &str) -> Option<String> {
    listed.iter().find_map(|given| match path.strip_prefix(given.as_str())? {
        "" => Some(split_path(path).0.to_owned()),
        below => below.starts_with('/').then(|| given.clone()),
    })
}

impl<'a> Doomed<'a> {
    pub fn find(root: &str, holder: &'a Holder) -> Result<Self, Stay> {
        let open = || -> rustix::io::Result<_> {
            let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
            let mut folder = rustix::fs::open(format!("{root}/"), flags, Mode::empty())?;
            let (inner, name) = split_path(&holder.path[root.len()..]);
            let mut steps = Vec::new();
            for name in inner.split('/').skip(1) {
                let next = openat(&folder, name, flags | OFlags::NOFOLLOW, Mode::empty())?;
                steps.push((std::mem::replace(&mut folder, next), name));
            }
            steps.push((folder, name));
            Ok(steps)
        };
        let doomed = match open() {
            Ok(steps) => Self { holder, steps },
            Err(Errno::NOTDIR | Errno::LOOP) => return Err(Stay::NotDue("it lies behind a link".to_owned())),
            Err(error) => return Err(cannot_delete(error.into())),
        };
        doomed.check().map(|()| doomed)
    }

    /// Also removes the dated folders that this leaves empty.
    pub fn remove(self) -> Result<(), Stay> {
        self.check()?;
        let mut upwards = self.steps.iter().rev();
        if let Some((folder, name)) = upwards.next() {
            unlinkat(folder, *name, AtFlags::empty()).map_err(|error| cannot_delete(error.into()))?;
        }
        for (folder, name) in upwards {
            if !is_dated(name) || unlinkat(folder, *name, AtFlags::REMOVEDIR).is_err() {
                break;
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Stay> {
        let Some((folder, name)) = self.steps.last() else { return Ok(()) };
        let file = openat(folder, *name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
        let metadata = file.map_err(io::Error::from).and_then(|file| File::from(file).metadata());
        match metadata.map_err(cannot_delete)? {
            metadata if metadata.is_symlink() => Err(Stay::NotDue("it is a link".to_owned())),
            metadata
                if (FileKey::of(&metadata), Stamp::of(&metadata)) == (self.holder.key, self.holder.stamp) =>
            {
                Ok(())
            }
            _ => Err(Stay::NotDue("it has just changed".to_owned())),
        }
    }
}

fn cannot_delete(error: io::Error) -> Stay {
    match error.kind() {
        io::ErrorKind::NotFound => Stay::NotDue("it has just moved".to_owned()),
        io::ErrorKind::ReadOnlyFilesystem => Stay::Lacking(format!(
            "cannot delete it: {error}; under systemd, add its folder to `ReadWritePaths`"
        )),
        _ => Stay::Lacking(format!("cannot delete it: {error}")),
    }
}
