//! From two servers' hourly files to one row in MariaDB.

use super::installed::Example;
use crate::servers::cluster::{Stack, hdfs_url, sql};
use crate::store::contract::{get, names};
use crate::store::open_hdfs;
use crate::support::site::{DAY, Site};

const HOURS: [&str; 2] = ["sample/20150828/2015082818", "sample/20150828/2015082819"];

#[test]
#[ignore = "needs tests/run"]
fn the_nightly_report_waits_for_every_host_and_leaves_one_row() {
    let mariadb = Stack::new(&["mariadb"]);
    let example = Example::install(
        "web-traffic",
        &[
            ("/data/weblog", "./sample"),
            ("db.example.com:3306", &mariadb.env()["LOGFERRY_TEST_MARIADB"]),
            ("${env:REPORT_PASSWORD}", "CHOOSE-A-PASSWORD"),
        ],
    );
    mariadb.run(&["mariadb", &example.read("mariadb.sql")]);
    let (first, name, hours) = (&example.site, &example.name, HOURS.map(|hour| example.read(hour)));

    // Each server has one of the hours, and a session passes from one to the other.
    let own_root = first.root().to_str().unwrap();
    let second = Site::new(
        &example
            .read("agent.toml")
            .replace(own_root, "ROOT")
            .replace("host = \"web-01\"", "host = \"web-02\""),
    );
    second.append(HOURS[1], &hours[1]);
    std::fs::remove_file(first.path(HOURS[1])).unwrap();
    first.set_age(HOURS[0], 8 * DAY);
    second.set_age(HOURS[1], 6 * DAY);

    first.run(&["--once", "--prune"]).expect(0).saying("6 rows, 1 rejected, 1 filtered");
    example.script("daily-report", &["2015-08-28", "1s"]).expect(1).saying("web-02");
    second.run(&["--once", "--prune"]).expect(0);
    assert_eq!((first.has(HOURS[0]), second.has(HOURS[1])), (false, true));
    for _ in 0..2 {
        example.script("daily-report", &["2015-08-28", "1m"]).expect(0);
        let published = mariadb.run(&["mariadb", "select * from reports.daily_visits"]);
        assert_eq!(published, "2015-08-28\t5\t13\t2\t2\t37.5\t0.6\t6\n");
    }

    let sessions = sql(&format!("select * from {name}.sessions order by session_id"));
    assert_eq!(sessions.len(), 8);
    assert_eq!(
        [0, 2, 4].map(|at| sessions[at].join(" ")),
        [
            "s1 g1 u1 http://shop.example/sale http://search.example/?q=kettle 3 120 192.0.2.1 1 20150828",
            "s3 g2 NULL http://shop.example/tea http://blog.example/tea 2 60 192.0.2.2 2 20150828",
            "s5 g3 u2 http://shop.example/login  2 90 192.0.2.2 2 20150828",
        ]
    );
    assert_eq!(sql(&format!("select * from {name}.track_log limit 1"))[0].len(), 36 + 2);
    let partitions = sql(&format!("show partitions {name}.track_log"));
    assert_eq!(partitions, [["date=20150828/hour=18"], ["date=20150828/hour=19"]]);
    let archive = open_hdfs(&format!("{}/{name}/weblog/20150828", hdfs_url()), "").unwrap();
    let archived: Vec<_> = names(&*archive, "").iter().map(|file| get(&*archive, file)).collect();
    assert_eq!(archived, hours.map(String::into_bytes));
}
