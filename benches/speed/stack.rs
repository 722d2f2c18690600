//! Real servers of the benchmark's own, from `tests/cluster`.

use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::output_of;
use crate::sink::read_message;

pub const CLUSTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster");

/// Stopped and deleted when dropped.
pub struct Stack {
    pub name: String,
}

impl Stack {
    pub fn start(servers: &[&str]) -> Result<Self> {
        let mut command = Command::new(CLUSTER);
        command.args(["new", "--owner", &std::process::id().to_string()]).args(servers);
        // The tests' servers do without the optimising compiler and Java's usual collector. Real ones have both.
        let options = "-XX:TieredStopAtLevel=4 -XX:-UseSerialGC -XX:+UseG1GC";
        Ok(Self { name: output_of(command.env("_JAVA_OPTIONS", options))? })
    }

    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        output_of(Command::new(CLUSTER).args(["--stack", &self.name]).args(arguments))
    }

    /// `server` is `HDFS`, `METASTORE` or `SEARCH`.
    pub fn url(&self, server: &str) -> Result<String> {
        let (settings, key) = (self.run(&["env"])?, format!("LOGFERRY_TEST_{server}="));
        Ok(settings.lines().find_map(|line| line.strip_prefix(&key)).context("no such server")?.to_owned())
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        _ = self.run(&["reset"]);
    }
}

/// One call to a search node, which must succeed.
pub fn search(url: &str, method_and_path: &str, body: &[u8]) -> Result<Value> {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://"))?;
    let headers =
        format!("host: localhost\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
    stream.write_all(format!("{method_and_path} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes())?;
    stream.write_all(body)?;
    let mut reply = Vec::new();
    let head = read_message(&mut BufReader::new(&stream), &mut reply)?;
    ensure!(head.starts_with("http/1.1 200"), "{method_and_path}: {}", String::from_utf8_lossy(&reply));
    Ok(serde_json::from_slice(&reply)?)
}
