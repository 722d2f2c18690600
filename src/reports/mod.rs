//! What the reporting commands find out. Nothing here prints, and only `connect` writes.

pub mod check;
pub mod connect;
