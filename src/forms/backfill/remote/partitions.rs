//! The partitions of a table that is exported: where the metastore says they are, and with its values.

use std::collections::BTreeMap;

use jiff::civil::Date;

use super::bytes::Decoding;
use super::{Reading, urls};
use crate::forms::backfill::is_within_days;
use crate::hive::ExistingPartition;
use crate::pipeline::run::Run;
use crate::pipeline::streams;
use crate::record::Stream;
use crate::warehouse::listing::is_visible;
use crate::warehouse::partition::DEFAULT_PARTITION;

/// By [`urls::key`]. Folders in different stores may share one.
pub struct Partitions(BTreeMap<String, Vec<Partition>>);

struct Partition {
    location: String,
    fields: Vec<(String, String)>,
    has_tables_format: bool,
}

impl Partitions {
    pub fn new(keys: &[String], registered: Vec<ExistingPartition>) -> Self {
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for ExistingPartition { partition, has_tables_format } in registered {
            let fields = keys.iter().cloned().zip(partition.values);
            let fields = fields.filter(|(_, value)| value != DEFAULT_PARTITION).collect();
            let partition = Partition { location: partition.location, fields, has_tables_format };
            by_key.entry(urls::key(&partition.location)).or_default().push(partition);
        }
        Self(by_key)
    }

    pub fn hold(&self, url: &str) -> bool {
        self.around(url).is_some()
    }

    /// The folders to list for the run's days: the table's own, and each that its listing would not reach.
    pub fn roots<'a>(&'a self, run: &Run, table: &'a str) -> Vec<&'a str> {
        let wanted = self.0.values().flatten().filter(|partition| is_within_days(run, &partition.fields));
        let (inside, outside): (Vec<_>, Vec<_>) =
            wanted.map(|partition| partition.location.as_str()).partition(|location| {
                urls::below(location, table).is_some_and(|path| path.split_terminator('/').all(is_visible))
            });
        (!inside.is_empty()).then_some(table).into_iter().chain(outside).collect()
    }

    /// The innermost partition that `url` is or lies in.
    fn around(&self, url: &str) -> Option<&Partition> {
        let key = urls::key(url);
        let ends = key.rmatch_indices('/').map(|(slash, _)| slash + 1).chain([0]);
        let mut candidates = ends.filter_map(|end| self.0.get(&key[..end])).flatten();
        candidates.find(|partition| urls::below(url, &partition.location).is_some())
    }

    fn within(&self, folder: &str) -> impl Iterator<Item = &Partition> {
        let key = urls::key(folder);
        let within = self.0.range(key.clone()..).take_while(move |(other, _)| other.starts_with(&key));
        within.flat_map(|(_, partitions)| partitions)
    }
}

pub struct Files<'a> {
    pub run: &'a Run,
    pub partitions: &'a Partitions,
    pub decoding: &'a Decoding,
}

impl Reading for Files<'_> {
    fn enters(&self, folder: &str) -> bool {
        let mut met =
            self.partitions.around(folder).into_iter().chain(self.partitions.within(folder)).peekable();
        if met.peek().is_none() {
            warn_of_stray(folder);
        }
        met.any(|partition| is_within_days(self.run, &partition.fields))
    }

    fn name(&self, url: &str, date: Date) -> Result<Option<Stream>, String> {
        let Some(partition) = self.partitions.around(url) else {
            warn_of_stray(url);
            return Ok(None);
        };
        if !is_within_days(self.run, &partition.fields) {
            return Ok(None);
        } else if !partition.has_tables_format {
            return Err(
                "its partition has another format than the table; rewrite it in the table's".to_owned()
            );
        }
        Ok(Some(streams::table_file(&self.run.plan, url, partition.fields.clone(), Some(date))))
    }

    fn decoding(&self) -> Decoding {
        self.decoding.clone()
    }

    fn needs_date(&self) -> bool {
        !self.run.plan.transform.has_own_time()
    }
}

fn warn_of_stray(url: &str) {
    tracing::warn!(url, "not exported, since it is in no partition that the metastore knows");
}
