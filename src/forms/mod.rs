//! The three ways to run the pipelines: the service, `--once` and `--backfill`.

pub mod backfill;
pub mod days;
pub mod once;
pub mod service;
pub mod setup;
mod signals;
pub mod summary;
pub mod voyage;
