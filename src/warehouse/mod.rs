//! Segments: their names, their contents, and publishing them whole.

pub mod draft;
pub mod format;
pub mod layout;
pub mod ledger;
pub mod listing;
pub mod lock;
pub mod manifest;
pub mod partition;
pub mod records;
pub mod segment;
pub mod store;
