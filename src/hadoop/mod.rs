//! What the HDFS and Hive clients share.

pub mod site;
