//! The globs of `paths` and `exclude`, and the walk that finds their files.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::io;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use super::file::Found;

/// Deeper than any log tree; `**` does not follow links, so this is no guard against loops.
const DEEPEST: usize = 64;

#[derive(Clone)]
enum Step {
    Name(String),
    Glob(GlobMatcher),
    AnyFolders,
}

#[derive(Clone)]
pub struct Pattern {
    steps: Vec<Step>,
    whole: GlobMatcher,
}

#[derive(Clone)]
pub struct Exclusion {
    glob: GlobMatcher,
    of_whole_path: bool,
}

#[derive(Clone, Default)]
pub struct Patterns {
    pub paths: Vec<Pattern>,
    pub exclude: Vec<Exclusion>,
}

/// A path that cannot be shipped now, and why.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Obstacle {
    pub path: String,
    pub reason: String,
}

#[derive(Default)]
pub struct Walk {
    pub files: Vec<Found>,
    /// Those in which a new entry could lead to a match.
    pub folders: BTreeSet<String>,
    /// Entries of the matched files' folders that nothing matched, which may be their rotations.
    pub others: Vec<String>,
    pub obstacles: Vec<Obstacle>,
}

fn glob(text: &str) -> Result<GlobMatcher, String> {
    let glob = GlobBuilder::new(text).literal_separator(true).build().map_err(|error| error.to_string())?;
    Ok(glob.compile_matcher())
}

/// Absolute and without `.` or `..`, so that every spelling of a path names one stream.
pub fn absolute(path: &str) -> io::Result<String> {
    let path = std::path::absolute(path)?;
    let path = path.to_str().ok_or_else(|| io::Error::other("the working directory's name is not UTF-8"))?;
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." { parts.truncate(parts.len().saturating_sub(1)) } else { parts.push(part) }
    }
    Ok(format!("/{}", parts.join("/")))
}

pub fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, String> {
        if text.contains("://") {
            return Err(format!("{text:?} is a URL; only a FILE of --backfill may be remote"));
        }
        let mut text = absolute(text).map_err(|error| format!("{text:?}: {error}"))?;
        if text.ends_with("/**") {
            text.push_str("/*");
        }
        let step = |part: &str| match part {
            "**" => Ok(Step::AnyFolders),
            _ if part.contains(['*', '?', '[', '{', '\\']) => glob(part).map(Step::Glob),
            _ => Ok(Step::Name(part.to_owned())),
        };
        Ok(Self { steps: text[1..].split('/').map(step).collect::<Result<_, _>>()?, whole: glob(&text)? })
    }

    /// The leading folders that hold no wildcard.
    pub fn root(&self) -> String {
        let folders = &self.steps[..self.steps.len() - 1];
        let names = folders
            .iter()
            .map_while(|step| if let Step::Name(name) = step { Some(format!("/{name}")) } else { None });
        names.collect()
    }

    pub fn matches(&self, path: &str) -> bool {
        self.whole.is_match(path)
    }
}

impl Exclusion {
    /// Without a `/` it is matched against the file's name; with one, against the end of its path.
    pub fn new(text: &str) -> Result<Self, String> {
        let of_whole_path = text.contains('/');
        let anywhere = if of_whole_path && !text.starts_with('/') { "**/" } else { "" };
        Ok(Self { glob: glob(&format!("{anywhere}{text}"))?, of_whole_path })
    }
}

impl Patterns {
    pub fn excludes(&self, path: &str) -> bool {
        self.exclude
            .iter()
            .any(|rule| rule.glob.is_match(if rule.of_whole_path { path } else { split_path(path).1 }))
    }

    pub fn matches(&self, path: &str) -> bool {
        self.paths.iter().any(|pattern| pattern.matches(path)) && !self.excludes(path)
    }

    pub fn is_same_as(&self, other: &Patterns) -> bool {
        let globs = |patterns: &Patterns| {
            patterns.paths.iter().map(|path| path.whole.glob().clone()).collect::<Vec<_>>()
        };
        globs(self) == globs(other)
    }

    /// The longest root among the patterns that match `path`.
    pub fn root_of(&self, path: &str) -> Option<String> {
        let matching = self.paths.iter().filter(|pattern| pattern.matches(path) && !self.excludes(path));
        matching.map(Pattern::root).max_by_key(String::len)
    }

    pub fn walk(&self) -> Walk {
        let mut walk = Walk::default();
        for pattern in &self.paths {
            self.descend("", &pattern.steps, &mut walk);
        }
        walk
    }

