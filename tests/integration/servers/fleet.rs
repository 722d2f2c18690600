//! Many agents on one table and one index, and what each costs the servers. `--nocapture` shows the costs.

use std::collections::BTreeMap;

use super::access::Table;
use super::cluster::{hdfs, hdfs_url, metastore_uri, search, search_url, sql};
use crate::store::proxy::Proxy;
use crate::support::site::{Service, Site, eventually, hit};

/// An hour's, at the default `flush_every`.
const FLUSHES: u64 = 12;
const LINES_PER_FLUSH: u64 = 10;
/// How often these are repeated depends on how soon a DataNode reports a block.
const WAITING_CALLS: [&str; 2] = ["complete", "getBlockLocations"];
const NAMENODE_CALLS: [&str; 8] =
    ["getListing", "mkdirs", "create", "addBlock", "fsync", "getFileInfo", "rename2", "getServerDefaults"];
const METASTORE_CALLS: [&str; 4] = ["get_table", "get_partition", "add_partition", "alter_partition"];

struct Fleet {
    namenode: Proxy,
    metastore: Proxy,
    table: Table,
    agents: Vec<(Service, Site)>,
    flushes: u64,
}

impl Fleet {
    /// Each agent finds a line in its log, so all of them race to make the table, a partition and the index.
    fn start(size: usize) -> Self {
        let (namenode, metastore) = (Proxy::to(&hdfs_url()), Proxy::to(&metastore_uri()));
        let table = Table::at(
            "fleet",
            format!("hdfs://{}", namenode.address),
            format!("thrift://{}", metastore.address),
        );
        let outputs = table.pipeline("", "") + &table.index(&search_url());
        let site = |number| {
            let top =
                format!("state_dir = 'ROOT/state'\nhost = 'web-{number}'\nmetrics.listen = '127.0.0.1:0'");
            let site = Site::new(&(top + &outputs));
            site.append("logs/access.log", lines(0, 0));
            site
        };
        let sites: Vec<_> = (0..size).map(site).collect();
        let agents = sites.into_iter().map(|site| (site.serve(), site)).collect();
        let fleet = Self { namenode, metastore, table, agents, flushes: 1 };
        fleet.wait_for("partitions_registered_total", "", 1);
        fleet
    }

    fn wait_for(&self, metric: &str, label: &str, wanted: u64) {
        for (service, _) in &self.agents {
            eventually(wanted as f64, || service.metric(metric, label));
        }
    }

    fn flush_into_the_next_hour(&mut self) {
        for (_, site) in &self.agents {
            site.append("logs/access.log", lines(self.flushes, 3600));
        }
        self.flushes += 1;
        self.wait_for("files_published_total", "warehouse", self.flushes);
    }

    /// Each agent's share of the calls so far. The metastore's own calls to the NameNode are among them.
    fn calls(&self) -> BTreeMap<&'static str, f64> {
        let namenode =
            NAMENODE_CALLS.iter().chain(&WAITING_CALLS).map(|call| (*call, self.namenode.count(call)));
        let metastore = METASTORE_CALLS.map(|call| (call, self.metastore.count(call)));
        let waiting: usize = WAITING_CALLS.iter().map(|call| self.namenode.count(call)).sum();
        let totals = [
            ("NameNode, less waiting", self.namenode.count("ClientProtocol") - waiting),
            ("metastore", metastore.iter().map(|(_, count)| count).sum()),
        ];
        let counts = namenode.chain(metastore).chain(totals);
        counts.map(|(call, count)| (call, count as f64 / self.agents.len() as f64)).collect()
    }

    /// Plays an hour's flushes without the pauses between them, and gives each agent's share of the calls.
    fn work_for_an_hour(mut self) -> BTreeMap<&'static str, f64> {
        let (size, before) = (self.agents.len(), self.calls());
        (0..FLUSHES).for_each(|_| self.flush_into_the_next_hour());
        self.wait_for("partitions_registered_total", "", 2);
        for metric in ["partitions_unregistered", "lag_bytes", "output_failing", "rows_refused_total"] {
            self.wait_for(metric, "", 0);
        }
        let mut calls = self.calls();
        calls.iter_mut().for_each(|(call, count)| *count -= before[call]);
        println!("each of {size} agents, at the start: {before:.1?}\nand in an hour: {calls:.1?}");
        self.check_outputs();
        calls
    }

    /// Every agent wrote the same lines, so only their host names keep them apart.
    fn check_outputs(&self) {
        let (name, size) = (&self.table.name, self.agents.len());
        let wanted: Vec<_> =
            (0..self.flushes * LINES_PER_FLUSH).flat_map(|number| vec![number; size]).collect();
        assert!(self.table.numbers(sql) == wanted, "the table differs from the logs");
        assert!(self.table.indexed_numbers(&search_url()) == wanted, "the index differs from the logs");
        assert_eq!(sql(&format!("show tables in {name}; show partitions {name}.access")).len(), 1 + 2);
        let listing = hdfs(&["-ls", "-R", &format!("/{name}")]);
        assert!(!listing.contains("/."), "{listing}");
        assert_eq!(listing.matches("/hour=01/").count(), size * FLUSHES as usize);
        search("DELETE", &format!("/{name}-2026.03.14"), "");
    }
}

fn lines(flush: u64, second: i64) -> String {
    (flush * LINES_PER_FLUSH..(flush + 1) * LINES_PER_FLUSH).map(|number| hit(number, second)).collect()
}

#[test]
#[ignore = "needs tests/run"]
fn fifty_agents_share_a_new_table_and_index_and_each_costs_what_one_does_alone() {
    let [alone, in_fleet] = [1, 50].map(|size| Fleet::start(size).work_for_an_hour());
    for total in ["NameNode, less waiting", "metastore"] {
        // The loser of the race for a new partition looks at it once more.
        assert!(in_fleet[total] <= alone[total] * 1.25, "{total}: {in_fleet:?} against {alone:?}");
    }
    assert!(alone["metastore"] <= FLUSHES as f64 + 2.0, "{alone:?}");
    assert!(alone["getListing"] <= 2.0, "one listing, and the metastore's: {alone:?}");
}
