//! Private servers, which a test may stop, freeze or reconfigure. They end when the [`Stack`] is dropped,
//! or with the test process if it never is.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use super::{SCRIPT, cluster, json_rows};

/// Processes are `namenode`, `namenode2`, `datanode`, `datanode2`..., `metastore`, `search`, `s3` and `kdc`.
pub struct Stack {
    variables: BTreeMap<String, String>,
}

impl Stack {
    /// The Kerberos client, whose key is in [`Stack::keytab`]. It may act as a proxy for any user.
    pub const PRINCIPAL: &str = "logferry@LOGFERRY.TEST";

    /// Takes the arguments of `tests/cluster new`: `["hdfs"]`, `["--secure", "hdfs", "hive"]`,
    /// `["--kerberos", "--protection", "integrity", "hive"]`. A metastore with no `hdfs` beside it uses the
    /// shared HDFS, or local files under Kerberos.
    pub fn new(args: &[&str]) -> Self {
        let owner = std::process::id().to_string();
        let name = String::from_utf8(cluster(&[&["new", "--owner", &owner], args].concat())).unwrap();
        let lines = String::from_utf8(cluster(&["--stack", name.trim(), "env"])).unwrap();
        let pairs = lines.lines().filter_map(|line| line.split_once('='));
        Self { variables: pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect() }
    }

    /// With `--ha`, `hdfs://testcluster`, which needs [`Stack::conf_dir`].
    pub fn hdfs_url(&self) -> String {
        self.variable("LOGFERRY_TEST_HDFS")
    }

    pub fn metastore_uri(&self) -> String {
        self.variable("LOGFERRY_TEST_METASTORE")
    }

    pub fn search_url(&self) -> String {
        self.variable("LOGFERRY_TEST_SEARCH")
    }

    /// Holds core-site.xml, hdfs-site.xml and hive-site.xml.
    pub fn conf_dir(&self) -> PathBuf {
        self.file("conf")
    }

    pub fn keytab(&self) -> PathBuf {
        self.file("client.keytab")
    }

    /// For `Command::envs`: `HADOOP_CONF_DIR`, `HIVE_CONF_DIR`, `KRB5_CONFIG` and the addresses. The Kerberos
    /// library finds the KDC only through the environment, so its client must be a child process.
    pub fn env(&self) -> &BTreeMap<String, String> {
        &self.variables
    }

    /// Fills a ticket cache for [`Stack::PRINCIPAL`], anew on each call, and returns its path.
    pub fn kinit(&self) -> PathBuf {
        let cache = self.file("client.ccache");
        self.run(&["kinit", cache.to_str().unwrap()]);
        cache
    }

    /// Starts a stopped or killed process on its old port and data. A NameNode of a pair returns as standby.
    pub fn start(&self, process: &str) {
        self.run(&["start", process]);
    }

    /// SIGTERM; returns when the port is closed.
    pub fn stop(&self, process: &str) {
        self.run(&["stop", process]);
    }

    /// SIGKILL; returns when the port is closed.
    pub fn kill(&self, process: &str) {
        self.run(&["kill", process]);
    }

    /// SIGSTOP: connections are still accepted, and never answered.
    pub fn pause(&self, process: &str) {
        self.run(&["pause", process]);
    }

    pub fn resume(&self, process: &str) {
        self.run(&["resume", process]);
    }

    /// `hdfs dfs ARGS`, as the superuser.
    pub fn hdfs(&self, args: &[&str]) -> String {
        self.run(&[&["hdfs"], args].concat())
    }

    /// For example `["-safemode", "enter"]` or `["-setSpaceQuota", "1", "/logs"]`.
    pub fn dfsadmin(&self, args: &[&str]) -> String {
        self.run(&[&["dfsadmin"], args].concat())
    }

    /// For example `["-failover", "nn1", "nn2"]` or `["-transitionToStandby", "nn1"]`.
    pub fn haadmin(&self, args: &[&str]) -> String {
        self.run(&[&["haadmin"], args].concat())
    }

    /// Makes a folder that anyone may write to, coded RS-3-2. It needs five DataNodes.
    pub fn erasure_coded_dir(&self, path: &str) {
        self.open_dir(path);
        self.run(&["ec", "-enablePolicy", "-policy", "RS-3-2-1024k"]);
        self.run(&["ec", "-setPolicy", "-policy", "RS-3-2-1024k", "-path", path]);
    }

    /// Makes an encryption zone, on a `--kerberos` stack. There is no KMS, so no client can write a file in it.
    pub fn encryption_zone(&self, path: &str) {
        self.open_dir(path);
        self.run(&["crypto", "-createZone", "-keyName", "zone-key", "-path", path]);
    }

    /// [`super::sql`] on this stack's metastore. The first call starts another Spark.
    pub fn sql(&self, statements: &str) -> Vec<Vec<String>> {
        json_rows(self.run(&["sql", "--json", statements]).as_bytes())
    }

    /// What a process has logged since it last started. A NameNode's log includes its audit log.
    pub fn log(&self, process: &str) -> String {
        std::fs::read_to_string(self.file(&format!("{process}.log"))).unwrap()
    }

    /// Any verb of `tests/cluster`, which must succeed.
    pub fn run(&self, args: &[&str]) -> String {
        String::from_utf8(cluster(&[&["--stack", &self.variable("CLUSTER_STACK")], args].concat())).unwrap()
    }

    fn open_dir(&self, path: &str) {
        self.hdfs(&["-D", "fs.permissions.umask-mode=000", "-mkdir", "-p", path]);
    }

    fn file(&self, name: &str) -> PathBuf {
        PathBuf::from(self.variable("LOGFERRY_TEST_DIR")).join(name)
    }

    fn variable(&self, name: &str) -> String {
        self.variables.get(name).unwrap_or_else(|| panic!("this stack has no {name}")).clone()
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        let verbs: &[&str] = if std::thread::panicking() { &["logs", "reset"] } else { &["reset"] };
        for verb in verbs {
            // A second panic would abort; the stack's watchdog cleans up after a failure here.
            if let Ok(output) = Command::new(SCRIPT).envs(&self.variables).arg(verb).output() {
                eprint!("{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
            }
        }
    }
}
