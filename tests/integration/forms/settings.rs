//! A configuration that changes after rows have gone out.

use std::fs;

use crate::support::search_mock::SearchMock;
use crate::support::site::{ACCESS, DAY, Site, hits};

const BACKFILL: [&str; 2] = ["--backfill", "2026-03-14"];

fn with(keys: &str) -> String {
    ACCESS.replace("settle", &format!("{keys}\nsettle"))
}

#[test]
fn a_changed_value_of_a_partitions_field_stops_a_plain_backfill() {
    let by_team = |keys| with(keys).replace("dt=", "team={team}/dt=") + "[pipeline.prune]";
    let lookup = by_team("lookup = { file = \"ROOT/teams.csv\", field = \"path\", default = \"none\" }");
    for (before, after) in
        [(by_team("fields.team = \"a\""), by_team("fields.team = \"b\"")), (lookup.clone(), lookup)]
    {
        let site = Site::new(&before);
        site.append("teams.csv", "path,team\n/n/0,a\n");
        site.append("logs/access.log.1", hits(0..3));
        site.set_age("logs/access.log.1", 8 * DAY);
        site.run(&BACKFILL).expect(0);
        site.append("teams.csv", "/n/1,b\n");
        site.configure(&after);
        site.run(&["prune"]).expect(0).saying("--backfill 2026-03-14 --overwrite");
        site.run(&BACKFILL).expect(2).saying("--overwrite");
        site.run(&[&BACKFILL[..], &["--overwrite"]].concat()).expect(0);
        assert_eq!(site.run(&BACKFILL).expect(0).stderr, "");
        assert_eq!(site.numbers(), [0, 1, 2]);
    }
}

#[test]
fn a_backfill_under_a_changed_filter_says_that_it_corrects_nothing() {
    let site = Site::new(&with("filter.drop = { field = \"path\", equals = \"/n/1\" }"));
    site.append("logs/access.log", hits(0..3));
    site.run(&["--once"]).expect(0);
    site.configure(ACCESS);
    site.run(&BACKFILL).expect(0).saying("--overwrite applies the present settings");
    site.run(&[&BACKFILL[..], &["--overwrite"]].concat()).expect(0);
    assert_eq!((site.run(&BACKFILL).expect(0).stderr, site.numbers()), (String::new(), vec![0, 1, 2]));
}

#[test]
fn an_output_at_a_new_address_gets_the_logs_that_are_still_here() {
    let (first, second) = (SearchMock::start(), SearchMock::start());
    let at = |folder: &str, nodes: &[&SearchMock]| {
        let urls: Vec<_> = nodes.iter().map(|node| node.url()).collect();
        format!(
            "{}[pipeline.elasticsearch]\nurls = {urls:?}\nindex = \"a\"",
            ACCESS.replace("ROOT/warehouse", folder)
        )
    };
    let site = Site::new(&at("ROOT/trial", &[&first]));
    site.append("logs/access.log", hits(0..3));
    site.run(&["--once"]).expect(0);
    site.configure(&at("ROOT/warehouse", &[&second]));
    site.run(&["--once"]).expect(0);
    assert_eq!((site.numbers(), second.count()), (vec![0, 1, 2], 3));

    site.configure(&at("ROOT/warehouse", &[&second, &first]));
    assert_eq!(site.report(&["--once"])["pipelines"][0]["lines"], 0, "one more node is no new cluster");
    fs::rename(site.path("warehouse"), site.path("moved")).unwrap();
    site.configure(&at("ROOT/moved", &[&second]));
    site.run(&["--once"]).expect(0).saying("3 already there");
}

#[test]
fn faults_of_keys_of_the_transform_and_of_addresses_are_reported_together() {
    let site = Site::new(&with("timezone = \"CEST\"\nexclud = []").replace("file://", ""));
    site.run(&["check"])
        .expect(2)
        .saying("pipeline.exclud")
        .saying("pipeline.timezone")
        .saying("warehouse.url");
    site.configure(&ACCESS.replace("{time:%Y%m%d}", "%Y%m%d"));
    site.run(&["check"]).expect(2).saying("a time goes in braces");
}

#[test]
fn an_ipv6_client_is_not_taken_for_a_virtual_host_and_port() {
    let site = Site::new(&ACCESS.replace("{ format = \"combined\" }", "[\"vhost_combined\", \"combined\"]"));
    site.configure(
        &(fs::read_to_string(site.path("agent.toml")).unwrap()
            + "columns = [\"vhost\", \"client\", \"user\"]"),
    );
    site.append("logs/access.log", hits(0..1).replace("192.0.2.7 - -", "2001:db8::1 - john doe"));
    site.append("logs/access.log", format!("a.example:443 {}", hits(1..2)));
    site.run(&["--once"]).expect(0);
    assert_eq!(site.rows("warehouse"), ["\\N\t2001:db8::1\tjohn doe", "a.example\t192.0.2.7\t\\N"]);
}
