//! What a row becomes, and which settings are refused.

use logferry::position::{Origin, RowId};
use logferry::row::Kind;
use serde_json::{Value, json};

use super::{FIELDS, Shipper, assert_says};
use crate::support::search_mock::SearchMock;

/// These tests send nothing.
fn offline(keys: &str, fields: &[(&str, Kind)]) -> Shipper {
    Shipper::compile(&format!("urls = ['http://127.0.0.1:1']\n{keys}"), fields).unwrap()
}

fn source(shipper: &Shipper, at: usize) -> Value {
    serde_json::from_slice(shipper.batch.document(at)).unwrap()
}

#[test]
fn a_document_holds_its_fields_time_and_origin_and_no_nulls() {
    let mut shipper = offline("index = 'Web-{site}-{time:%Y.%m.%d}'", FIELDS);
    shipper.add(json!({"site": "A.example", "n": 3}));
    (shipper.origin, shipper.time) = (Origin(8), None);
    shipper.add(json!({"site": "b"}));

    let origin =
        json!({"hash": "0000000000000007", "host": "web-01", "stream": "/var/log/access.log", "offset": 0});
    let expected =
        json!({"@origin": origin, "@timestamp": "2026-03-14T10:05:00Z", "site": "A.example", "n": 3});
    assert_eq!(source(&shipper, 0), expected);
    assert_eq!(&**shipper.batch.index(0), "web-a.example-2026.03.14");
    assert_eq!(source(&shipper, 1)["@origin"]["hash"], "0000000000000008");
    assert_eq!(source(&shipper, 1).get("@timestamp"), None);
    assert_eq!(shipper.batch.id(1), RowId::new(Origin(8), 100, 0).as_str());
}

#[test]
fn fields_are_chosen_and_renamed() {
    let mut shipper =
        offline("index = 'web'\nfields = ['n', 'host']\nrename = { host = 'agent.name' }", FIELDS);
    let mut document = source(shipper.add(json!({"site": "a", "n": 3})), 0);
    document.as_object_mut().unwrap().retain(|name, _| !name.starts_with('@'));
    assert_eq!(document, json!({"n": 3, "agent.name": "web-01"}));
}

#[test]
fn the_fields_in_use_are_known() {
    let used = |keys| (0..6).map(|field| offline(keys, FIELDS).documents.uses(field)).collect::<Vec<_>>();
    assert_eq!(used("index = 'web'"), [true, true, true, true, true, false]);
    assert_eq!(
        used("index = 'a{site}'\nid_field = 'n'\nfields = ['row_id']"),
        [true, false, true, true, true, true]
    );
}

#[test]
fn a_field_named_like_the_timestamp_is_never_written_twice() {
    let mut shipper = offline("index = 'web'", &[("@timestamp", Kind::String)]);
    shipper.add(json!({"@timestamp": "own"})).time = None;
    shipper.add(json!({"@timestamp": "own"}));
    assert_eq!(str::from_utf8(shipper.batch.document(0)).unwrap().matches("@timestamp").count(), 1);
    assert_eq!(source(&shipper, 0)["@timestamp"], "2026-03-14T10:05:00Z");
    assert_eq!(source(&shipper, 1)["@timestamp"], "own");
}

#[test]
fn an_unusable_id_rejects_the_row_and_leaves_the_batch_alone() {
    let mut shipper = offline("index = 'web'\nid_field = 'key'", FIELDS);
    assert_says(shipper.try_add(&json!({})), &["`key` is empty"]);
    assert_says(shipper.try_add(&json!({"key": "k".repeat(513)})), &["over 512 bytes"]);
    assert_eq!((shipper.batch.len(), shipper.batch.bytes()), (0, 0));
}

#[test]
fn only_a_row_id_that_is_data_counts_as_an_id_field() {
    let keys = "index = 'web'\nid_field = 'row_id'";
    assert!(!offline(keys, FIELDS).documents.replaces_rows());
    let mut rebuilt = offline(keys, &[("row_id", Kind::String)]);
    assert_eq!(rebuilt.add(json!({"row_id": "as-before"})).batch.id(0), "as-before");
}

#[test]
fn no_text_changes_a_bulk_request() {
    let pieces =
        ["\n", "\r", "\"", "\\", "\"}}\n{\"delete\":{", "*", ",", ".", "/", "..", "É", "中", "\0", "_", "a"];
    let mut random = fastrand::Rng::with_seed(3);
    let mut text =
        || (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    let mock = SearchMock::start();
    let mut shipper = Shipper::new(&mock.url(), "index = '{site}'\nid_field = 'key'");
    let rows: Vec<_> = (0..100).map(|n| json!({"site": text(), "key": format!("{}{n}", text())})).collect();
    rows.iter().for_each(|row| _ = shipper.add(row.clone()));

    assert_eq!(shipper.letters(), "C".repeat(100));
    assert_eq!(mock.count(), 100);
    for (at, row) in rows.iter().enumerate() {
        let index = shipper.batch.index(at);
        assert!(index.starts_with(char::is_alphanumeric), "{index}");
        assert_eq!(mock.documents(index)[row["key"].as_str().unwrap()]["site"], row["site"]);
    }
}

#[test]
fn each_bad_setting_is_named() {
    let good = "urls = ['http://127.0.0.1:1']\nindex = 'web'\n";
    for (settings, key, words) in [
        ("index = 'web'".to_owned(), "urls", "required"),
        ("urls = []".to_owned(), "index", "required"),
        ("index = '.kibana'".to_owned(), "index", "begins with"),
        ("index = 'web*'".to_owned(), "index", "cannot hold"),
        ("index = 'web-{sites}'".to_owned(), "index", "`site`"),
        ("index = 'web'\nurls = ['es-1:9200']".to_owned(), "urls.0", "not a URL"),
        ("index = 'web'\nurls = ['https://me:hunter2@es-1']".to_owned(), "urls.0", "credentials"),
        (format!("{good}fields = ['n', 'nope']"), "fields.1", "no field"),
        (format!("{good}rename = {{ n = '_id' }}"), "rename", "reserved"),
        (format!("{good}rename = {{ n = '@origin' }}"), "rename", "reserved"),
        (format!("{good}rename = {{ n = 'site' }}"), "rename", "twice"),
        (format!("{good}rename = {{ host = 'h' }}"), "rename.host", "do not hold"),
        (format!("{good}id_field = 'nope'"), "id_field", "no field"),
        (format!("{good}username = 'me'"), "username", "needs `password_file`"),
        (format!("{good}password_env = 'P'"), "username", "required"),
        (format!("{good}username = 'me'\napi_key_env = 'K'"), "username", "not both"),
        (format!("{good}key_file = 'k'"), "key_file", "cert_file"),
        (format!("{good}concurrency = 0"), "concurrency", "from 1"),
        (format!("{good}timeout = '0s'"), "timeout", "above zero"),
    ] {
        let problems = Shipper::compile(&settings, FIELDS).err().expect(&settings).0;
        assert_eq!(problems[0].key, format!("elasticsearch.{key}"));
        assert_says(&problems, &[words]);
        assert!(!problems[0].message.contains("hunter2"));
    }
}
