//! Tests through the public interfaces. Those in `servers` need `tests/run`; the rest need nothing.

mod commands;
mod elasticsearch;
mod files;
mod formats;
mod forms;
mod operations;
mod proof;
mod servers;
mod store;
mod support;
