//! Drives source → transform → outputs for one pipeline. The forms in `forms` all run on it.
//!
//! A `plan` is compiled settings, and a `run` is one use of them. A `shipper` looks at the files and
//! posts changed logs to a `worker` for each output, `landing` and `indexing`, which read them
//! through a `feed`. An `audit` reads them the same way, and only compares.

pub mod audit;
pub mod crew;
pub mod export;
pub mod feed;
pub mod glance;
pub mod host;
mod indexing;
pub mod journal;
pub mod landing;
pub mod memory;
pub mod plan;
mod queue;
pub mod rebuild;
pub mod run;
pub mod scanner;
pub mod shipper;
pub mod sieve;
pub mod streams;
pub mod worker;
