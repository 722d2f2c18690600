//! logferry lands each log line once in a warehouse and in Elasticsearch.
//!
//! Data flows `source` → `transform` → `warehouse`, `hive` and `elasticsearch`; `pipeline` drives it,
//! `complete` and `prune` follow it, `forms` runs them, `reports` looks on, and `cli` chooses among these.

pub mod cli;
pub mod complete;
pub mod config;
pub mod crash;
pub mod elasticsearch;
pub mod error;
pub mod forms;
pub mod hadoop;
pub mod hive;
pub mod json;
pub mod metrics;
pub mod pen;
pub mod pipeline;
pub mod pool;
pub mod position;
pub mod prune;
pub mod record;
pub mod reject;
pub mod reports;
pub mod retry;
pub mod row;
pub mod runtime;
pub mod scan;
pub mod secret;
pub mod source;
pub mod state;
pub mod template;
pub mod transform;
pub mod warehouse;
