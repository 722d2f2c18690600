//! Everything at once: a live writer, logrotate, pruning, `kill -9`, lost state, and servers that die.
//! `tests/storm` runs it at length.

use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use super::access::Table;
use super::cluster::Stack;
use crate::support::site::{Outcome, Service, Site};
use crate::support::web_server::WebServer;

const SERVERS: [&str; 4] = ["namenode", "datanode", "metastore", "search"];
const KILLS_PER_ROTATION: usize = 5;
const MOST_KILLS_PER_ROUND: usize = 50;
const JOURNAL: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/storm.log");
const OUTPUTS: [&str; 2] = ["warehouse", "elasticsearch"];
/// The services' fates, in turn: the outputs that each must give a new row to, and the most milliseconds that it
/// then has left. Only the last lives long enough to save its cursors and to prune.
const FATES: [(&[&str], u64); 7] = [
    (&[], 100),
    (&["warehouse"], 300),
    (&["elasticsearch"], 300),
    (&[], 600),
    (&["warehouse"], 300),
    (&["elasticsearch"], 300),
    (&OUTPUTS, 5000),
];

/// Both logs are renamed under their writer. One is compressed at once, and the other a rotation later.
fn logrotate_rules(site: &Site) -> String {
    let rule = |name: &str, delay: &str| {
        let path = site.path(&format!("logs/{name}")).display().to_string();
        format!(
            "{path}.log {{\nrotate 999\ncreate\ncompress\n{delay}\npostrotate\n\
             touch {path}.reopen; while [ -e {path}.reopen ]; do sleep 0.01; done\nendscript\n}}\n"
        )
    };
    rule("access", "delaycompress") + &rule("images", "nodelaycompress")
}

struct Storm<'a> {
    site: &'a Site,
    service: Option<Service>,
    /// The logs of all the services, for whoever must explain a failure.
    journal: File,
    kills: usize,
    /// For each output, the kills that waited for it to take new rows. Without many, the storm would prove little.
    kills_at_work: [usize; 2],
}

impl Storm<'_> {
    fn kill_and_restart(&mut self, patience: Duration) {
        let service = self.service.take().unwrap_or_else(|| self.site.serve());
        let ((awaited, time_left), deadline) = (FATES[self.kills % FATES.len()], Instant::now() + patience);
        for (output, at_work) in OUTPUTS.iter().zip(&mut self.kills_at_work) {
            while awaited.contains(output) && Instant::now() < deadline {
                if service.metric("rows_delivered_total", output) > 0.0 {
                    *at_work += 1;
                    break;
                }
                thread::sleep(Duration::from_millis(50));
            }
        }
        thread::sleep(Duration::from_millis(fastrand::u64(..time_left)));
        let log = service.kill();
        self.kills += 1;
        writeln!(self.journal, "{log}--- kill {}", self.kills).unwrap();
        self.service = Some(self.site.serve());
    }

    /// logrotate runs beside the kills, and so may meet a service at any point of its life.
    fn rage(&mut self, kills: usize, patience: Duration) {
        let site = self.site;
        thread::scope(|threads| {
            let mut rotation = None;
            for _ in 0..kills {
                if self.kills.is_multiple_of(KILLS_PER_ROTATION) {
                    let earlier = rotation.take().map(thread::ScopedJoinHandle::join);
                    earlier.transpose().unwrap();
                    rotation = Some(threads.spawn(|| rotate(site)));
                }
                self.kill_and_restart(patience);
            }
        });
    }

    /// Half of the kills find every server well. The others find `server` dying, dead or starting.
    fn round(&mut self, kills: usize, stack: &Stack, server: &str) {
        self.rage(kills / 2, Duration::from_secs(60));
        thread::scope(|threads| {
            threads.spawn(|| {
                stack.kill(server);
                stack.start(server);
            });
            self.rage(kills - kills / 2, Duration::from_secs(1));
        });
    }

    fn lose_state(&mut self) {
        let log = self.service.take().map(Service::stop).unwrap_or_default();
        writeln!(self.journal, "{log}--- the state is lost").unwrap();
        self.site.forget_state();
    }
}

