//! Random schedules of appends, rotations, kills, lost state, backfills, pruning and output faults,
//! run against the real pipeline code and checked after every step.
//!
//! `LOGFERRY_SEEDS=17..18` runs one schedule again, and prints its steps if it fails.

mod oracle;
mod outputs;
mod process;
mod writer;

use std::ops::{Range, RangeInclusive};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use logferry::config::Config;
use logferry::forms::setup::{Overrides, Setup};
use logferry::pipeline::run::Now;
use parking_lot::Mutex;

use self::oracle::Oracle;
use self::outputs::Servers;
use self::process::Process;
use self::writer::{Line, Writer};

const STEPS: usize = 90;
/// Two days share each folder, and two hours interleave.
const CONFIGURATION: &str = r#"
state_dir = "ROOT/state"
host = "web-01"
threads = 1
[[pipeline]]
name = "access"
paths = ["ROOT/logs/access.log*"]
warehouse = { url = "file://ROOT/warehouse", partition = "hour={time:%H}", compression = "none", flush_every = "20s" }
elasticsearch = { urls = ["http://127.0.0.1:1"], index = "day-{time:%d}" }
prune = { after = "1h" }
"#;
const ONE_LINE: &str = "parse = { format = \"combined\" }";
const MULTILINE: &str = r#"
multiline = { start = '^192', timeout = "5s" }
parse = { format = "regex", pattern = '(?s)^192.0.2.7 - - \[(?<at>.{26})\] (?<rest>.*)' }
time = { field = "at", format = "%d/%b/%Y:%H:%M:%S %z" }
"#;

#[test]
fn a_few_hundred_schedules_keep_every_line_once() {
    run_seeds(0..200);
}

#[test]
#[ignore = "needs tests/run"]
fn thousands_of_schedules_keep_every_line_once() {
    let given = std::env::var("LOGFERRY_SEEDS").unwrap_or("200..3000".to_owned());
    let (first, end) = given.split_once("..").expect("FIRST..END");
    run_seeds(first.parse().unwrap()..end.parse().unwrap());
}

fn run_seeds(seeds: Range<u64>) {
    for seed in seeds {
        // In memory, where the many syncs cost nothing.
        let root = tempfile::tempdir_in("/dev/shm").unwrap();
        let mut world = World::new(root.path(), seed);
        if catch_unwind(AssertUnwindSafe(|| world.run())).is_err() {
            let files = crate::support::site::all_files(root.path()).join("\n");
            panic!("seed {seed} failed after:\n{}\nwith these files:\n{files}", world.history.join("\n"));
        }
    }
}

struct World {
    rng: fastrand::Rng,
    now: Now,
    setup: Setup,
    writer: Writer,
    servers: Arc<Mutex<Servers>>,
    oracle: Oracle,
    service: Option<Process>,
    backfill: Option<Backfill>,
    may_copy: bool,
    /// The service's state may not know of every published range.
    has_blind_spots: bool,
    history: Vec<String>,
}

struct Backfill {
    process: Process,
    /// The lines that it must deliver, unless their files are rotated under it.
    owes: Vec<Line>,
}

