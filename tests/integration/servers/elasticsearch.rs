//! The Elasticsearch output against a real node.

use std::collections::HashSet;
use std::sync::Arc;

use logferry::elasticsearch::Search;
use logferry::position::Origin;
use logferry::row::Kind;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::cluster::{count_documents, http, search, search_url, unique};
use crate::elasticsearch::security::file_key;
use crate::elasticsearch::{Shipper, assert_says};
use crate::support::certificates::Authority;
use crate::support::search_mock::SearchMock;

/// A prefix for indices, templates and pipelines, which are removed with it.
struct Scratch(String);

impl Scratch {
    fn new() -> Self {
        Self(unique("search"))
    }

    /// Writes to `PREFIX-{site}`.
    fn shipper(&self, url: &str, keys: &str) -> Shipper {
        Shipper::new(url, &format!("index = '{}-{{site}}'\n{keys}", self.0))
    }

    /// `%` in the path and the body stands for the prefix.
    fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        search(method, &path.replace('%', &self.0), &body.replace('%', &self.0))
    }

    fn index(&self, site: &str) -> Arc<str> {
        format!("{}-{site}", self.0).into()
    }

    fn count(&self) -> u64 {
        count_documents(&format!("{}-*", self.0))
    }

    fn type_of(&self, site: &str, field: &str) -> Value {
        let mapping = self.call("GET", &format!("/%-{site}/_mapping"), Value::Null);
        mapping[&*self.index(site)]["mappings"]["properties"][field]["type"].clone()
    }

    fn has_our_template(&self) -> bool {
        http("GET", &format!("{}/_index_template/logferry-{}-@", search_url(), self.0), "").0 == 200
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let delete = |path: &str| http("DELETE", &format!("{}/{path}", search_url()), "");
        delete(&format!("_data_stream/{}*", self.0));
        let indices = self.call("GET", "/%*/_settings/index.uuid?expand_wildcards=all", Value::Null);
        indices
            .as_object()
            .unwrap()
            .keys()
            .for_each(|index| _ = delete(&utf8_percent_encode(index, NON_ALPHANUMERIC).to_string()));
        for kind in ["_index_template", "_template", "_ingest/pipeline"] {
            delete(&format!("{kind}/*{}*", self.0));
        }
    }
}

fn write_only_proxy() -> SearchMock {
    let proxy = SearchMock::start();
    proxy.state().upstream = Some(search_url());
    proxy.state().write_only = true;
    proxy
}

#[test]
#[ignore = "needs tests/run"]
fn documents_arrive_once_through_tls_a_login_a_prefix_and_gzip() {
    let (scratch, folder, authority) = (Scratch::new(), tempfile::tempdir().unwrap(), Authority::new("ours"));
    let proxy = SearchMock::start_tls(authority.issue("127.0.0.1").server(None));
    proxy.state().upstream = Some(search_url());
    proxy.state().prefix = "/search".into();
    proxy.state().authorization = Some("Basic bWU6bmV3".into());
    let files = file_key(folder.path(), "ca_file", &authority.pem())
        + &file_key(folder.path(), "password_file", "new");
    let mut shipper =
        scratch.shipper(&(proxy.url() + "/search/"), &format!("username = 'me'\ncompress = true\n{files}"));

    assert_eq!(shipper.fill(3000, 1000).letters(), "C".repeat(3000));
    assert_eq!(shipper.letters(), "P".repeat(3000));
    assert_eq!(scratch.count(), 3000);
    assert!(
        proxy.bulk_requests().iter().map(|request| request.size).sum::<usize>() < shipper.batch.bytes() / 2
    );
}

#[test]
#[ignore = "needs tests/run"]
fn the_template_types_each_field_and_refuses_no_value() {
    let scratch = Scratch::new();
    let typed = [
        ("url", Kind::String, "keyword"),
        ("page", Kind::Text, "text"),
        ("size", Kind::Int, "long"),
        ("took", Kind::Float, "double"),
        ("cached", Kind::Bool, "boolean"),
        ("client", Kind::Ip, "ip"),
        ("seen", Kind::Timestamp, "date"),
    ];
    let dotted = ["url.path", "user.name", "user.id", ".a", "b.", "c..d", "@origin.host", "_id.x"];
    let fields =
        typed.iter().map(|(name, kind, _)| (*name, *kind)).chain(dotted.map(|name| (name, Kind::String)));
    let settings = format!("urls = [{:?}]\nindex = '{}-{{url.path}}'", search_url(), scratch.0);
    let mut shipper = Shipper::compile(&settings, &fields.collect::<Vec<_>>()).unwrap();
    shipper
        .add(json!({"url": "😀".repeat(20_000), "page": "x".repeat(40_000), "client": "unix:/run/x.sock"}));
    shipper.add(
        json!({"url": "中".repeat(8191), "size": i64::MAX, "took": 1e300, "cached": true, "client": "::1"}),
    );
    shipper.add(dotted.iter().map(|name| (*name, "É/ *%+")).collect());

    assert_eq!(shipper.letters(), "CCC", "{:?}", shipper.deliver());
    for (name, _, expected) in typed {
        assert_eq!(scratch.type_of("", name), expected);
    }
}

