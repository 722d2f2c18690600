//! The service, `--once` and `--backfill` as users run them, into a `file://` warehouse.

mod backfill;
mod once;
mod overwrite;
mod prune;
mod service;
