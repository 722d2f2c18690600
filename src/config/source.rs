//! The `[pipeline.source]` table: how to read the remote FILEs of a backfill.

use serde::Deserialize;

use super::hive::HiveSettings;
use super::store::{HdfsSettings, ObjectSettings};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceSettings {
    /// For `hdfs://` FILEs. Default: `warehouse.hdfs`.
    pub hdfs: Option<HdfsSettings>,
    /// For `s3://` and `oss://` FILEs. Default: `warehouse.s3`.
    pub s3: Option<ObjectSettings>,
    /// The table whose files the FILEs are. It makes the pipeline an export.
    pub hive: Option<HiveSettings>,
}