#[test]
#[ignore = "needs tests/run"]
fn a_template_of_the_user_wins_and_a_document_that_it_refuses_is_refused() {
    let mappings = json!({"properties": {"key": {"type": "integer"}, "site": {"type": "keyword"}}});
    for (path, body) in [
        ("/_index_template/%", json!({"index_patterns": ["%*"], "template": {"mappings": mappings}})),
        ("/_template/%", json!({"index_patterns": ["%*"], "mappings": mappings})),
    ] {
        let scratch = Scratch::new();
        scratch.call("PUT", path, body);
        let mut shipper = scratch.shipper(&search_url(), "");
        assert_eq!(shipper.add(json!({"key": "one"})).add(json!({"key": "1"})).letters(), "RC");
        assert_says(shipper.first_verdict(), &["failed to parse field [key]"]);
        assert!(!scratch.has_our_template());
    }
}

#[test]
#[ignore = "needs tests/run"]
fn an_index_is_typed_directly_where_a_template_cannot_be() {
    let scratch = Scratch::new();
    let mut unprefixed = Shipper::new(&search_url(), "index = '{site}'");
    assert_eq!(unprefixed.add(json!({"site": &*scratch.index("a")})).letters(), "C");
    assert_eq!(scratch.type_of("a", "key"), "keyword");

    let overlapping = json!({"index_patterns": ["%-other*"], "priority": scratch.0.len() + 2});
    scratch.call("PUT", "/_index_template/%", overlapping);
    assert_eq!(scratch.shipper(&search_url(), "").add(json!({"site": "b"})).letters(), "C");
    assert_eq!(scratch.type_of("b", "key"), "keyword");
    assert!(!scratch.has_our_template());
}

#[test]
#[ignore = "needs tests/run"]
fn a_blocked_a_closed_and_an_unassigned_index_hold_only_their_own_documents() {
    let (scratch, proxy) = (Scratch::new(), write_only_proxy());
    scratch.call("PUT", "/%-blocked", json!({"settings": {"index.blocks.write": true}}));
    scratch.call("PUT", "/%-frozen", json!({"settings": {"index.blocks.read_only": true}}));
    scratch.call("PUT", "/%-closed", json!({}));
    scratch.call("POST", "/%-closed/_close", Value::Null);
    let nowhere = json!({"settings": {"index.routing.allocation.require._name": "no-such-node"}});
    scratch.call("PUT", "/%-lost?wait_for_active_shards=0", nowhere);
    for url in [search_url(), proxy.url()] {
        let mut shipper = scratch.shipper(&url, "timeout = '6s'");
        shipper.origin = Origin(fastrand::u64(..));
        for site in ["blocked", "frozen", "closed", "lost", "open"] {
            shipper.add(json!({"site": site}));
        }
        assert_eq!(shipper.letters(), "HHHHC", "{:?}", shipper.deliver());

        let existing = ["blocked", "frozen", "closed", "open"].map(|site| scratch.index(site));
        let asked = [&existing[..], &[scratch.index("gone"), scratch.index("gone")]].concat();
        assert_eq!(shipper.client.existing_indices(&asked).unwrap(), HashSet::from(existing));
    }
    scratch.call("PUT", "/%-frozen/_settings", json!({"index.blocks.read_only": false}));
}

