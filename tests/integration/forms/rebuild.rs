//! An index rebuilt from the pipeline's own table, when the logs are gone.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::support::search_mock::SearchMock;
use crate::support::site::{Site, all_files, hit};

type Indices = BTreeMap<String, BTreeMap<String, Value>>;

const DAYS: &str = "2026-03-14..2026-03-15";
/// Every key that must not be applied twice is here, and fields that only a folder or `fields` keeps.
const ACCESS: &str = r#"
[[pipeline]]
name = "access"
paths = ["ROOT/logs/access.log*"]
parse = "combined"
timezone = "Asia/Shanghai"
fields = { tier = "7" }
types = { tier = "int" }
route = { set = "kind", default = "page", cases = [{ when = { field = "path", suffix = "0" }, to = "a/round" }] }
redact = { field = "agent", method = "replace", pattern = "curl", with = "curl-curl" }
[pipeline.warehouse]
url = "file://ROOT/warehouse"
partition = "k={kind}/dt={time:%Y%m%d}"
format = "FORMAT"
columns = ["client", "ident", "user", "time", "method", "path", "protocol", "status", "size", "referer", "agent", KEPT]
[pipeline.complete]
hosts = ["web-01"]
[pipeline.elasticsearch]
index = "access-{kind}-{time:%Y.%m.%d}"
rename = { client = "source.ip" }
"#;

fn shipped(pipeline: &str) -> (Site, SearchMock, Indices) {
    let search = SearchMock::start();
    let site = Site::new(&format!("{pipeline}urls = [\"{}\"]\n", search.url()));
    site.append("logs/access.log", (0..48).map(|n| hit(n, n as i64 * 1800)).collect::<String>());
    site.append(
        "logs/access.log",
        hit(99, 0).replace("192.0.2.7", "proxy.example").replace("8.5", "\\\"\t\\\\"),
    );
    site.run(&["--once"]).expect(0);
    fs::remove_dir_all(site.path("logs")).unwrap();
    site.forget_state();
    let before = take(&search);
    (site, search, before)
}

fn take(search: &SearchMock) -> Indices {
    let names: Vec<_> = search.state().node.indices.keys().cloned().collect();
    let indices = names.into_iter().map(|name| (name.clone(), search.documents(&name))).collect();
    search.state().node.indices.clear();
    indices
}

fn access(format: &str, kept: &str) -> String {
    ACCESS.replace("FORMAT", format).replace("KEPT", kept)
}

