//! FILEs that lie in a store: logs, and the files of tables. Each becomes a log that never changes
//! and is never deleted, which the outputs then read as they read any other.

mod bytes;
mod lines;
mod logs;
mod partitions;
mod stores;
mod table;
pub mod urls;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use self::bytes::Decoding;
use self::stores::{RemoteFile, Stores};
pub use self::table::Table;
use super::days_of;
use crate::pipeline::run::Run;
use crate::record::Stream;
use crate::refuse;
use crate::retry::{self, Backoff};
use crate::source::log::Holder;
use crate::source::patterns::Obstacle;

const OWN_OUTPUT: &str = "it looks like a file of the pipeline's own table; to rebuild the index from that, \
                          spell the URL as `warehouse.url` does";

/// The remote part of what one pipeline ships.
#[derive(Default)]
pub struct Cargo {
    pub logs: Vec<(Stream, Holder)>,
    /// What cannot be shipped, or not whole. The rest goes on.
    pub held: Vec<Obstacle>,
}

/// What a pipeline takes its remote files for.
trait Reading {
    /// False for a folder that holds nothing for this run.
    fn enters(&self, folder: &str) -> bool;

    /// The stream of the file at `url`; `None` to pass the file over; or why it is held.
    /// `date` is the day that it was named for.
    fn name(&self, url: &str, date: jiff::civil::Date) -> Result<Option<Stream>, String>;

    /// Whether the pipeline would write to the table that `file` is of.
    fn is_own_output(&self, _file: &RemoteFile) -> Result<bool> {
        Ok(false)
    }

    fn decoding(&self) -> Decoding;

    /// Whether a row's day is the one that its file was named for.
    fn needs_date(&self) -> bool;
}

impl Cargo {
    /// `patience` is how long to go on while the store fails.
    pub fn of_logs(run: &Arc<Run>, arguments: &[&str], patience: Duration) -> Result<Self> {
        Self::gather(run, &logs::Logs::of(run), arguments, true, patience)
    }

    /// With no `arguments`, the whole table.
    pub fn of_table(run: &Arc<Run>, table: &Table, arguments: &[&str], patience: Duration) -> Result<Self> {
        let are_given = !arguments.is_empty();
        let arguments = if are_given { arguments } else { &table.roots(run) };
        Self::gather(run, &*table.reading(run), arguments, are_given, patience)
    }

    /// `are_given` if the user named the `arguments`, so that one that does not exist is a mistake.
    fn gather(
        run: &Run,
        reading: &dyn Reading,
        arguments: &[&str],
        are_given: bool,
        patience: Duration,
    ) -> Result<Self> {
        let (mut cargo, mut stores) = (Self::default(), Stores::of(&run.plan));
        let (mut named, mut seen) = (VecDeque::new(), HashSet::new());
        for argument in arguments {
            for (url, days) in urls::expand(argument, &days_of(run))? {
                let date =
                    if reading.needs_date() { super::only_day(&run.plan, &days)? } else { *days.start() };
                let place = stores.find(&url)?;
                let Some(files) =
                    retry::patiently(patience, || place.files(&|folder| reading.enters(folder)))?
                else {
                    if are_given && url == *argument {
                        refuse!("cannot read {url}: there is no such file or folder");
                    }
                    cargo.hold(&url, "there is no such file or folder");
                    continue;
                };
                for file in files.into_iter().filter(|file| !run.plan.patterns.excludes(&file.url)) {
                    if retry::patiently(patience, || reading.is_own_output(&file))? {
                        cargo.hold(&file.url, OWN_OUTPUT);
                        continue;
                    }
                    match reading.name(&file.url, date) {
                        Ok(Some(stream)) if seen.insert((stream.origin, file.url.clone())) => {
                            named.push_back((stream, file));
                        }
                        Ok(_) => {}
                        Err(reason) => cargo.hold(&file.url, reason),
                    }
                }
            }
        }
        cargo.measure(named, &reading.decoding(), patience);
        Ok(cargo)
    }

    /// A file whose store fails goes to the back of the line, until none has been read for `patience`.
    fn measure(&mut self, mut line: VecDeque<(Stream, RemoteFile)>, decoding: &Decoding, patience: Duration) {
        let (mut progressed_at, mut backoff) = (Instant::now(), Backoff::default());
        while let Some((stream, file)) = line.pop_front() {
            match bytes::holder(&file, decoding) {
                Ok(holder) => {
                    (progressed_at, backoff) = (Instant::now(), Backoff::default());
                    holder.damage.iter().for_each(|damage| self.hold(&file.url, damage));
                    self.logs.extend((holder.length > 0).then_some((stream, holder)));
                }
                Err(error) if progressed_at.elapsed() < patience => {
                    tracing::warn!(error = format!("{error:#}"), "trying again");
                    std::thread::sleep(backoff.next_delay());
                    line.push_back((stream, file));
                }
                Err(error) => {
                    self.hold(&file.url, format!("{error:#}"));
                    line.drain(..).for_each(|(_, file)| self.hold(&file.url, "its store was given up on"));
                }
            }
        }
    }

    fn hold(&mut self, url: &str, reason: impl ToString) {
        self.held.push(Obstacle { path: url.to_owned(), reason: reason.to_string() });
    }
}
