//! Finds log files, knows which log each holds, and reads them in blocks of whole records.

pub mod block;
pub mod catalog;
pub mod content;
pub mod file;
pub mod log;
pub mod naming;
pub mod patterns;
pub mod progress;
pub mod prover;
pub mod reader;
pub mod sketch;
pub mod watch;
mod window;
