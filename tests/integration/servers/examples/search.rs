//! The examples that fill an index.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::installed::Example;
use crate::servers::cluster::{count_documents, hdfs_url, search, sql};
use crate::support::search_mock::Fault;
use crate::support::site::{Service, eventually};

/// The index, id and content of the documents that `query` finds.
fn documents(pattern: &str, query: &str) -> Vec<(String, String, Value)> {
    count_documents(pattern);
    let reply = search("GET", &format!("/{pattern}/_search?q={query}"), "");
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let hits = reply["hits"]["hits"].as_array().unwrap().iter();
    let mut found: Vec<_> =
        hits.map(|hit| (text(&hit["_index"]), text(&hit["_id"]), hit["_source"].clone())).collect();
    found.sort_by(|one, other| one.1.cmp(&other.1));
    found
}

#[test]
#[ignore = "needs tests/run"]
fn a_table_reaches_the_index_once_through_a_busy_cluster_and_a_kill() {
    const MORE_ORDERS: u64 = 3000;
    let example = Example::install("table-to-search", &[]);
    let (name, proxy, export) = (&example.name, &example.proxy, ["--backfill", "2026-03-15"]);
    let index = format!("{name}-shop-orders");
    // Wide rows, so that the table takes several requests.
    sql(&format!(
        "{} insert into {name}.orders partition (region = 'west')
            select 2000 + id, repeat('x', 1000), 1, true, null from range({MORE_ORDERS})",
        example.read("sample.sql")
    ));

    proxy.state().always = Some(Fault::Status(429));
    let report = example.site.run(&[&export[..], &["--timeout", "2s", "--json"]].concat()).expect(1).json();
    let (requests, seconds) = (proxy.bulk_requests().len(), report["seconds"].as_f64().unwrap());
    assert!((2.0..8.0 + 4.0 * seconds).contains(&(requests as f64)), "{requests} requests in {seconds} s");

    proxy.state().always = Some(Fault::Hang);
    proxy.state().faults.push_back(Fault::Delay(Default::default()));
    let mut halfway = Service::start(example.site.command(&export));
    eventually(true, || count_documents(&index) > 0);
    halfway.signal(Signal::KILL);
    assert_eq!(halfway.wait(), None);
    assert!(count_documents(&index) < MORE_ORDERS);

    proxy.state().always = None;
    proxy.state().faults.extend([Fault::Status(429), Fault::Status(429)]);
    for _ in 0..2 {
        example.site.run(&export).expect(0);
        assert_eq!(count_documents(&index), MORE_ORDERS + 3);
    }
    let mut found = documents(&index, "order_id:(1001+OR+1003)");
    found.iter_mut().for_each(|(.., document)| _ = document.as_object_mut().unwrap().remove("@origin"));
    let day = "2026-03-15T00:00:00Z";
    let first = json!({"@timestamp": day, "order_id": 1001, "customer.name": "Corner Cafe", "amount": 19.9,
                       "paid": true, "placed": "2026-03-14T09:30:00Z", "region": "north"});
    let third = json!({"@timestamp": day, "order_id": 1003, "customer.name": "茶馆", "amount": 7.25,
                       "paid": true, "region": "south/east"});
    assert_eq!(found, [(index.clone(), "1001".to_owned(), first), (index.clone(), "1003".to_owned(), third)]);
    search("DELETE", &format!("/{index}"), "");
}

#[test]
#[ignore = "needs tests/run"]
fn nginx_fills_parquet_and_an_index_that_the_compacted_table_rebuilds() {
    let example = Example::install("nginx", &[("/var/log/nginx", "ROOT/sample")]);
    let (site, name) = (&example.site, &example.name);
    let indices = format!("{name}-web-access-2026.03.14,{name}-web-access-2026.03.15");
    site.run(&["--once"]).expect(0);
    let daily = ["20260314 4 3 1 1377", "20260315 1 1 1 177"];
    assert_eq!(example.query("daily.sql"), daily);
    let [(index, _, missing)] = &documents(&indices, "status:404")[..] else { panic!("one 404 was logged") };
    assert!(index.ends_with("2026.03.14"));
    assert_eq!([&missing["@timestamp"], &missing["agent"]], ["2026-03-14T23:15:00Z", "a \"quoted\" bot"]);
    let before = documents(&indices, "*");
    assert_eq!(before.len(), 5);

    search("DELETE", &format!("/{indices}"), "");
    std::fs::remove_dir_all(site.path("sample")).unwrap();
    site.forget_state();
    sql(&format!(
        "set hive.exec.dynamic.partition.mode = nonstrict; set spark.sql.sources.partitionOverwriteMode = dynamic;
         insert overwrite table {name}.access partition (dt) select * from {name}.access where dt = '20260314'"
    ));
    let table = format!("{}/{name}/user/hive/warehouse/{name}.db/access", hdfs_url());
    site.run(&["--backfill", "2026-03-14..2026-03-15", &table]).expect(0);
    assert_eq!(documents(&indices, "*"), before);
    assert_eq!(example.query("daily.sql"), daily);
    search("DELETE", &format!("/{indices}"), "");
}
