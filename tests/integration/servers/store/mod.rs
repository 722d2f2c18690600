//! The stores on real servers.

mod hdfs;
mod s3;

use std::ffi::OsStr;
use std::process::Command;

const CHILD: &str = "LOGFERRY_TEST_CHILD";

fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Runs the calling test again, alone in a process with these variables, where [`is_child`] holds.
fn run_as_child(variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", "--nocapture", std::thread::current().name().unwrap()])
        .env(CHILD, "1")
        .envs(variables)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    println!("{report}");
    assert!(output.status.success() && report.contains("1 passed"));
}
