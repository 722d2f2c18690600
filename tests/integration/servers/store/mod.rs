//! The stores on real servers.

mod hdfs;
