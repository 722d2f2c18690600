//! The `[pipeline.elasticsearch]` table.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::units::Interval;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ElasticsearchSettings {
    /// Nodes of one cluster, each with a path prefix if a proxy needs one.
    pub urls: Vec<String>,
    /// A template for the index of each row.
    pub index: String,
    /// The fields that a document holds. By default, all that are not built in.
    pub fields: Option<Vec<String>>,
    /// From a field's name in the row to its name in the document.
    pub rename: BTreeMap<String, String>,
    /// Takes `_id` from this field, so that a later row replaces an earlier one.
    pub id_field: Option<String>,
    /// The ingest pipeline that each document passes.
    pub ingest_pipeline: Option<String>,
    /// Whether to give new indices typed mappings where no template of the user's matches them.
    pub install_template: bool,
    /// How long the cluster keeps an index. Pruning does not wait for an index older than this.
    pub retention: Option<Interval>,
    /// The account for basic authentication.
    pub username: Option<String>,
    /// A file that holds the account's password.
    pub password_file: Option<PathBuf>,
    /// An environment variable that holds the account's password.
    pub password_env: Option<String>,
    /// A file that holds an API key, encoded or as `id:key`.
    pub api_key_file: Option<PathBuf>,
    /// An environment variable that holds an API key.
    pub api_key_env: Option<String>,
    /// PEM certificates of authorities to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// A PEM client certificate, with its chain.
    pub cert_file: Option<PathBuf>,
    /// The client certificate's PEM key, unless `cert_file` holds it.
    pub key_file: Option<PathBuf>,
    /// Whether to gzip bulk requests.
    pub compress: bool,
    /// The most bulk requests in flight at once.
    pub concurrency: usize,
    /// How long the service gathers new rows between requests. A backlog is sent without a pause.
    pub flush_every: Interval,
    /// How long a node has to answer one request.
    pub timeout: Interval,
}

impl Default for ElasticsearchSettings {
    fn default() -> Self {
        Self {
            urls: Vec::new(),
            index: String::new(),
            fields: None,
            rename: BTreeMap::new(),
            id_field: None,
            ingest_pipeline: None,
            install_template: true,
            retention: None,
            username: None,
            password_file: None,
            password_env: None,
            api_key_file: None,
            api_key_env: None,
            ca_file: None,
            cert_file: None,
            key_file: None,
            compress: false,
            concurrency: 4,
            flush_every: Interval(Duration::ZERO),
            timeout: Interval(Duration::from_secs(30)),
        }
    }
}
