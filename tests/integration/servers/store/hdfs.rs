//! `hdfs://` on the shared server, which these tests do not disturb.

use std::sync::Arc;

use logferry::warehouse::store::{self, Store};

use crate::servers::cluster::{hdfs_url, unique};
use crate::store::contract::contract;

fn backend() -> impl Fn(&str) -> Arc<dyn Store> {
    let url = format!("{}/{}", hdfs_url(), unique("store"));
    move |suffix| store::open(&format!("{url}{suffix}"), &Default::default(), &Default::default()).unwrap()
}

contract!(
    #[ignore = "needs tests/run"]
    backend
);