fn rotate(site: &Site) {
    let mut logrotate = Command::new("logrotate");
    logrotate.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin").current_dir(site.root());
    Outcome::of(logrotate.args(["--force", "--state", "logrotate.state", "logrotate.conf"])).expect(0);
}

/// Of the numbers below `lines`, those that `found` lacks and those that it repeats.
fn lost_and_doubled(lines: u64, found: &[u64]) -> (Vec<u64>, Vec<u64>) {
    assert!(found.iter().all(|number| *number < lines), "a row that nobody wrote");
    let lost = (0..lines).filter(|number| found.binary_search(number).is_err());
    let doubled = found.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]);
    (lost.collect(), doubled.collect())
}

#[test]
#[ignore = "needs tests/run"]
fn no_line_is_lost_or_doubled() {
    let kills: usize = std::env::var("LOGFERRY_STORM_KILLS").map_or(40, |kills| kills.parse().unwrap());
    let rounds = kills.div_ceil(MOST_KILLS_PER_ROUND).max(SERVERS.len());
    let stack = Stack::new(&["hdfs", "hive", "search"]);
    let table = Table::at("storm", stack.hdfs_url(), stack.metastore_uri());
    let outputs = table.pipeline("timeout = '5s'", "") + &table.index(&stack.search_url());
    let site = Site::new(&format!("log.level = 'debug'\n{outputs}[pipeline.prune]\nafter = '20s'"));
    site.append("logrotate.conf", logrotate_rules(&site));
    let logs = ["logs/access.log", "logs/images.log"];
    logs.iter().for_each(|log| site.append(log, ""));
    let web_server = WebServer::start(logs.map(|log| site.path(log)).into(), 0);

    let journal = File::create(JOURNAL).unwrap();
    let mut storm = Storm { site: &site, service: None, journal, kills: 0, kills_at_work: [0; 2] };
    for round in 0..rounds {
        storm.round((kills - storm.kills) / (rounds - round), &stack, SERVERS[round % SERVERS.len()]);
        if round % 3 == 1 {
            storm.lose_state();
        }
        println!(
            "{} of {kills} kills; after new rows in {OUTPUTS:?}: {:?}",
            storm.kills, storm.kills_at_work
        );
    }
    let lines = web_server.stop();
    storm.service = None;
    print!("what the storm left to do:\n{}", site.run(&["--once"]).expect(0).stdout);

    let found = [table.numbers(|query| stack.sql(query)), table.indexed_numbers(&stack.search_url())];
    let faults = found.map(|found| lost_and_doubled(lines, &found));
    let listing = stack.hdfs(&["-ls", "-R", &table.url()]);
    let files: Vec<_> = listing.lines().filter(|entry| entry.starts_with('-')).collect();
    println!("{lines} lines, {kills} kills, {rounds} server restarts, {} files in HDFS", files.len());
    for (output, (lost, doubled)) in OUTPUTS.iter().zip(&faults) {
        println!("{output}: {} lost, {} doubled", lost.len(), doubled.len());
    }
    assert_eq!(faults, <[_; 2]>::default(), "the services' logs are in {JOURNAL}");
    let strays: Vec<_> =
        files.iter().filter(|file| file.contains("/.") || file.contains("/_rejected")).collect();
    assert!(strays.is_empty(), "{strays:#?}");
    // Pruning notices lost rows, which the next loss of the state would ship again and so hide from the count.
    let journal = std::fs::read_to_string(JOURNAL).unwrap();
    assert_eq!(journal.lines().find(|line| line.contains("of its rows")), None);
    assert!(
        storm.kills_at_work.iter().all(|at_work| *at_work > kills / 10),
        "most services died before they did anything"
    );
}
