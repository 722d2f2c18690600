//! One log server in a scratch folder, and the real binary run on it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use logferry::warehouse::format::read::decompress;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_logferry");
pub const DAY: Duration = Duration::from_secs(86_400);
/// A pipeline over `logs/access.log*` into hourly partitions under `warehouse/`. Keys may be added to
/// the warehouse's table, and further tables after it.
pub const ACCESS: &str = r#"
[[pipeline]]
name = "access"
paths = ["ROOT/logs/access.log*"]
parse = { format = "combined" }
settle = "0s"
[pipeline.warehouse]
url = "file://ROOT/warehouse"
partition = "dt={time:%Y%m%d}/hour={time:%H}"
flush_every = "100ms"
"#;

pub struct Site {
    root: tempfile::TempDir,
    pub env: Vec<(String, String)>,
}

pub struct Outcome {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Site {
    /// `pipelines` follows a top that sets `state_dir`, `host = "web-01"` and a metrics port, unless it
    /// has a `state_dir` of its own. `ROOT` in it stands for the scratch folder.
    pub fn new(pipelines: &str) -> Self {
        let site = Self { root: tempfile::tempdir().unwrap(), env: Vec::new() };
        fs::create_dir(site.path("logs")).unwrap();
        site.configure(pipelines);
        site
    }

    pub fn configure(&self, pipelines: &str) {
        let top = "state_dir = \"ROOT/state\"\nhost = \"web-01\"\nmetrics.listen = \"127.0.0.1:0\"\n";
        let text =
            if pipelines.contains("state_dir") { pipelines.to_owned() } else { format!("{top}{pipelines}") };
        fs::write(self.path("agent.toml"), text.replace("ROOT", self.root().to_str().unwrap())).unwrap();
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Makes the file and its folders if need be.
    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut file = File::options().append(true).create(true).open(self.path(name)).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
    }

