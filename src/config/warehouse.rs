//! The `[pipeline.warehouse]` table.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::store::{HdfsSettings, ObjectSettings};
use crate::config::units::{Interval, Size};
use crate::warehouse::layout::Format;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WarehouseSettings {
    /// The table's folder: an `hdfs://`, `file://`, `s3://` or `oss://` URL.
    pub url: String,
    /// The folder of each row below `url`, such as `dt={time:%Y%m%d}`. Default: `url` itself.
    pub partition: Option<String>,
    /// `text` (the default), `json`, `parquet` or `raw`.
    #[serde(default)]
    pub format: Format,
    /// `none`, `gzip`, `snappy` or `zstd`. Default: `snappy` for Parquet, else `gzip`.
    pub compression: Option<Compression>,
    /// The fields to write, in order. Default: the parsed fields, less the partition keys.
    pub columns: Option<Vec<String>>,
    /// The longest that the service keeps a row before it publishes the row's file.
    #[serde(default = "default_flush_every")]
    pub flush_every: Interval,
    /// A file is published once its rows reach this size, before compression.
    #[serde(default = "default_segment_size")]
    pub segment_size: Size,
    /// For an `hdfs://` URL.
    #[serde(default)]
    pub hdfs: HdfsSettings,
    /// For an `s3://` or `oss://` URL.
    #[serde(default)]
    pub s3: ObjectSettings,
}

fn default_flush_every() -> Interval {
    Interval(Duration::from_secs(5 * 60))
}

fn default_segment_size() -> Size {
    Size(128 << 20)
}

impl WarehouseSettings {
    pub fn compression(&self) -> Compression {
        self.compression.unwrap_or(match self.format {
            Format::Parquet => Compression::Snappy,
            Format::Text | Format::Json | Format::Raw => Compression::Gzip,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    None,
    Gzip,
    Snappy,
    Zstd,
}
