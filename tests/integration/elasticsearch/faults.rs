//! Delivery through each kind of fault.

use std::time::Duration;

use logferry::elasticsearch::{Search, Verdict};
use serde_json::json;

use super::{FIELDS, Shipper, assert_says, letters};
use crate::support::search_mock::{Fault, Hold, SearchMock};

fn start(keys: &str) -> (SearchMock, Shipper) {
    let mock = SearchMock::start();
    let shipper = Shipper::new(&mock.url(), &format!("index = 'web-{{site}}'\n{keys}"));
    (mock, shipper)
}

#[test]
fn a_passing_fault_is_ridden_out() {
    for (fault, expected) in [
        (Fault::Status(429), "CCC"),
        (Fault::Status(500), "CCC"),
        (Fault::Html(502), "CCC"),
        (Fault::Html(200), "CCC"),
        (Fault::Hang, "CCC"),
        (Fault::LoseReply, "PPP"),
        (Fault::DropItem, "PPC"),
        (Fault::Items { status: 429, every: 2 }, "CCC"),
        (Fault::Items { status: 503, every: 2 }, "CCC"),
    ] {
        let (mock, mut shipper) = start(if matches!(fault, Fault::Hang) { "timeout = '1s'" } else { "" });
        mock.state().faults.push_back(fault.clone());
        shipper.fill(3, 1);
        let delivery = shipper.client.deliver(&mut shipper.batch);
        assert_eq!(
            (&*letters(&delivery.verdicts), delivery.retries, mock.count()),
            (expected, 1, 3),
            "{fault:?}"
        );
    }
}

#[test]
fn a_lasting_fault_fails_every_document_and_refuses_none() {
    let faults =
        [401, 403, 400, 404, 413, 429].map(Fault::Status).into_iter().chain([Fault::Html(200), Fault::Hang]);
    for fault in faults {
        let (mock, mut shipper) = start("timeout = '100ms'");
        mock.state().always = Some(fault.clone());
        assert_eq!(shipper.fill(3, 1).letters(), "FFF", "{fault:?}");
    }
}

#[test]
fn pressure_shrinks_the_batch_and_calm_restores_it() {
    let (mock, mut shipper) = start("");
    let full = shipper.client.batch_bytes();
    mock.state().faults.extend([Fault::Items { status: 429, every: 1 }, Fault::Status(429)]);
    assert_eq!(shipper.fill(100, 4000).letters(), "C".repeat(100));
    let sizes: Vec<_> = mock.bulk_requests().iter().map(|request| request.size).collect();
    assert!(sizes[1] <= sizes[0] / 2 && sizes[2] <= sizes[0] / 4, "{sizes:?}");
    assert!(shipper.client.batch_bytes() <= sizes[0] / 4);

    shipper.batch.clear();
    shipper.fill(1, 1);
    (0..30).for_each(|_| _ = shipper.deliver());
    assert_eq!(shipper.client.batch_bytes(), full);
}

#[test]
fn a_request_that_is_too_large_is_split_and_the_limit_is_learnt() {
    let (mock, mut shipper) = start("");
    mock.state().largest_request = Some(5000);
    assert_eq!(
        shipper.fill(20, 100).fill(1, 6000).fill(20, 100).letters(),
        format!("{0}R{0}", "C".repeat(20))
    );
    assert_eq!(mock.count(), 40);

    shipper.batch.clear();
    shipper.fill(40, 100);
    assert_eq!((shipper.client.deliver(&mut shipper.batch).retries, mock.count()), (0, 80));
}

#[test]
fn requests_in_flight_are_bounded() {
    let (mock, mut shipper) = start("concurrency = 2");
    mock.state().largest_request = Some(2000);
    mock.state().always = Some(Fault::Delay(Duration::from_millis(50)));
    assert_eq!(shipper.fill(12, 1000).letters(), "C".repeat(12));
    assert_eq!(mock.state().most_in_flight, 2);
}

