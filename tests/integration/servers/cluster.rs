//! The servers that `tests/cluster up` starts. Every function panics when its server is missing, so a
//! test never passes for want of one. All tests share these servers: name things with [`unique`].
//! A test that disrupts a server, or needs a secure one, starts a [`Stack`] of its own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

mod stack;

pub use stack::Stack;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster");

/// The bucket and the keys of every S3 server.
pub const S3_BUCKET: &str = "logferry";
pub const S3_ACCESS_KEY: &str = "logferry";
pub const S3_SECRET_KEY: &str = "logferry-test-secret";

/// `hdfs://127.0.0.1:18020`, or `$LOGFERRY_TEST_HDFS`.
pub fn hdfs_url() -> String {
    listening("LOGFERRY_TEST_HDFS", "hdfs://127.0.0.1:18020")
}

/// `thrift://127.0.0.1:19083`, or `$LOGFERRY_TEST_METASTORE`.
pub fn metastore_uri() -> String {
    listening("LOGFERRY_TEST_METASTORE", "thrift://127.0.0.1:19083")
}

/// `http://127.0.0.1:19200`, or `$LOGFERRY_TEST_SEARCH`.
pub fn search_url() -> String {
    listening("LOGFERRY_TEST_SEARCH", "http://127.0.0.1:19200")
}

/// `http://127.0.0.1:19000`, or `$LOGFERRY_TEST_S3`. Buckets go in the path; the region is `us-east-1`.
pub fn s3_endpoint() -> String {
    listening("LOGFERRY_TEST_S3", "http://127.0.0.1:19000")
}

/// A name that no other test or run uses, fit for a folder, a database, a table and an index.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}_{:012x}", fastrand::u64(..1 << 48))
}

/// The rows that Spark SQL gives for `statements`, which `;` separates. A null is `NULL`.
pub fn sql(statements: &str) -> Vec<Vec<String>> {
    metastore_uri();
    json_rows(&cluster(&["sql", "--json", statements]))
}

/// What Hadoop's own `hdfs dfs ARGS` prints.
pub fn hdfs(args: &[&str]) -> String {
    String::from_utf8(hdfs_bytes(args)).unwrap()
}

/// [`hdfs`] for output that is not text.
pub fn hdfs_bytes(args: &[&str]) -> Vec<u8> {
    cluster(&[&["hdfs", "-fs", &hdfs_url()], args].concat())
}

/// The JSON reply of the search node to a request that must succeed. `body` is JSON, or empty.
pub fn search(method: &str, path: &str, body: &str) -> Value {
    let (status, reply) = http(method, &format!("{}{path}", search_url()), body);
    assert!(status < 300, "{method} {path} gave {status}: {reply}");
    serde_json::from_str(&reply).unwrap()
}

/// How many documents the indices that match `pattern` hold now; 0 if there are none.
pub fn count_documents(pattern: &str) -> u64 {
    let ask = |verb| http("POST", &format!("{}/{pattern}/{verb}?ignore_unavailable=true", search_url()), "");
    let mut reply = String::new();
    // An index that is being made has no shard to answer yet.
    crate::support::site::eventually([200, 200], || {
        let (refreshed, counted) = (ask("_refresh").0, ask("_count"));
        reply = counted.1;
        [refreshed, counted.0]
    });
    serde_json::from_str::<Value>(&reply).unwrap()["count"].as_u64().unwrap()
}

/// The status and body of one plain HTTP request.
pub fn http(method: &str, url: &str, body: &str) -> (u16, String) {
    let (address, path) = split_url(url);
    let mut stream = TcpStream::connect(address).unwrap_or_else(|error| panic!("{url}: {error}"));
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let request = format!(
        "{method} /{path} HTTP/1.0\r\nHost: {address}\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes()).unwrap();
    read_reply(stream)
}

/// The status and body of the reply to an HTTP/1.0 request, which ends with the connection.
pub fn read_reply(stream: TcpStream) -> (u16, String) {
    let mut stream = BufReader::new(stream);
    let head: Vec<_> =
        (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let status = head.first().and_then(|line| line.split(' ').nth(1)?.parse().ok()).expect("an HTTP reply");
    let mut body = Vec::new();
    // Elasticsearch 8 and later send chunks even to such a request.
    if head.iter().any(|line| line.eq_ignore_ascii_case("transfer-encoding: chunked")) {
        while let Some(size) = (&mut stream).lines().map(Result::unwrap).find(|line| !line.is_empty()) {
            (&mut stream).take(u64::from_str_radix(&size, 16).unwrap()).read_to_end(&mut body).unwrap();
        }
    } else {
        stream.read_to_end(&mut body).unwrap();
    }
    (status, String::from_utf8(body).unwrap())
}

fn split_url(url: &str) -> (&str, &str) {
    let (_, rest) = url.split_once("://").expect("a URL");
    rest.split_once('/').unwrap_or((rest, ""))
}

fn listening(variable: &str, default: &str) -> String {
    let url = std::env::var(variable).unwrap_or_else(|_| default.to_owned());
    if let Err(error) = TcpStream::connect(split_url(&url).0) {
        panic!("no server at {url} ({error}): use tests/run, or start it with tests/cluster up");
    }
    url
}

fn json_rows(output: &[u8]) -> Vec<Vec<String>> {
    serde_json::Deserializer::from_slice(output).into_iter().map(Result::unwrap).collect()
}

fn cluster(args: &[&str]) -> Vec<u8> {
    let output = Command::new(SCRIPT).args(args).output().unwrap();
    assert!(output.status.success(), "tests/cluster {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