impl World {
    fn new(root: &Path, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        fastrand::seed(seed);
        let is_multiline = seed % 4 == 3;
        let text = CONFIGURATION.replace("ROOT", root.to_str().unwrap())
            + if is_multiline { MULTILINE } else { ONE_LINE };
        let config = Config::parse(root, text).unwrap();
        let mut setup = Setup::new(config, Overrides::default(), Arc::default()).unwrap();
        let (limits, warehouse) = (&mut setup.agent.limits, setup.chosen[0].warehouse.as_mut().unwrap());
        (limits.lock_patience, limits.lock_turn) = (Duration::ZERO, Duration::ZERO);
        let mut small_or = |usual: usize| if rng.u8(..3) == 0 { rng.usize(1..600) } else { usual };
        limits.stream_after_bytes = small_or(limits.stream_after_bytes);
        limits.buffer_bytes = small_or(limits.buffer_bytes);
        warehouse.settings.segment_size.0 = small_or(1 << 20) as u64;
        // With one block a turn, a sealed segment waits while others have theirs.
        limits.turn_bytes = if seed % 5 == 4 { 1 } else { limits.turn_bytes };
        limits.open_files = small_or(600).div_ceil(300).pow(6);
        let servers = Servers {
            store: warehouse.store.clone(),
            rng: rng.fork(),
            failures: 0,
            is_metastore_down: false,
            held_index: None,
            in_flight: Vec::new(),
            abandoned: Vec::new(),
            documents: Default::default(),
            registered: Default::default(),
        };
        let mut world = Self {
            now: Now::real(),
            setup,
            writer: Writer::new(root.join("logs"), rng.bool(), is_multiline),
            servers: Arc::new(Mutex::new(servers)),
            oracle: Oracle::new(root.join("warehouse")),
            service: None,
            backfill: None,
            may_copy: rng.bool(),
            has_blind_spots: false,
            history: Vec::new(),
            rng,
        };
        world.pass(Duration::from_secs(600));
        world
    }

    fn run(&mut self) {
        for _ in 0..STEPS {
            self.pass(Duration::from_millis(700));
            self.act();
            self.service.take_if(|service| service.link.is_dead());
            self.backfill.take_if(|backfill| backfill.process.link.is_dead());
            self.check();
        }
        self.heal();
    }

    fn pass(&mut self, time: Duration) {
        self.now = Now { instant: self.now.instant + time, wall: self.now.wall + time };
    }

    fn note(&mut self, step: impl Into<String>) {
        self.history.push(step.into());
    }

    fn act(&mut self) {
        match self.rng.u8(..100) {
            0..22 => self.act_on_logs(),
            22..70 => self.act_on_service(),
            70..85 => self.act_on_backfill(),
            85..94 => self.act_on_servers(),
            chance => {
                let seconds = if chance == 99 { 7200 } else { 21 };
                self.note(format!("{seconds} s pass"));
                self.pass(Duration::from_secs(seconds));
            }
        }
    }

    fn act_on_logs(&mut self) {
        let chance = self.rng.u8(..10);
        // A copy is truncated soon, though not always before the next line.
        if chance < if self.writer.is_between_copy_and_truncation() { 2 } else { 6 } {
            self.writer.append(&mut self.rng, self.now.wall);
            return self.note(format!("append up to line {:?}", self.writer.lines.last()));
        } else if chance < 9 {
            self.writer.rotate(self.may_copy, &mut self.rng, self.now.wall);
        } else {
            self.writer.compress(&mut self.rng);
        }
        self.backfill.iter_mut().for_each(|backfill| backfill.owes.clear());
        self.note(format!("rotate: {:?}, writing {}", self.writer.names, self.writer.writing));
    }

    fn act_on_service(&mut self) {
        let (now, chance) = (self.now, self.rng.u8(..100));
        let Some(mut service) = self.service.take() else {
            if chance < 25 {
                let _ = std::fs::remove_dir_all(self.setup.agent.state.path());
                self.has_blind_spots = true;
                self.note("the state is lost");
            }
            self.service = Some(Process::service(&mut self.setup, &self.servers, now));
            return self.note("the service starts");
        };
        let step = match chance {
            0..25 => (service.shipper.look(now.wall), "looks").1,
            25..30 => {
                let paths: Vec<_> = service.shipper.logs().iter().map(|log| log.path()).collect();
                (service.shipper.look_at(paths.iter().map(String::as_str), now.wall), "takes a hint").1
            }
            30..78 => {
                let post = &mut service.posts[[0, 0, 0, 1, 2][usize::from(chance) % 5]];
                (post.worker.step(now), post.role).1
            }
            78..85 => (service.shipper.save(), "saves").1,
            85..90 => (service.prune(now), "prunes").1,
            90..95 => (service.die_after(self.rng.i64(1..12)), "will die soon").1,
            95..98 => (service.die_after(0), "is killed").1,
            _ => return (service.stop(now), self.note("the service stops")).1,
        };
        self.has_blind_spots |= service.link.is_dead();
        self.service = Some(service);
        self.note(format!("the service: {step}"));
    }

