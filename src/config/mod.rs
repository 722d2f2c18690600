//! The configuration file: its types, and its faults by file, line and key.

pub mod elasticsearch;
pub mod hive;
pub mod problem;
pub mod store;
pub mod transform;
pub mod units;
pub mod warehouse;