#[test]
fn every_format_gives_back_the_same_documents_and_the_table_is_untouched() {
    for format in ["text", "json", "parquet"] {
        let (site, search, before) = shipped(&access(format, r#""row_id", "host", "stream""#));
        assert_eq!((before.len(), before.values().map(BTreeMap::len).sum()), (4, 49));
        let files = all_files(&site.path("warehouse"));
        let first = site.run(&["--backfill", DAYS, "--prune", "warehouse"]).expect(0);
        assert_eq!(first.stderr, "");
        let url = format!("file://{}", site.path("warehouse").display());
        site.run(&["--backfill", DAYS, &url]).expect(0).saying("49 already there");
        let preview =
            site.run(&["preview", "warehouse/k=page/dt=20260314", "--date", "2026-03-14"]).expect(0);
        preview.saying(before["access-page-2026.03.14"].keys().min().unwrap());
        assert_eq!(take(&search), before, "{format}");
        assert_eq!(all_files(&site.path("warehouse")), files);
    }
}

#[test]
fn one_day_reads_only_its_own_files_and_an_origin_names_no_more_than_the_table_kept() {
    let (site, search, mut wanted) = shipped(&access("text", r#""row_id""#));
    wanted.retain(|index, _| index.ends_with("15"));
    for document in wanted.values_mut().flat_map(BTreeMap::values_mut) {
        document["@origin"].as_object_mut().unwrap().retain(|key, _| key == "hash" || key == "offset");
    }
    let report = site.report(&["--backfill", "2026-03-15", "warehouse"]);
    assert_eq!((&report["pipelines"][0]["files"], &report["pipelines"][0]["lines"]), (&2.into(), &16.into()));
    assert_eq!(take(&search), wanted);
    site.run(&["--backfill", DAYS, "--overwrite", "warehouse"]).expect(2).saying("delete the indices");
}

#[test]
fn what_the_table_lacks_is_said() {
    let lossy = access("text", r#""offset""#).replace(r#""time", "#, "");
    let (site, search, before) = shipped(&lossy);
    site.run(&["--backfill", DAYS, "warehouse"])
        .expect(0)
        .saying("does not keep `row_id`")
        .saying("fields=\"time\"");
    let sizes =
        |indices: &Indices| Vec::from_iter(indices.iter().map(|(name, index)| (name.clone(), index.len())));
    let after = take(&search);
    assert_eq!(sizes(&after), sizes(&before));
    let document = after["access-page-2026.03.15"].values().next().unwrap();
    assert_eq!(document["@timestamp"], "2026-03-15T00:00:00+08:00");

    site.configure(&format!(
        "{}urls = [\"{}\"]\n",
        lossy.replace("access-{kind}", "access-{host}"),
        search.url()
    ));
    site.run(&["--backfill", DAYS, "warehouse"]).expect(2).saying("does not keep `host`");
}

#[test]
fn a_host_that_names_a_folder_is_kept() {
    let (site, search, before) =
        shipped(&access("text", r#""row_id", "stream""#).replace("k={kind}", "{host}/{kind}"));
    site.run(&["--backfill", DAYS, "warehouse"]).expect(0);
    assert_eq!(take(&search), before);
}

#[test]
fn a_damaged_file_is_reported_and_the_others_go_on() {
    let (site, search, _) = shipped(&access("text", r#""row_id""#));
    let folder = "warehouse/k=a%2Fround/dt=20260315";
    let file = site.path(folder).join(&site.files(folder)[0]);
    let bytes = fs::read(&file).unwrap();
    fs::write(&file, &bytes[..bytes.len() - 4]).unwrap();
    site.append("warehouse/stray", "x\n");
    let outcome = site.run(&["--backfill", DAYS, "warehouse"]).expect(1);
    outcome.saying("none of it is shipped").saying("stray: its folder is not a partition");
    assert_eq!(search.count(), 48);
}

#[test]
fn a_table_is_never_written_back_into_itself() {
    let raw = "[[pipeline]]\nname = 'access'\npaths = ['ROOT/logs/*']\nparse = 'combined'\n\
               [pipeline.warehouse]\nurl = 'file://ROOT/warehouse'\nformat = 'raw'\n";
    let (site, search, _) = shipped(&format!("{raw}[pipeline.elasticsearch]\nindex = 'access'\n"));
    let files = all_files(&site.path("warehouse"));
    std::os::unix::fs::symlink("warehouse", site.path("link")).unwrap();
    site.run(&["--backfill", DAYS, "link"]).expect(0).saying("keeps no ids");
    assert_eq!(search.count(), 49);

    site.configure(raw);
    site.run(&["--backfill", DAYS, "warehouse"]).expect(2).saying("no `[pipeline.elasticsearch]`");
    assert_eq!(site.files("warehouse"), files);
    site.run(&["--backfill", DAYS, "."]).expect(0);
    assert_eq!(site.rows("warehouse").iter().filter(|row| row.contains("/n/")).count(), 49);
}

#[test]
fn an_export_takes_no_key_that_reads_logs() {
    let export = "[[pipeline]]\nname = 'export'\nparse = 'combined'\n\
                  [pipeline.source.hive]\nmetastore = 'thrift://127.0.0.1:1'\ntable = 'a.b.c'\n";
    let outcome = Site::new(export).run(&["--backfill", "today"]).expect(2);
    outcome
        .saying("pipeline.parse: does not go with")
        .saying("source.hive.table")
        .saying("needs `[pipeline.elasticsearch]`");
}

#[test]
fn ids_from_a_field_hold_across_several_files() {
    let (site, search, before) =
        shipped(&(access("text", r#""row_id", "host", "stream""#) + "id_field = 'path'\n"));
    site.run(&["--backfill", DAYS, "warehouse"]).expect(0).saying("from 4 files");
    assert!(before["access-page-2026.03.15"].contains_key("/n/47"));
    assert_eq!(take(&search), before);
}
