//! Tests on real servers. Each is `#[ignore]`d, so that plain `cargo test` needs none.

pub mod cluster;
mod commands;
mod compaction;
mod elasticsearch;
mod end_to_end;
mod formats;
mod hive;
mod remote;
mod store;