    /// Every file in or under `path`, for a FILE on the command line.
    pub fn walk_under(&self, path: &str, walk: &mut Walk) {
        match fs::metadata(path) {
            Ok(metadata) if metadata.is_dir() => {
                let any_name = Step::Glob(glob("*").expect("a fixed pattern"));
                self.descend(path, &[Step::AnyFolders, any_name], walk);
            }
            metadata => walk.take(path.to_owned(), metadata),
        }
    }

    fn descend(&self, folder: &str, steps: &[Step], walk: &mut Walk) {
        let Some((step, rest)) = steps.split_first() else { return };
        match step {
            Step::Name(name) if !rest.is_empty() => {
                let inner = format!("{folder}/{name}");
                match fs::metadata(&inner) {
                    Ok(metadata) if metadata.is_dir() => self.descend(&inner, rest, walk),
                    Err(error) if !is_absent(&error) => walk.report(&inner, error),
                    _ => drop(walk.folders.insert(folder.to_owned())),
                }
            }
            Step::Name(name) => {
                let path = format!("{folder}/{name}");
                walk.folders.insert(folder.to_owned());
                // A folder that can be entered but not listed only hides the rotations.
                let others = list(folder)
                    .unwrap_or_default()
                    .into_iter()
                    .filter_map(|entry| entry.file_name().into_string().ok());
                walk.others
                    .extend(others.filter(|other| other != name).map(|other| format!("{folder}/{other}")));
                match fs::metadata(&path) {
                    Ok(metadata) if metadata.is_dir() => {
                        walk.report(&path, format!("it is a folder; to follow its files, write \"{path}/*\""))
                    }
                    metadata if !self.excludes(&path) => walk.take(path, metadata),
                    _ => {}
                }
            }
            Step::Glob(glob) => self.expand(folder, glob, rest, walk),
            Step::AnyFolders => {
                self.descend(folder, rest, walk);
                for entry in walk.entries(folder) {
                    let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                    if is_folder
                        && !is_hidden(&entry)
                        && folder.matches('/').count() < DEEPEST
                        && let Some(inner) = walk.path_of(folder, &entry)
                    {
                        self.descend(&inner, steps, walk);
                    }
                }
            }
        }
    }

    fn expand(&self, folder: &str, glob: &GlobMatcher, rest: &[Step], walk: &mut Walk) {
        // As in a shell, a wildcard passes over hidden names: editors' and rsync's temporary files.
        let takes_hidden = glob.glob().glob().starts_with('.');
        for entry in walk.entries(folder) {
            let name = entry.file_name();
            if !glob.is_match(&name) || (is_hidden(&entry) && !takes_hidden) {
                walk.others
                    .extend(name.to_str().filter(|_| rest.is_empty()).map(|name| format!("{folder}/{name}")));
                continue;
            }
            let Some(path) = walk.path_of(folder, &entry) else { continue };
            if rest.is_empty() && self.excludes(&path) {
                continue;
            }
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            match if is_link { fs::metadata(&path) } else { entry.metadata() } {
                Ok(metadata) if metadata.is_dir() => self.descend(&path, rest, walk),
                metadata if rest.is_empty() => walk.take(path, metadata),
                _ => {}
            }
        }
    }
}

impl Walk {
    fn take(&mut self, path: String, metadata: io::Result<fs::Metadata>) {
        match metadata {
            Ok(metadata) if metadata.is_file() => self.files.push(Found::new(path, &metadata, true)),
            Ok(_) => self.report(&path, "it is not a regular file"),
            Err(error) if is_absent(&error) => {}
            Err(error) => self.report(&path, error),
        }
    }

    fn entries(&mut self, folder: &str) -> Vec<DirEntry> {
        self.folders.insert(folder.to_owned());
        list(folder).unwrap_or_else(|error| {
            if !is_absent(&error) {
                self.report(folder, error);
            }
            Vec::new()
        })
    }

    fn path_of(&mut self, folder: &str, entry: &DirEntry) -> Option<String> {
        let name = entry.file_name();
        if name.to_str().is_none() {
            self.report(&format!("{folder}/{}", name.display()), "its name is not UTF-8; rename it");
        }
        name.to_str().map(|name| format!("{folder}/{name}"))
    }

    pub fn report(&mut self, path: &str, reason: impl ToString) {
        self.obstacles.push(Obstacle { path: path.to_owned(), reason: reason.to_string() });
    }
}

/// The root folder is spelt `""` here, so that joining needs no special case.
pub fn list(folder: &str) -> io::Result<Vec<DirEntry>> {
    fs::read_dir(Path::new("/").join(folder))?.collect()
}

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}
