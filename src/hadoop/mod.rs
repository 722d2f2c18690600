//! What the HDFS and Hive clients share.

pub mod gssapi;
pub mod site;
