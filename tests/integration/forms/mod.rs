//! The service, `--once` and `--backfill` as users run them, into a `file://` warehouse.

mod backfill;
mod compaction;
mod complete;
mod glance;
mod index;
mod multiline;
mod once;
mod overwrite;
mod partitions;
mod prune;
mod rebuild;
mod segments;
mod service;
mod settings;
