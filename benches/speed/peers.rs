//! The other shippers. Their configurations are in `peers/`, with blanks such as `@LOGS@`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::corpus::{Corpus, scratch};
use crate::far_end::is_complete;
use crate::process::{Cost, Process};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/peers");

pub struct Peer {
    pub name: &'static str,
    /// `None` if it is not installed.
    pub program: Option<PathBuf>,
    pub remedy: &'static str,
    /// Its files in `peers/`. `OUTPUT` stands for the name of the race.
    files: &'static [&'static str],
    /// The first file follows these.
    arguments: &'static [&'static str],
}

pub fn fluent_bit() -> Peer {
    Peer {
        name: "Fluent Bit",
        program: env::var_os("FLUENT_BIT").map(PathBuf::from),
        remedy: "name its binary in FLUENT_BIT",
        files: &["fluent-bit-OUTPUT.conf", "fluent-bit-input.conf", "fluent-bit-parsers.conf"],
        arguments: &["--config"],
    }
}

pub fn vector() -> Peer {
    Peer {
        name: "Vector",
        program: env::var_os("VECTOR").map(PathBuf::from),
        remedy: "name its binary in VECTOR",
        files: &["vector-OUTPUT.toml", "vector-input.toml"],
        arguments: &["--config", "vector-input.toml", "--config"],
    }
}

pub fn rsyslog() -> Peer {
    Peer {
        name: "rsyslog",
        program: Some(PathBuf::from("/usr/sbin/rsyslogd")).filter(|path| path.exists()),
        remedy: "install rsyslog and rsyslog-elasticsearch",
        files: &["rsyslog-OUTPUT.conf", "rsyslog-input.conf", "rsyslog.rulebase"],
        arguments: &["-n", "-iNONE", "-f"],
    }
}

pub fn flume() -> Peer {
    Peer {
        name: "Flume",
        program: Some(Path::new(FOLDER).join("flume")),
        remedy: "",
        files: &["flume-OUTPUT.properties"],
        arguments: &["--name", "agent", "--no-reload-conf", "--conf-file"],
    }
}

/// Where a peer is to send the rows.
pub struct Destination<'a> {
    /// `files`, `bulk` or `hdfs`.
    pub output: &'a str,
    /// A folder, a port or a URL.
    pub address: &'a str,
}

impl Peer {
    /// What it has cost by the time that `count` finds every row. Its exit is not charged to it.
    pub fn ship(
        &self,
        program: &Path,
        corpus: &Corpus,
        to: Destination,
        mut count: impl FnMut() -> Result<u64>,
    ) -> Result<Cost> {
        let work = scratch()?;
        let names: Vec<_> = self.files.iter().map(|name| name.replace("OUTPUT", to.output)).collect();
        for name in &names {
            let text = fs::read_to_string(Path::new(FOLDER).join(name))?
                .replace("@LOGS@", &corpus.folder().to_string_lossy())
                .replace("@WORK@", &work.path().to_string_lossy())
                .replace("@TO@", to.address);
            fs::write(work.path().join(name), text)?;
        }
        let mut command = Command::new(program);
        command.current_dir(&work).args(self.arguments).arg(work.path().join(&names[0]));
        Process::start(&mut command)?.run_until(|| is_complete(count()?, corpus.records))
    }
}
