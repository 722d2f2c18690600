//! Remote files that are logs. The pipeline's own table is never among them.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;
use jiff::civil::Date;

use super::bytes::Decoding;
use super::stores::RemoteFile;
use super::{Reading, urls};
use crate::forms::backfill::{is_in_own_table, is_within_days};
use crate::pipeline::run::Run;
use crate::pipeline::streams;
use crate::record::Stream;
use crate::source::patterns::split_path;
use crate::warehouse::segment::Segment;

pub struct Logs<'a> {
    run: &'a Run,
    /// The length of each file in the folders of the pipeline's table that have been listed.
    own_files: RefCell<HashMap<String, HashMap<String, u64>>>,
}

impl<'a> Logs<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self { run, own_files: RefCell::default() }
    }
}

impl Reading for Logs<'_> {
    fn enters(&self, folder: &str) -> bool {
        !is_in_own_table(&self.run.plan, folder)
    }

    fn name(&self, url: &str, date: Date) -> Result<Option<Stream>, String> {
        Ok(Some(streams::remote(&self.run.plan, url, date)?)
            .filter(|stream| is_within_days(self.run, &stream.path_fields)))
    }

    /// A store has many names. So a file at the table's path is taken for the table's if it is named
    /// as a segment, or if the table has one of its name and length, as it has after a compaction.
    fn is_own_output(&self, file: &RemoteFile) -> Result<bool> {
        let Some(warehouse) = &self.run.plan.warehouse else { return Ok(false) };
        let table = warehouse.store.url("");
        let respelt = urls::split(&table).0 + &urls::split(&file.url).1;
        let Some(path) = urls::below(&respelt, &table) else { return Ok(false) };
        let (folder, name) = split_path(&path);
        if Segment::parse(name).is_some() {
            return Ok(true);
        }
        let mut own_files = self.own_files.borrow_mut();
        if !own_files.contains_key(folder) {
            let entries = warehouse.store.list(folder, &|_| true)?.into_iter();
            own_files.insert(folder.to_owned(), entries.map(|entry| (entry.name, entry.length)).collect());
        }
        Ok(own_files[folder].get(name) == Some(&file.size))
    }

    fn decoding(&self) -> Decoding {
        Decoding::Log
    }

    fn needs_date(&self) -> bool {
        !self.run.plan.transform.has_own_time()
    }
}