    fn act_on_backfill(&mut self) {
        let (now, chance) = (self.now, self.rng.u8(..100));
        let Some(Backfill { mut process, owes }) = self.backfill.take() else {
            let days: RangeInclusive<i64> = [0..=0, 1..=1, 0..=1][usize::from(chance) % 3].clone();
            let is_owed = |line: &&Line| {
                line.day.is_some_and(|day| days.contains(&day)) && self.writer.exists(line.generation)
            };
            let owes = self.writer.settled_lines().iter().filter(is_owed).copied().collect();
            let process = Process::backfill(&mut self.setup, &self.servers, &days, now);
            (self.backfill, self.has_blind_spots) = (Some(Backfill { process, owes }), true);
            return self.note(format!("a backfill of {days:?} starts"));
        };
        if process.is_drained() {
            self.note("the backfill ends");
            assert_eq!(self.oracle.first_lacking(&owes, &self.servers.lock()), None);
            if chance < 30 {
                process.prune(now);
            }
            return process.stop(now);
        }
        if chance < 15 {
            process.die_after(self.rng.i64(0..12));
        }
        if process.shipper.run.wants_look.take() {
            process.shipper.look(now.wall);
        }
        process.step_all(now);
        self.note(format!("the backfill steps, and is dead: {}", process.link.is_dead()));
        self.backfill = Some(Backfill { process, owes });
    }

    fn act_on_servers(&mut self) {
        let (chance, mut servers) = (self.rng.u8(..10), self.servers.lock());
        let step = match (chance, servers.in_flight.pop()) {
            (_, Some((upload, name))) => {
                format!("a late rename to {name}: {:?}", upload.publish(&name).is_ok())
            }
            (0..6, _) => {
                servers.failures = [0, 0, 0, 10, 30, 100][usize::from(chance)];
                format!("{} calls in 100 fail", servers.failures)
            }
            (6..8, _) => {
                servers.is_metastore_down ^= true;
                format!("the metastore is down: {}", servers.is_metastore_down)
            }
            _ => {
                servers.held_index = servers.held_index.xor(Some("day-14"));
                format!("held: {:?}", servers.held_index)
            }
        };
        self.history.push(step);
    }

    fn check(&mut self) {
        let (servers, lines) = (self.servers.lock(), &self.writer.lines);
        // A copy that ends inside a published range can be matched to it only by the state.
        let cut_short = lines.iter().filter(|line| line.is_doomed && self.has_blind_spots);
        self.oracle.may_double.extend(cut_short.map(|line| line.generation));
        self.oracle.check_whole_and_once(lines, &servers);
        let pruned: Vec<_> =
            lines.iter().filter(|line| !self.writer.exists(line.generation)).copied().collect();
        assert_eq!(self.oracle.first_lacking(&pruned, &servers), None, "a file was pruned too soon");
    }

    /// With the faults gone, the service alone delivers everything.
    fn heal(&mut self) {
        self.note("all heals");
        self.writer.finish_line(self.now.wall);
        self.backfill.take().into_iter().for_each(|backfill| backfill.process.die_after(0));
        let mut servers = self.servers.lock();
        (servers.failures, servers.is_metastore_down, servers.held_index) = (0, false, None);
        drop(servers);
        let mut service =
            self.service.take().unwrap_or_else(|| Process::service(&mut self.setup, &self.servers, self.now));
        service.die_after(i64::MAX);
        for round in 0.. {
            self.pass(Duration::from_secs(30));
            service.shipper.look(self.now.wall);
            service.step_all(self.now);
            if service.is_drained() && !service.shipper.catalog.lock().has_unread_newcomers() {
                break;
            }
            assert!(round < 200, "the service never catches up");
        }
        for (upload, name) in std::mem::take(&mut self.servers.lock().in_flight) {
            let _ = upload.publish(&name);
        }
        self.check();
        assert_eq!(self.oracle.first_lacking(&self.writer.lines, &self.servers.lock()), None);
    }
}
