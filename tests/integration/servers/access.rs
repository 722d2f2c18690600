//! A pipeline of access logs into real servers, and what they then hold.

use serde_json::json;

use super::cluster::{hdfs_url, http, metastore_uri, unique};
use crate::support::site::numbers_in;

pub const HOURLY: &str = "dt={time:%Y%m%d}/hour={time:%H}";

/// The table `NAME.access`, in a database and a folder of one test's own.
pub struct Table {
    pub name: String,
    pub hdfs: String,
    pub metastore: String,
    pub partition: &'static str,
}

impl Table {
    /// On the shared servers.
    pub fn new(prefix: &str) -> Self {
        Self::at(prefix, hdfs_url(), metastore_uri())
    }

    pub fn at(prefix: &str, hdfs: String, metastore: String) -> Self {
        Self { name: unique(prefix), hdfs, metastore, partition: HOURLY }
    }

    pub fn url(&self) -> String {
        format!("{}/{}/access", self.hdfs, self.name)
    }

    /// `hdfs` and `hive` are further keys for those tables.
    pub fn pipeline(&self, hdfs: &str, hive: &str) -> String {
        let Self { name, metastore, partition, .. } = self;
        format!(
            r#"
[[pipeline]]
name = "access"
paths = ["ROOT/logs/*.log*"]
parse = {{ format = "combined" }}
settle = "1s"
[pipeline.warehouse]
url = "{}"
partition = "{partition}"
flush_every = "100ms"
[pipeline.warehouse.hdfs]
{hdfs}
[pipeline.hive]
metastore = "{metastore}"
table = "{name}.access"
{hive}
"#,
            self.url()
        )
    }

    /// Daily indices named for the database. Keys may be added after it.
    pub fn index(&self, url: &str) -> String {
        format!("[pipeline.elasticsearch]\nurls = [{url:?}]\nindex = \"{}-{{time:%Y.%m.%d}}\"\n", self.name)
    }

    /// The numbers of the table's hits, sorted, with any repeats.
    pub fn numbers(&self, sql: impl Fn(&str) -> Vec<Vec<String>>) -> Vec<u64> {
        numbers_in(&sql(&format!("select path from {}.access", self.name)).concat())
    }

    /// The same of the indices.
    pub fn indexed_numbers(&self, url: &str) -> Vec<u64> {
        let post = |path: &str, body: &str| {
            let (status, reply) = http("POST", &format!("{url}/{path}"), body);
            let reply: serde_json::Value = serde_json::from_str(&reply).unwrap();
            assert!(status == 200 && reply["_shards"]["failed"] == 0, "{path}: {reply}");
            reply
        };
        post(&format!("{}-*/_refresh", self.name), "");
        let query = json!({"size": 10_000, "sort": "_doc", "_source": ["path"]});
        let mut page = post(&format!("{}-*/_search?scroll=5m", self.name), &query.to_string());
        let mut paths = Vec::new();
        while let Some(hits @ [_, ..]) = page["hits"]["hits"].as_array().map(Vec::as_slice) {
            paths.extend(hits.iter().map(|hit| hit["_source"]["path"].to_string()));
            page =
                post("_search/scroll", &json!({"scroll": "5m", "scroll_id": page["_scroll_id"]}).to_string());
        }
        numbers_in(&paths)
    }
}
