//! What the reporting commands find out. Nothing here prints, and only `connect` writes.

pub mod check;
pub mod connect;
pub mod init;
pub mod preview;
pub mod status;
pub mod verify;
