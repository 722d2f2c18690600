//! The process dies at each step of publishing, registering, indexing, saving and pruning, and the
//! next run ends with the same data. Only a debug build has crash points.

use std::os::unix::process::ExitStatusExt;

use crate::servers::cluster::{count_documents, hdfs, hdfs_url, metastore_uri, search_url, sql, unique};
use crate::support::search_mock::SearchMock;
use crate::support::site::{ACCESS, DAY, Site, all_files, hit};

const PUBLISHING: [&str; 5] =
    ["publish.mkdir", "publish.write", "publish.sync", "publish.rename", "landing.published"];
const SHIP: [&str; 2] = ["--once", "--prune"];

/// Twelve rows in three interleaved hours and a reject, in a log that is old enough to prune.
fn site_with(pipelines: &str) -> Site {
    let site = Site::new(&format!("{pipelines}\n[pipeline.prune]"));
    site.append(
        "logs/access.log.1",
        (0..12).map(|n| hit(n, n as i64 % 3 * 3600)).collect::<String>() + "garbage\n",
    );
    site.set_age("logs/access.log.1", 8 * DAY);
    site
}

fn crash_at(site: &Site, point: &str, arguments: &[&str]) {
    let output = site.command(arguments).env("LOGFERRY_CRASH_AT", point).output().unwrap();
    assert_eq!(output.status.signal(), Some(9), "{point} was not reached: {output:?}");
}

fn index(url: &str, name: &str) -> String {
    format!("[pipeline.elasticsearch]\nurls = [\"{url}\"]\nindex = \"{name}\"\n")
}

#[test]
fn a_crash_at_any_step_ends_with_the_same_data() {
    let publishing = PUBLISHING.iter().flat_map(|point| [1, 2, 4].map(|visit| format!("{point}:{visit}")));
    let others = ["index.delivered", "state.write", "state.rename", "prune.decided", "prune.removed"];
    for point in publishing.chain(others.map(str::to_owned)) {
        let search = SearchMock::start();
        let site = site_with(&(ACCESS.to_owned() + &index(&search.url(), "a")));
        crash_at(&site, &point, &SHIP);
        assert!(site.numbers().is_sorted_by(|a, b| a < b), "{point}");
        site.run(&SHIP).expect(0);
        let outcome = (site.numbers(), site.rejects().len(), search.count(), site.files("logs").len());
        assert_eq!(outcome, (Vec::from_iter(0..12), 1, 12, 0), "{point}");
        assert_eq!(all_files(&site.path("warehouse")).len(), 4, "{point} left something behind");
    }
}

#[test]
fn a_crash_in_an_overwrite_keeps_the_log_until_the_same_command_finishes() {
    let overwrite = ["--backfill", "2026-03-14", "--overwrite"];
    for point in ["overwrite.warehouse", "overwrite.index", "publish.rename:2"] {
        let search = SearchMock::start();
        let site = site_with(&(ACCESS.to_owned() + &index(&search.url(), "a")));
        site.run(&["--once"]).expect(0);
        crash_at(&site, point, &overwrite);
        site.run(&["prune"]).expect(0).saying("lacks");
        site.run(&overwrite).expect(0);
        assert_eq!(
            (site.numbers(), site.rejects().len(), search.count()),
            (Vec::from_iter(0..12), 1, 12),
            "{point}"
        );
    }
}

#[test]
fn a_log_stays_while_an_overwrite_has_not_put_its_documents_back() {
    let search = SearchMock::start();
    let site = site_with(&(ACCESS.to_owned() + &index(&search.url(), "a")));
    site.run(&["--once"]).expect(0);
    crash_at(&site, "overwrite.index", &["--backfill", "2026-03-14", "--overwrite"]);
    search.stop();
    site.run(&["--backfill", "2026-03-14", "--timeout", "1s"]).expect(1);
    search.restart();
    assert_eq!((site.numbers().len(), search.count()), (12, 0));
    site.run(&["prune"]).expect(0).saying("the index a lacks 12");

    site.run(&["--backfill", "2026-03-14"]).expect(0);
    search.state().write_only = true;
    site.run(&["prune"]).expect(0).saying("deleted 1 file");
}

#[test]
#[ignore = "needs tests/run"]
fn a_crash_at_any_step_on_real_servers_ends_with_the_same_table() {
    let registering = [
        "hive.table_created",
        "table.ensured",
        "hive.before_partition",
        "hive.partition_added",
        "partition.registered:2",
    ];
    // The first files are the table's record of its layout, and its first segment.
    let publishing = PUBLISHING.map(|point| format!("{point}:3"));
    let points = ["hive.database_created", "index.delivered"].into_iter().chain(registering);
    let (name, mut counts) = (unique("crash"), Vec::new());
    for (table, point) in points.map(str::to_owned).chain(publishing).enumerate() {
        let warehouse = ACCESS.replace("file://ROOT/warehouse", &format!("{}/{name}/t{table}", hdfs_url()));
        let hive =
            format!("[pipeline.hive]\nmetastore = \"{}\"\ntable = \"{name}.t{table}\"\n", metastore_uri());
        let site = site_with(&(warehouse + &hive + &index(&search_url(), &name)));
        crash_at(&site, &point, &SHIP);
        site.run(&SHIP).expect(0);
        assert!(site.files("logs").is_empty(), "{point}");
        counts.push(format!("select '{point}', path, hour from {name}.t{table}"));
    }
    let totals = "select count(*), count(distinct path), count(distinct hour)";
    let union = counts.join(" union all ").replacen("', path", "' as point, path", 1);
    assert_eq!(
        sql(&format!("{totals} from ({union}) group by point")),
        vec![["12", "12", "3"]; counts.len()]
    );
    assert_eq!(count_documents(&name), 12 * counts.len() as u64);
    assert!(!hdfs(&["-ls", "-R", &format!("/{name}")]).contains(".tmp"));
}