#[test]
fn a_held_index_holds_only_its_own_documents() {
    for hold in
        [Hold::WriteBlock, Hold::DiskFull, Hold::Closed, Hold::ShardLimit, Hold::Unexplained, Hold::Forbidden]
    {
        let (mock, mut shipper) = start("");
        mock.state().node.held.insert("web-old".into(), hold);
        mock.state().node.poison = Some("bad".into());
        shipper
            .add(json!({"site": "old"}))
            .add(json!({"site": "new"}))
            .add(json!({"site": "new", "key": "bad"}));
        assert_eq!(shipper.letters(), "HCR", "{hold:?}");
        mock.state().node.held.clear();
        assert_eq!(shipper.letters(), "CPR");
    }
}

#[test]
fn the_last_row_that_the_index_takes_wins_through_retries_and_splits() {
    let mut random = fastrand::Rng::with_seed(5);
    let (mock, mut shipper) = start("id_field = 'key'\nrename = { site = 'note' }");
    mock.state().largest_request = Some(2000);
    mock.state().node.poison = Some("\"n\":-".into());
    mock.state().faults.extend([Fault::Items { status: 429, every: 2 }, Fault::LoseReply, Fault::DropItem]);
    let mut latest = std::collections::BTreeMap::new();
    for n in 1..300 {
        let (key, is_good) = (random.u8(..30).to_string(), random.bool());
        shipper.add(json!({"key": key, "n": if is_good { n } else { -n }}));
        latest.extend(is_good.then_some((key, json!(n))));
    }
    assert!(
        shipper.deliver().iter().all(|verdict| matches!(verdict, Verdict::Created | Verdict::Refused(_)))
    );
    let stored = mock.documents("web-").into_iter().map(|(id, source)| (id, source["n"].clone()));
    assert_eq!(latest, stored.collect());
}

#[test]
fn a_record_that_grew_replaces_its_document() {
    let (mock, mut shipper) = start("");
    shipper.documents.set_replace(true);
    assert_eq!(shipper.add(json!({"key": "first line"})).letters(), "C");
    shipper.batch.clear();
    shipper.offset = 0;
    assert_eq!(shipper.add(json!({"key": "both lines"})).letters(), "P");
    assert_eq!(mock.documents("web-")[shipper.batch.id(0)]["key"], "both lines");
}

#[test]
fn a_stopped_node_is_reported_and_used_again_when_it_returns() {
    let (mock, mut shipper) = start("");
    mock.stop();
    assert_says(shipper.fill(2, 1).first_verdict(), &["Failed", &mock.url(), "refused"]);
    mock.restart();
    assert_eq!(shipper.letters(), "CC");
}

#[test]
fn a_dead_node_is_passed_over_until_it_is_needed() {
    let nodes = [SearchMock::start(), SearchMock::start()];
    let settings = format!("urls = {:?}\nindex = 'web'", nodes.each_ref().map(SearchMock::url));
    let mut shipper = Shipper::compile(&settings, FIELDS).unwrap();
    nodes[0].state().always = Some(Fault::Html(503));
    shipper.fill(1, 1);
    assert_eq!((0..6).map(|_| shipper.letters()).collect::<String>(), "CPPPPP");
    assert_eq!(nodes[0].bulk_requests().len(), 1);

    nodes[0].state().always = None;
    nodes[1].stop();
    assert_eq!((&*shipper.letters(), nodes[0].count()), ("C", 1));
}

#[test]
fn a_server_without_composable_templates_gets_a_legacy_one() {
    let (mock, mut shipper) = start("");
    mock.state().node.is_old = true;
    assert_eq!(shipper.add(json!({"site": "a"})).add(json!({"site": "b"})).letters(), "CC");
    let state = mock.state();
    assert_eq!(state.node.templates["logferry-web-@"]["mappings"]["properties"]["n"]["type"], "long");
    assert_eq!(state.requests.iter().filter(|request| request.method == "PUT").count(), 1);
}