#[test]
#[ignore = "needs tests/run"]
fn data_streams_and_aliases_are_refused_even_for_an_account_that_cannot_look() {
    let (scratch, proxy) = (Scratch::new(), write_only_proxy());
    scratch.call("PUT", "/%-000001", json!({"aliases": {"%-alias": {"is_write_index": true}}}));
    scratch.call(
        "PUT",
        "/_index_template/%",
        json!({"index_patterns": ["%-s*"], "data_stream": {}, "priority": 100}),
    );
    scratch.call("PUT", "/_data_stream/%-stream", Value::Null);
    for url in [search_url(), proxy.url()] {
        let mut shipper = scratch.shipper(&url, "");
        shipper.origin = Origin(fastrand::u64(..));
        for site in ["alias", "stream", "soon", "plain"] {
            shipper.add(json!({"site": site}));
        }
        assert_eq!(shipper.letters(), "HHHC");
        assert_says(shipper.deliver(), &["is an alias", "is a data stream", "rollover"]);
    }
    assert_eq!(scratch.count(), 2);
    assert_says(scratch.shipper(&search_url(), "").client.check(), &["Err", "would make", "a data stream"]);
}

#[test]
#[ignore = "needs tests/run"]
fn an_ingest_pipeline_runs_and_only_its_own_refusals_reject() {
    let scratch = Scratch::new();
    let mut shipper =
        scratch.shipper(&search_url(), &format!("ingest_pipeline = '{}'\nid_field = 'n'", scratch.0));
    shipper
        .add(json!({"n": 1, "key": "5"}))
        .add(json!({"n": 1, "key": "7"}))
        .add(json!({"n": 2, "key": "x"}));
    scratch.call("PUT", "/%-", json!({}));
    assert_eq!(shipper.letters(), "HHH");
    assert_says(shipper.client.check(), &["does not exist"]);

    let convert = json!({"convert": {"field": "key", "type": "integer", "target_field": "number"}});
    scratch.call("PUT", "/_ingest/pipeline/%", json!({"processors": [convert]}));
    assert_eq!(shipper.letters(), "CCR", "{:?}", shipper.deliver());
    assert_eq!(scratch.call("GET", "/%-/_doc/1", Value::Null)["_source"]["number"], 7);
}

#[test]
#[ignore = "needs tests/run"]
fn a_check_leaves_nothing_behind() {
    let (scratch, proxy) = (Scratch::new(), write_only_proxy());
    for url in [search_url(), proxy.url()] {
        assert_says(scratch.shipper(&url, "").client.check().unwrap(), &[&url, "may write"]);
    }
    assert_eq!(scratch.call("GET", "/%*", Value::Null), json!({}));
    assert!(!scratch.has_our_template());
}

#[test]
#[ignore = "needs tests/run"]
fn deletion_takes_only_what_is_named_and_sees_unrefreshed_documents() {
    let scratch = Scratch::new();
    let mut shipper = scratch.shipper(&search_url(), "");
    assert_eq!(shipper.client.delete(Origin(7), None, None).unwrap(), 0);
    // Mapped dynamically, as for an account that could install no template.
    scratch.call("PUT", "/%-", json!({"settings": {"refresh_interval": -1}}));
    shipper.fill(5200, 1).time = Some("2026-03-15T00:00:00Z");
    shipper.add(json!({"site": "a"})).add(json!({"site": "a"})).origin = Origin(8);
    assert_eq!(shipper.add(json!({"site": "a"})).letters(), "C".repeat(5203));
    let mut all: Vec<_> =
        (0..5203).map(|at| (shipper.batch.index(at).clone(), shipper.batch.id(at).to_owned())).collect();
    all.push((scratch.index("gone"), "id".into()));
    let missing = || shipper.client.missing(&all).unwrap();
    assert_eq!(missing(), [5203]);

    let day = Some("2026-03-14T00:00:00Z".parse().unwrap().."2026-03-15T00:00:00Z".parse().unwrap());
    let ids = [all[3].1.clone(), all[5200].1.clone()];
    assert_eq!(shipper.client.delete(Origin(7), Some(&[]), None).unwrap(), 0);
    assert_eq!(shipper.client.delete(Origin(7), Some(&ids), day.clone()).unwrap(), 1);
    assert_eq!(missing(), [3, 5203]);
    assert_eq!(shipper.client.delete(Origin(7), None, day).unwrap(), 5199);

    scratch.call("PUT", "/%-a/_settings", json!({"index.blocks.write": true}));
    assert_says(shipper.client.delete(Origin(7), None, None), &["Err", "cluster_block_exception"]);
    scratch.call("PUT", "/%-a/_settings", json!({"index.blocks.write": false}));
    assert_eq!(shipper.client.delete(Origin(7), None, None).unwrap(), 2);
    assert_eq!(scratch.count(), 1);
}