    pub fn set_age(&self, name: &str, age: Duration) {
        File::open(self.path(name)).unwrap().set_modified(SystemTime::now() - age).unwrap();
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    pub fn forget_state(&self) {
        fs::remove_dir_all(self.path("state")).unwrap();
    }

    /// Runs in the scratch folder, so relative FILEs lie there.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.current_dir(self.root()).args(["--config", "agent.toml"]).args(arguments);
        command.envs(self.env.iter().cloned()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// Runs with `--json`, expects success, and gives the report.
    #[track_caller]
    pub fn report(&self, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--json"]].concat()).expect(0).json()
    }

    pub fn serve(&self) -> Service {
        Service::start(self.command(&[]))
    }

    /// The visible files under `folder`, relative to it and in order.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let mut files = all_files(&self.path(folder));
        files.retain(|file| !file.split('/').any(|name| name.starts_with(['.', '_'])));
        files
    }

    /// The lines of the visible files under `folder`, decompressed, and sorted.
    pub fn rows(&self, folder: &str) -> Vec<String> {
        let mut text = String::new();
        for name in self.files(folder) {
            let file = Box::new(File::open(self.path(folder).join(&name)).unwrap());
            decompress(&name, file).unwrap().read_to_string(&mut text).unwrap();
        }
        let mut rows: Vec<_> = text.lines().map(str::to_owned).collect();
        rows.sort();
        rows
    }

    /// The numbers of the [`hit`]s in `warehouse/`, sorted, with any repeats.
    pub fn numbers(&self) -> Vec<u64> {
        numbers_in(&self.rows("warehouse"))
    }

    pub fn rejects(&self) -> Vec<Value> {
        self.rows("warehouse/_rejected").iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Every file under `folder`, hidden ones too, relative to it and in order.
pub fn all_files(folder: &Path) -> Vec<String> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().is_dir() {
            files.extend(all_files(&entry.path()).into_iter().map(|inner| format!("{name}/{inner}")));
        } else {
            files.push(name);
        }
    }
    files.sort();
    files
}

/// A `combined` line for the path `/n/NUMBER`, this many seconds into 14 March 2026, UTC.
pub fn hit(number: u64, second: i64) -> String {
    hit_at(number, Timestamp::from_second(1_773_446_400 + second).unwrap())
}

pub fn hit_at(number: u64, time: Timestamp) -> String {
    let time = time.strftime("%d/%b/%Y:%H:%M:%S +0000");
    format!("192.0.2.7 - - [{time}] \"GET /n/{number} HTTP/1.1\" 200 512 \"-\" \"curl/8.5.0\"\n")
}

/// One [`hit`] a second, from midnight on.
pub fn hits(numbers: std::ops::Range<u64>) -> String {
    numbers.map(|number| hit(number, number as i64)).collect()
}

pub fn numbers_in(rows: &[impl AsRef<str>]) -> Vec<u64> {
    let number =
        |row: &str| row.split_once("/n/")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    let mut numbers: Vec<_> = rows.iter().map(|row| number(row.as_ref()).expect("a hit")).collect();
    numbers.sort_unstable();
    numbers
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// Waits until `observe` gives `wanted`. The limit is generous: it finds hangs, and times nothing.
#[track_caller]
pub fn eventually<T: PartialEq + std::fmt::Debug>(wanted: T, mut observe: impl FnMut() -> T) {
    let deadline = Instant::now() + Duration::from_secs(90);
    let mut pause = Duration::from_millis(10);
    while Instant::now() < deadline {
        if observe() == wanted {
            return;
        }
        std::thread::sleep(pause);
        pause = (pause * 5 / 4).min(Duration::from_millis(500));
    }
    assert_eq!(observe(), wanted, "still so after 90 s");
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Expects `text` on either stream.
    #[track_caller]
    pub fn saying(self, text: &str) -> Self {
        let said = format!("{}{}", self.stdout, self.stderr);
        assert!(said.contains(text), "{text:?} is not in:\n{said}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {}", self.stdout))
    }
}

/// A running logferry. It is killed when dropped, and its log is shown if the test has failed.
pub struct Service {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Service {
    pub fn start(mut command: Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let file = || File::options().append(true).open(log.path()).unwrap();
        Self { child: command.stdout(file()).stderr(file()).spawn().unwrap(), log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        eventually(true, || self.log().contains(text));
    }

    /// Where it serves `/metrics` and `/healthz`.
    pub fn url(&self) -> String {
        self.wait_for_log("address=");
        format!("http://{}", self.log().rsplit("address=").next().unwrap().lines().next().unwrap())
    }

    pub fn metrics(&self) -> String {
        crate::servers::cluster::http("GET", &format!("{}/metrics", self.url()), "").1
    }

    /// The sum of the series of `logferry_NAME` whose labels hold `label`. There must be one.
    #[track_caller]
    pub fn metric(&self, name: &str, label: &str) -> f64 {
        let (metrics, start) = (self.metrics(), format!("logferry_{name}{{"));
        let series = metrics.lines().filter(|line| line.starts_with(&start) && line.contains(label));
        let values = series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
        values.reduce(|a, b| a + b).unwrap_or_else(|| panic!("no {start} with {label} in:\n{metrics}"))
    }

    /// The most memory that it has had resident, in bytes.
    pub fn peak_memory(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let kibibytes = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        kibibytes.parse::<usize>().unwrap() << 10
    }

    /// Sends SIGKILL, expects that to be what ends it, and gives the log.
    #[track_caller]
    pub fn kill(mut self) -> String {
        self.signal(Signal::KILL);
        assert_eq!(self.wait(), None);
        self.log()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// `None` if a signal ended it.
    pub fn wait(&mut self) -> Option<i32> {
        eventually(true, || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    /// Sends SIGTERM, expects a clean exit, and gives the log.
    #[track_caller]
    pub fn stop(mut self) -> String {
        self.wait_for_log("started");
        self.signal(Signal::TERM);
        assert_eq!(self.wait(), Some(0));
        self.log()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the service's log:\n{}", self.log());
        }
    }
}
