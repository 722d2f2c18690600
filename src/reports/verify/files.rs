//! The warehouse's files themselves: which there are, and what is in them.

use std::collections::{HashMap, HashSet};
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use twox_hash::XxHash3_64;

use crate::config::warehouse::Compression;
use crate::pipeline::plan::WarehousePlan;
use crate::position::Origin;
use crate::row::Value;
use crate::warehouse::format::extension;
use crate::warehouse::format::read::{decompress, read_rows};
use crate::warehouse::layout::{Format, Layout};
use crate::warehouse::listing::{is_visible, path_in};
use crate::warehouse::segment::Segment;

/// What readers of the table see, less the segments of other streams.
#[derive(Default)]
pub struct Inventory {
    /// Each with its folder.
    pub segments: HashMap<Origin, Vec<(String, Segment)>>,
    /// The paths of the files that logferry did not name, by their length.
    pub foreign: HashMap<u64, Vec<String>>,
}

impl Inventory {
    pub fn take(
        plan: &WarehousePlan,
        origins: &HashSet<Origin>,
        days: &RangeInclusive<Date>,
    ) -> Result<Self> {
        let near = widen(days);
        let is_far = |folder: &str| {
            let period = plan.partitioning.period(folder);
            period.is_some_and(|(start, end)| end.date() < *near.start() || start.date() > *near.end())
        };
        let is_wanted = |name: &str| {
            is_visible(name) && Segment::parse(name).is_none_or(|segment| origins.contains(&segment.origin))
        };
        let (mut inventory, mut folders) = (Self::default(), vec![String::new()]);
        while let Some(folder) = folders.pop() {
            let entries = plan.store.list(&folder, &is_wanted);
            for entry in entries.with_context(|| format!("cannot list {}", plan.store.url(&folder)))? {
                let path = path_in(&folder, &entry.name);
                match Segment::parse(&entry.name) {
                    _ if entry.is_folder => folders.extend(Some(path).filter(|path| !is_far(path))),
                    Some(segment) if segment.name() == entry.name => {
                        inventory.segments.entry(segment.origin).or_default().push((folder.clone(), segment));
                    }
                    _ => inventory.foreign.entry(entry.length).or_default().push(path),
                }
            }
        }
        Ok(inventory)
    }
}

/// Another `timezone` may have put rows into the neighbouring day.
pub fn widen(days: &RangeInclusive<Date>) -> RangeInclusive<Date> {
    days.start().saturating_sub(1.day())..=days.end().saturating_add(1.day())
}

/// What a segment's file gives its readers.
#[derive(Default)]
pub struct Yield {
    pub rows: u64,
    /// Uncompressed, and only of a file that holds the source's own bytes or its rejects.
    pub bytes: Option<u64>,
}

/// The outer error is the store's. The inner one is damage.
pub fn read(plan: &WarehousePlan, folder: &str, segment: &Segment) -> Result<Result<Yield>> {
    let (name, failure) = (segment.name(), Arc::<OnceLock<String>>::default());
    let path = path_in(folder, &name);
    let input = Box::new(Watched { input: open(plan, &path)?, failure: failure.clone() });
    // A table may hold files from before `format` was changed.
    let is_of = |format: &Format| {
        segment.extension.split('.').nth(1) == extension(*format, Compression::None).strip_prefix('.')
    };
    let outcome = match [Format::Text, Format::Json, Format::Parquet].into_iter().find(is_of) {
        Some(format) => {
            let (layout, mut rows) = (Layout { format, ..plan.layout.clone() }, 0);
            let mut count = |_: &[Value]| {
                rows += 1;
                Ok(())
            };
            read_rows(&name, input, &layout, &TimeZone::UTC, &mut count).map(|()| Yield { rows, bytes: None })
        }
        None => decompress(&name, input).and_then(|input| Ok(count_lines(input)?)),
    };
    match failure.get() {
        Some(failure) => bail!("cannot read {}: {failure}", plan.store.url(&path)),
        None => Ok(outcome),
    }
}

pub fn digest(plan: &WarehousePlan, path: &str) -> Result<u64> {
    let mut hasher = XxHash3_64::new();
    let read = for_each_chunk(open(plan, path)?, |chunk| hasher.write(chunk));
    read.with_context(|| format!("cannot read {}", plan.store.url(path)))?;
    Ok(hasher.finish())
}

fn open(plan: &WarehousePlan, path: &str) -> Result<Box<dyn Read + Send>> {
    plan.store.read(path)?.with_context(|| format!("{} has just gone; verify again", plan.store.url(path)))
}

fn count_lines(input: impl Read) -> io::Result<Yield> {
    let (mut endings, mut bytes, mut is_open) = (0, 0, false);
    for_each_chunk(input, |chunk| {
        endings += memchr::memchr_iter(b'\n', chunk).count() as u64;
        (bytes, is_open) = (bytes + chunk.len() as u64, !chunk.ends_with(b"\n"));
    })?;
    Ok(Yield { rows: endings + u64::from(is_open), bytes: Some(bytes) })
}

fn for_each_chunk(input: impl Read, mut each: impl FnMut(&[u8])) -> io::Result<()> {
    let mut input = BufReader::with_capacity(128 << 10, input);
    while let chunk @ [_, ..] = input.fill_buf()? {
        each(chunk);
        let length = chunk.len();
        input.consume(length);
    }
    Ok(())
}

/// Keeps a failure of the store apart from damage, whose repair deletes.
struct Watched {
    input: Box<dyn Read + Send>,
    failure: Arc<OnceLock<String>>,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect_err(|error| _ = self.failure.set(error.to_string()))
    }
}
