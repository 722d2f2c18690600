//! `check --connect`, `ddl` and `verify` against HDFS, the metastore, Spark SQL and a search node.

use logferry::config::store::{HdfsSettings, ObjectSettings};
use logferry::warehouse::store;

use super::cluster::{hdfs_url, metastore_uri, search, search_url, sql, unique};
use crate::commands::verify::repair;
use crate::support::site::{Site, hit};

#[test]
#[ignore = "needs tests/run"]
fn from_a_check_through_the_printed_table_to_an_audit_and_its_repair() {
    let (name, hdfs) = (unique("commands"), hdfs_url());
    let pipeline = format!(
        "[[pipeline]]\nname = \"access\"\npaths = [\"ROOT/logs/*\"]\nparse = \"combined\"\n\
         [pipeline.warehouse]\nurl = \"{hdfs}/{name}/access\"\npartition = \"hour={{time:%H}}\"\n\
         [pipeline.hive]\nmetastore = \"{}\"\ntable = \"{name}.access\"\n\
         [pipeline.elasticsearch]\nurls = [\"{}\"]\nindex = \"{name}\"\n",
        metastore_uri(),
        search_url()
    );
    let site = Site::new(&pipeline);
    site.run(&["check", "--connect"]).expect(0).saying("the first rows will create it");
    let root =
        store::open(&format!("{hdfs}/"), &HdfsSettings::default(), &ObjectSettings::default()).unwrap();
    assert_eq!(root.list("", &|entry| entry == name || entry.contains("logferry-check")).unwrap(), []);
    assert_eq!(search("GET", &format!("/{name}*"), ""), serde_json::json!({}));

    sql(&site.run(&["ddl"]).expect(0).stdout);
    site.run(&["check", "--connect"]).expect(0).saying("exists, with the configured layout");
    site.append("logs/access.log", (0..20).map(|n| hit(n, n as i64 * 360)).collect::<String>());
    site.run(&["--once"]).expect(0);
    site.run(&["verify"]).expect(0).saying("20 documents");

    sql(&format!("alter table {name}.access drop partition (hour = '01')"));
    let id = site.report(&["preview", "logs/access.log"])["pipelines"][0]["rows"][3]["_id"].take();
    search("DELETE", &format!("/{name}/_doc/{}", id.as_str().unwrap()), "");
    repair(&site, &["2026-03-14"], &["unregistered", "missing"]);
    assert_eq!(sql(&format!("select count(*), sum(size) from {name}.access")), [["20", "10240"]]);

    site.configure(&pipeline.replace("hour={", "h={"));
    let trials = site.run(&["check", "--connect", "--json"]).expect(1).json()["outputs"].take();
    assert_eq!([0, 1, 2].map(|at| &trials[at]["ok"]), [true, false, true]);
    search("DELETE", &format!("/{name}"), "");
}
