//! Segments: their names, their contents, and publishing them whole.

pub mod format;
pub mod layout;
pub mod partition;
pub mod store;
