//! Each section prints one table.

mod codecs;
mod formats;
mod memory;
mod neighbour;
mod races;
mod reports;
mod servers;
mod service;

use crate::Bench;

type Section = fn(&mut Bench) -> anyhow::Result<()>;

pub const SECTIONS: [(&str, Section); 12] = [
    ("files", races::files),
    ("bulk", races::bulk),
    ("formats", formats::run),
    ("codecs", codecs::run),
    ("memory", memory::run),
    ("idle", service::idle),
    ("live", service::live),
    ("neighbour", neighbour::run),
    ("reports", reports::run),
    ("hdfs", races::hdfs),
    ("crawler", servers::crawler),
    ("node", servers::node),
];

/// The size of the usual corpus, before `--scale`.
const LINES: u64 = 1_000_000;
