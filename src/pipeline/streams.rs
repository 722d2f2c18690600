//! Which stream a file belongs to: a followed one by its path, or a FILE of `--backfill`.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use jiff::civil::Date;

use super::plan::Plan;
use crate::position::Origin;
use crate::record::Stream;
use crate::refuse;
use crate::source::content::Codec;
use crate::source::file::{FileKey, Found};
use crate::source::naming::{base_name, stream_name};
use crate::source::patterns::{Pattern, split_path};

/// Begins the name of a local FILE that is a stream of its own. No path or capture is taken for one.
const OWN: &str = "file:";

/// Whether the stream is one FILE, rather than the generations of a followed log.
pub fn is_its_own(stream: &Stream) -> bool {
    stream.name.starts_with(OWN) || stream.host.is_empty()
}

fn stream(plan: &Plan, host: &str, name: String, path: &str, date: Option<Date>) -> Result<Stream, String> {
    let path_fields = plan.transform.path_fields(Codec::split(path).0)?;
    let origin = Origin::of(host, &plan.name, name.as_bytes(), &[path_fields.as_slice(), &plan.set].concat());
    Ok(Stream { host: host.to_owned(), name, origin, path_fields, date })
}

pub fn followed(plan: &Plan, host: &str, path: &str) -> Result<Stream, String> {
    stream(plan, host, stream_name(path, plan.stream.as_ref()), path, None)
}

/// A remote FILE has no host, so that any machine can run its import again.
pub fn remote(plan: &Plan, url: &str, date: Date) -> Result<Stream, String> {
    own(plan, "", Codec::split(url).0, url, date)
}

/// A file of a table. Its rows are the same rows whichever DATE they are exported under.
pub fn table_file(plan: &Plan, url: &str, path_fields: Vec<(String, String)>, date: Option<Date>) -> Stream {
    let origin = Origin::of("", &plan.name, url.as_bytes(), &plan.set);
    Stream { host: String::new(), name: url.to_owned(), origin, path_fields, date }
}

fn own(plan: &Plan, host: &str, name: &str, path: &str, date: Date) -> Result<Stream, String> {
    let date = (!plan.transform.has_own_time()).then_some(date);
    let name = date.map_or_else(|| name.to_owned(), |date| format!("{name}@{date}"));
    stream(plan, host, name, path, date)
}

/// Names the local FILEs of one backfill.
pub struct FileNamer<'a> {
    plan: &'a Plan,
    host: &'a str,
    /// What `paths` matches now.
    followed_files: HashMap<FileKey, String>,
    /// The streams of those files, and of the ones that the state remembers, by their base name.
    followed_streams: HashMap<String, BTreeSet<String>>,
}

impl<'a> FileNamer<'a> {
    pub fn new(plan: &'a Plan, host: &'a str, mut remembered_paths: Vec<String>) -> Self {
        let files = plan.patterns.walk().files.into_iter().map(|found| (found.key, found.path));
        let followed_files: HashMap<_, _> = files.collect();
        remembered_paths.retain(|path| plan.patterns.matches(path));
        let mut followed_streams = HashMap::<_, BTreeSet<_>>::new();
        for path in remembered_paths.iter().chain(followed_files.values()) {
            let name = stream_name(path, plan.stream.as_ref());
            followed_streams.entry(base_name(split_path(path).1)).or_default().insert(name);
        }
        Self { plan, host, followed_files, followed_streams }
    }

    /// Whether the file is, or could be a restore of, one that the pipeline follows.
    pub fn follows(&self, found: &Found) -> bool {
        self.followed_path(found).is_some() || !self.streams_like(&found.path).is_empty()
    }

    /// The outer error is a refusal; the inner one is why this file is held.
    pub fn name(&self, found: &Found, date: Date) -> Result<Result<Stream, String>> {
        let (plan, host, path) = (self.plan, self.host, &found.path);
        let of_its_own =
            || own(plan, host, &format!("{OWN}{}", Codec::split(split_path(path).1).0), path, date);
        if plan.templates_need_time() && !plan.transform.has_own_time() {
            return Ok(of_its_own());
        }
        if let Some(path) = self.followed_path(found) {
            return Ok(followed(plan, host, path));
        }
        match Vec::from_iter(self.streams_like(path)).as_slice() {
            [] => Ok(of_its_own()),
            [name] => Ok(stream(plan, host, name.clone(), path, None)),
            several => refuse!(
                "{path} could be a restore of any of these streams: {}; copy it into the folder of its own",
                several.join(", ")
            ),
        }
    }

    fn followed_path<'b>(&'b self, found: &'b Found) -> Option<&'b String> {
        self.plan.patterns.matches(&found.path).then_some(&found.path).or(self.followed_files.get(&found.key))
    }

    fn streams_like(&self, path: &str) -> BTreeSet<String> {
        let (patterns, file) = (&self.plan.patterns, split_path(path).1);
        let base = base_name(file);
        // On a machine that has no such logs itself, the patterns alone say where it would have lain,
        // if they say more about its name than its extension.
        let is_named = |folder: &str, name: &str| {
            patterns.matches(&format!("{folder}/{name}")) && !patterns.matches(&format!("{folder}/x{name}"))
        };
        let homes = patterns.paths.iter().map(Pattern::root).filter_map(|root| {
            let name = [file, &base].into_iter().find(|name| is_named(&root, name))?;
            Some(stream_name(&format!("{root}/{name}"), self.plan.stream.as_ref()))
        });
        homes.chain(self.followed_streams.get(&base).into_iter().flatten().cloned()).collect()
    }
}
