//! A site with both outputs and a writer of numbered lines, which must each arrive once.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::search_mock::SearchMock;
use crate::support::site::{Service, Site, eventually, gzip, hits, numbers_in};

pub const LIVE: &str = "logs/access.log";
pub const COMBINED: &str = "parse = 'combined'";

pub struct Rig {
    site: Site,
    pub search: SearchMock,
    written: Cell<u64>,
}

impl std::ops::Deref for Rig {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Rig {
    /// Follows the combined logs that `glob` matches under `logs/`.
    pub fn new(glob: &str) -> Self {
        Self::with(glob, COMBINED)
    }

    /// `keys` are the pipeline's.
    pub fn with(glob: &str, keys: &str) -> Self {
        let rig = Self { site: Site::new(""), search: SearchMock::start(), written: Cell::new(0) };
        rig.set(glob, keys);
        rig
    }

    pub fn set(&self, glob: &str, keys: &str) {
        self.configure(&format!(
            "[[pipeline]]\nname = 'p'\npaths = 'ROOT/logs/{glob}'\n{keys}\n\
             [pipeline.warehouse]\nurl = 'file://ROOT/warehouse'\nflush_every = '100ms'\n\
             [pipeline.elasticsearch]\nurls = [{:?}]\nindex = 'a'\n",
            self.search.url()
        ));
    }

    /// The next `count` numbered lines. They are expected from now on.
    pub fn lines(&self, count: u64) -> String {
        let first = self.written.replace(self.written.get() + count);
        hits(first..first + count)
    }

    pub fn write(&self, name: &str, count: u64) {
        self.append(name, self.lines(count));
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Keeps the inode of a file that is there.
    pub fn overwrite(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::create_dir_all(self.path(to).parent().unwrap()).unwrap();
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// As Java's loggers do it: the new file has a modification time of its own.
    pub fn compress(&self, from: &str, to: &str) {
        self.append(to, gzip(self.read(from)));
        self.remove(from);
    }

    pub fn documents(&self) -> Vec<Value> {
        self.search.documents("a").into_values().collect()
    }

    /// One field of every document, sorted.
    pub fn indexed(&self, field: &str) -> Vec<String> {
        let text = |document: &Value| document[field].as_str().unwrap_or_default().to_owned();
        let mut values: Vec<_> = self.documents().iter().map(text).collect();
        values.sort();
        values
    }

    /// The numbers in the warehouse, and those in the index.
    pub fn delivered(&self) -> [Vec<u64>; 2] {
        [self.numbers(), numbers_in(&self.indexed("path"))]
    }

    fn expected(&self) -> [Vec<u64>; 2] {
        [(); 2].map(|()| Vec::from_iter(0..self.written.get()))
    }

    #[track_caller]
    pub fn await_all(&self) {
        eventually(true, || self.delivered().iter().all(|found| found.len() as u64 >= self.written.get()));
        self.assert_all();
    }

    #[track_caller]
    pub fn assert_all(&self) {
        assert_eq!(self.delivered(), self.expected());
        assert_eq!(self.rejects(), [""; 0]);
    }

    /// Runs `--once`, which must leave each line in each output once. Gives the pipeline's summary.
    #[track_caller]
    pub fn once(&self) -> Value {
        let report = self.report(&["--once", "--timeout", "60s"]);
        self.assert_all();
        report["pipelines"][0].clone()
    }

    #[track_caller]
    pub fn once_without_state(&self) {
        self.forget_state();
        self.once();
    }

    /// Waits for every line and stops the service, which must have met no trouble and left nothing.
    #[track_caller]
    pub fn finish(&self, service: Service) {
        self.await_all();
        let log = service.stop();
        assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
        self.once();
    }

    /// Returns once the service has looked at all that was done before the call, and shipped it.
    #[track_caller]
    pub fn await_a_look(&self, unused_name: &str) {
        self.write(unused_name, 1);
        self.await_all();
    }

    /// The binary, as the last arguments of `wrapper`.
    pub fn wrapped(&self, wrapper: &[&str], arguments: &[&str]) -> Command {
        let (inner, mut outer) = (self.command(arguments), Command::new(wrapper[0]));
        outer.args(&wrapper[1..]).arg(inner.get_program()).args(inner.get_args()).current_dir(self.root());
        outer
    }

    /// Root reads and leases every file, until it gives up the capabilities for that.
    pub fn unprivileged(&self, arguments: &[&str]) -> Command {
        if rustix::process::geteuid().is_root() {
            self.wrapped(&["setpriv", "--bounding-set=-all", "--inh-caps=-all"], arguments)
        } else {
            self.command(arguments)
        }
    }

    /// Serves with a filesystem of 1 MiB at `folder`, which only the service has mounted.
    /// Also gives the way into it from outside.
    pub fn serve_with_small_disk(&self, folder: &str) -> (Service, PathBuf) {
        fs::create_dir_all(self.path(folder)).unwrap();
        let script = format!("mount -t tmpfs -o size=1m small {folder} && exec \"$0\" \"$@\"");
        let service = Service::start(self.wrapped(&["unshare", "-Urm", "sh", "-c", &script], &[]));
        service.wait_for_log("started");
        let disk = format!("/proc/{}/root{}", service.id(), self.path(folder).display());
        (service, disk.into())
    }
}

/// Where the changes to the files fall.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// The service catches up after each.
    Watched,
    /// All between two looks of the service.
    Unseen,
    /// All between two runs.
    Stopped,
}

pub const TIMINGS: [Timing; 3] = [Timing::Watched, Timing::Unseen, Timing::Stopped];

impl Timing {
    /// Ships what is there, makes `steps` changes, and expects every line once.
    pub fn play(self, rig: &Rig, steps: usize, change: impl Fn(usize)) {
        if self == Timing::Stopped {
            rig.once();
            (0..steps).for_each(change);
            rig.once();
            return;
        }
        let service = rig.serve();
        rig.await_all();
        if self == Timing::Unseen {
            unseen_by(&service, || (0..steps).for_each(&change));
        } else {
            for step in 0..steps {
                change(step);
                rig.await_all();
            }
        }
        rig.finish(service);
    }
}

pub fn unseen_by(service: &Service, change: impl FnOnce()) {
    service.signal(Signal::STOP);
    let stat = || fs::read_to_string(format!("/proc/{}/stat", service.id())).unwrap();
    eventually(true, || stat().contains(") T "));
    change();
    service.signal(Signal::CONT);
}

/// Runs the cases side by side, since they mostly wait. A failing thread is named after its case.
pub fn each<T: std::fmt::Debug + Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    std::thread::scope(|scope| {
        for case in cases {
            let thread = std::thread::Builder::new().name(format!("{case:?}"));
            thread.spawn_scoped(scope, || test(case)).unwrap();
        }
    });
}

pub fn pairs<A: Copy, B: Copy>(first: &[A], second: &[B]) -> Vec<(A, B)> {
    first.iter().flat_map(|a| second.iter().map(move |b| (*a, *b))).collect()
}

pub fn holds_deleted_file(service: &Service) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", service.id())).unwrap();
    let mut targets = descriptors.filter_map(|entry| entry.ok()?.path().read_link().ok());
    targets.any(|target| target.to_str().is_some_and(|to| to.contains("/logs/") && to.ends_with("(deleted)")))
}
