//! What can be told of a configuration with no network.
//!
//! Only what would stop the service is a fault. A file that is absent or unreadable is a warning,
//! since the service waits for it and ships the others.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Access, AtFlags, CWD, Mode, accessat};
use serde::Serialize;

use crate::config::Invalid;
use crate::config::problem::Problems;
use crate::forms::setup::Setup;
use crate::pipeline::plan::Plan;
use crate::pipeline::streams;
use crate::source::file::Found;
use crate::source::patterns::{Obstacle, split_path};

#[derive(Serialize)]
pub struct PipelineCheck {
    pub name: String,
    /// With none, it runs only on FILEs.
    pub paths: Vec<String>,
    pub files: Vec<FileCheck>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct FileCheck {
    pub path: String,
    pub bytes: u64,
    pub stream: Option<String>,
    /// Why it cannot be shipped.
    pub unreadable: Option<String>,
    /// Why it could not be deleted, in a pipeline that prunes.
    pub undeletable: Option<String>,
}

/// Faults that only running would show, since `preview` and `ddl` have a use for such a pipeline.
pub fn refuse_unrunnable(setup: &Setup) -> Result<(), Invalid> {
    let mut config = setup.config.clone();
    for plan in
        setup.chosen.iter().filter(|plan| !plan.patterns.paths.is_empty() || plan.outputs().is_empty())
    {
        let mut problems = Problems::default();
        plan.why_not_followable().into_iter().for_each(|reason| problems.add("", reason));
        config.add_faults(Some(plan.config.index), problems);
    }
    config.verdict()
}

/// Why this user could not keep the state, if so.
pub fn state_warning(setup: &Setup) -> Option<String> {
    let state = setup.agent.state.path();
    let nearest = state.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
    let error = may_change(nearest).err()?;
    Some(format!("cannot write to {} (`state_dir`): {error}", state.display()))
}

impl PipelineCheck {
    pub fn of(plan: &Plan, host: &str) -> Self {
        let walk = plan.patterns.walk();
        let mut files: Vec<_> = walk.files.iter().map(|found| FileCheck::of(found, plan, host)).collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        let paths: Vec<_> = plan.config.settings.paths.keyed("").map(|(_, glob)| glob.clone()).collect();
        let mut warnings: Vec<_> =
            walk.obstacles.iter().map(|Obstacle { path, reason }| format!("{path}: {reason}")).collect();
        if files.is_empty() && warnings.is_empty() && !paths.is_empty() {
            warnings.push(format!("no file matches {} yet", paths.join(" or ")));
        }
        Self { name: plan.name.clone(), paths, files, warnings }
    }
}

impl FileCheck {
    fn of(Found { path, stamp, .. }: &Found, plan: &Plan, host: &str) -> Self {
        let stream = streams::followed(plan, host, path).map(|stream| stream.name);
        let unreadable = File::open(path).err().map(|error| error.to_string());
        Self {
            path: path.clone(),
            bytes: stamp.size,
            unreadable: unreadable.or(stream.clone().err()),
            stream: stream.ok(),
            undeletable: plan.prune_after().and_then(|_| may_delete(path).err()).map(|why| why.to_string()),
        }
    }
}

fn may_change(folder: &Path) -> io::Result<()> {
    if !folder.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    Ok(accessat(CWD, folder, Access::WRITE_OK | Access::EXEC_OK, AtFlags::EACCESS)?)
}

fn may_delete(path: &str) -> io::Result<()> {
    let folder = Path::new("/").join(split_path(path).0);
    may_change(&folder)?;
    let (file, folder, user) = (fs::symlink_metadata(path)?, folder.metadata()?, rustix::process::geteuid());
    let is_sticky = Mode::from_raw_mode(folder.mode()).contains(Mode::SVTX);
    if file.is_symlink() {
        Err(io::Error::other("it is a link"))
    } else if is_sticky && !user.is_root() && ![file.uid(), folder.uid()].contains(&user.as_raw()) {
        Err(io::Error::other("its folder lets only a file's owner delete it"))
    } else {
        Ok(())
    }
}
