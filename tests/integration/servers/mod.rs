//! Tests on real servers. Each is `#[ignore]`d, so that plain `cargo test` needs none.

mod access;
pub mod cluster;
mod commands;
mod compaction;
mod elasticsearch;
mod end_to_end;
mod end_to_end_tables;
mod examples;
mod fleet;
mod formats;
mod hive;
mod outages;
mod remote;
mod store;
mod storm;
