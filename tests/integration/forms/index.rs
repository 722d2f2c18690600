//! What the binary asks of a search cluster, and what it makes of its refusals.

use crate::support::search_mock::{Fault, Hold, SearchMock};
use crate::support::site::{Service, Site, eventually, hit, hits, numbers_in};

const FIRST_DAY: &str = "access-2026.03.14";
const SECOND_DAY: &str = "access-2026.03.15";

fn site(search: &SearchMock, keys: &str) -> Site {
    Site::new(&format!(
        "[[pipeline]]\nname = 'access'\npaths = ['ROOT/logs/access.log*']\nparse = {{ format = 'combined' }}\n\
         [pipeline.elasticsearch]\nurls = [{:?}]\nindex = 'access-{{time:%Y.%m.%d}}'\n{keys}",
        search.url()
    ))
}

fn numbers(search: &SearchMock, index: &str) -> Vec<u64> {
    numbers_in(&Vec::from_iter(search.documents(index).values().map(|source| source["path"].to_string())))
}

#[test]
fn a_read_only_index_holds_up_no_other_and_catches_up_even_after_a_restart() {
    let search = SearchMock::start();
    search.state().node.held.insert(FIRST_DAY.to_owned(), Hold::WriteBlock);
    let site = site(&search, "");
    let alternating =
        |numbers: std::ops::Range<u64>| numbers.map(|n| hit(n, n as i64 % 2 * 86_400)).collect::<String>();
    site.append("logs/access.log", alternating(0..4));
    let service = site.serve();
    eventually(vec![1, 3], || numbers(&search, SECOND_DAY));
    site.append("logs/access.log", alternating(4..6));
    eventually(vec![1, 3, 5], || numbers(&search, SECOND_DAY));
    assert_eq!(service.metric("output_failing", ""), 1.0);
    assert!(service.stop().contains(FIRST_DAY));

    site.append("logs/access.log", alternating(6..8));
    let service = site.serve();
    eventually(vec![1, 3, 5, 7], || numbers(&search, SECOND_DAY));
    search.state().node.held.clear();
    eventually(vec![0, 2, 4, 6], || numbers(&search, FIRST_DAY));
    eventually((0.0, 0.0), || (service.metric("lag_bytes", ""), service.metric("output_failing", "")));
    assert!(!site.has("state/rejected"));
}

#[test]
fn pressure_a_size_limit_and_broken_replies_cost_no_document() {
    let search = SearchMock::start();
    search.state().largest_request = Some(100_000);
    search.state().faults = [
        Fault::Items { status: 429, every: 2 },
        Fault::Status(429),
        Fault::Html(200),
        Fault::DropItem,
        Fault::LoseReply,
        Fault::Items { status: 503, every: 3 },
    ]
    .into();
    let site = site(&search, "");
    site.append("logs/access.log", hits(0..1000));
    site.run(&["--once"]).expect(0);
    assert_eq!(numbers(&search, FIRST_DAY), Vec::from_iter(0..1000));
    assert!(search.state().faults.is_empty());
    assert!(search.bulk_requests().iter().any(|request| request.size > 100_000));
    assert!(!site.has("state/rejected"));
}

#[test]
fn a_wrong_password_holds_every_row_until_its_file_is_mended() {
    let search = SearchMock::start();
    search.state().authorization = Some("Basic c2hpcHBlcjpzM2NyZXQ=".to_owned());
    let site = site(&search, "username = 'shipper'\npassword_file = 'ROOT/password'");
    site.append("password", "outdated");
    site.append("logs/access.log", hits(0..3));
    let service = Service::start(site.command(&["--log-level", "debug"]));
    service.wait_for_log("delivery failed");
    std::fs::write(site.path("password"), "s3cret").unwrap();
    eventually(vec![0, 1, 2], || numbers(&search, FIRST_DAY));
    let log = service.stop();
    let secrets = ["outdated", "s3cret", "c2hpcHBlcj"];
    assert!(!secrets.iter().any(|secret| log.contains(secret)) && !site.has("state/rejected"), "{log}");
}

#[test]
fn a_refused_document_is_in_the_local_rejects_once_however_often_it_is_sent() {
    let search = SearchMock::start();
    search.state().node.poison = Some("\"/n/2\"".to_owned());
    search.state().faults = [Fault::LoseReply].into();
    let site = site(&search, "");
    site.append("logs/access.log", hits(0..5));
    site.run(&["--once"]).expect(0).saying("1 refused").saying("rejected/access.jsonl");
    site.run(&["--backfill", "2026-03-14"]).expect(0);
    assert_eq!(numbers(&search, FIRST_DAY), [0, 1, 3, 4]);
    let [reject] = &site.rows("state/rejected")[..] else { panic!("{:?}", site.rows("state/rejected")) };
    assert!(reject.contains("mapper_parsing_exception") && reject.contains("/n/2"), "{reject}");
}

#[test]
fn flush_every_gathers_new_rows_into_one_request_and_delays_no_backlog() {
    let search = SearchMock::start();
    let site = site(&search, "flush_every = '1h'");
    // Such a limit makes the backlog take several rounds.
    let limited =
        format!("max_read_rate = '2MiB'\n{}", std::fs::read_to_string(site.path("agent.toml")).unwrap());
    site.configure(&limited);
    site.append("logs/access.log", hits(0..10).replace("curl", &"x".repeat(200_000)));
    let service = site.serve();
    eventually(10, || search.count());
    let requests = search.bulk_requests().len();
    assert!(requests > 1);
    for number in 10..13 {
        site.append("logs/access.log", hit(number, 0));
        eventually(hits(10..number + 1).len() as f64, || service.metric("lag_bytes", ""));
    }
    service.stop();
    assert_eq!((search.count(), search.bulk_requests().len()), (13, requests + 1));
}
