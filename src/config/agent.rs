//! The top of the configuration, and the pipeline keys that choose its files.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

use super::elasticsearch::ElasticsearchSettings;
use super::hive::HiveSettings;
use super::source::SourceSettings;
use super::transform::shapes::OneOrMany;
use super::units::{Interval, Size};
use super::warehouse::WarehouseSettings;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentSettings {
    /// Where cursors and local rejects are kept. Default: `/var/lib/logferry`.
    pub state_dir: Option<PathBuf>,
    /// This server's name in the outputs. Default: the machine's name when the state was first made.
    pub host: Option<String>,
    /// The most threads that compress one file. Default: one for each core, up to four.
    pub threads: Option<std::num::NonZeroUsize>,
    /// The most log bytes that each output reads in a second. Default: no limit.
    pub max_read_rate: Option<Size>,
    #[serde(default)]
    pub metrics: MetricsSettings,
    #[serde(default)]
    pub log: LogSettings,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MetricsSettings {
    /// Where the service answers `/metrics` and `/healthz`. Default: nowhere.
    #[serde(default, deserialize_with = "address")]
    pub listen: Option<SocketAddr>,
    /// Where `--once` and `--backfill` leave their metrics for node_exporter's textfile collector.
    pub textfile: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct LogSettings {
    /// `text` (the default) or `json`.
    pub format: LogFormat,
    /// `error`, `warn`, `info` or `debug`. Default: `info` for the service, else `warn`.
    pub level: Option<LogLevel>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

/// A `[[pipeline]]` table, less the keys of the transform.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PipelineSettings {
    /// Part of every id and segment name: a renamed pipeline ships everything again.
    pub name: String,
    /// Globs of the files to follow. Without any, the pipeline runs only on FILEs.
    #[serde(default)]
    pub paths: OneOrMany<String>,
    /// Globs of files to skip.
    #[serde(default)]
    pub exclude: OneOrMany<String>,
    /// How long a file is quiet before it counts as finished.
    #[serde(default = "default_settle")]
    pub settle: Interval,
    /// The service leaves earlier rows alone, and never prunes their files.
    pub since: Option<toml::Value>,
    /// A regex whose groups, found in a file's path, name its stream.
    pub stream: Option<String>,
    /// A longer line goes to the rejects.
    #[serde(default = "default_max_line_bytes")]
    pub max_line_bytes: Size,
    /// How to read remote FILEs.
    #[serde(default)]
    pub source: SourceSettings,
    pub warehouse: Option<WarehouseSettings>,
    pub hive: Option<HiveSettings>,
    pub elasticsearch: Option<ElasticsearchSettings>,
    /// Without this table no partition gets `_SUCCESS`, and `wait` has nothing to read.
    pub complete: Option<CompleteSettings>,
    /// Without this table nothing is deleted.
    pub prune: Option<PruneSettings>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompleteSettings {
    /// The servers that must all have delivered a period, each by its `host`, in any letter case.
    pub hosts: Vec<String>,
    /// How long after a period's end its lines may still be written.
    #[serde(default = "default_complete_after")]
    pub after: Interval,
    /// The longest that a compaction runs. A late segment must stand this long before it may be compacted.
    #[serde(default = "default_compaction_takes")]
    pub compaction_takes: Interval,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PruneSettings {
    /// How long after its last write a delivered file is deleted.
    #[serde(default = "default_prune_after")]
    pub after: Interval,
}

fn default_settle() -> Interval {
    Interval(Duration::from_secs(10 * 60))
}

fn default_max_line_bytes() -> Size {
    Size(16 << 20)
}

fn default_complete_after() -> Interval {
    Interval(Duration::from_secs(10 * 60))
}

fn default_compaction_takes() -> Interval {
    Interval(Duration::from_secs(3600))
}

fn default_prune_after() -> Interval {
    Interval(Duration::from_secs(7 * 86_400))
}

fn address<'de, D: Deserializer<'de>>(input: D) -> Result<Option<SocketAddr>, D::Error> {
    let text = String::deserialize(input)?;
    let address = text.replace("localhost:", "127.0.0.1:").parse();
    address.map(Some).map_err(|_| {
        de::Error::custom(format!("{text:?} is not an address and port such as \"127.0.0.1:9640\""))
    })
}
