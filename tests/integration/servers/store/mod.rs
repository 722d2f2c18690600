//! The stores on real servers.

mod hdfs;
mod hdfs_outages;
mod hdfs_secure;
mod s3;

use std::ffi::OsStr;
use std::process::Command;

use tempfile::TempDir;

const CHILD: &str = "LOGFERRY_TEST_CHILD";

fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// A folder for `LD_LIBRARY_PATH` that keeps the Kerberos library from loading.
fn broken_kerberos_library() -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("libgssapi_krb5.so.2"), "").unwrap();
    folder
}

/// Runs the calling test again, alone in a process with these variables, where [`is_child`] holds.
fn run_as_child(variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", "--nocapture", std::thread::current().name().unwrap()])
        .env(CHILD, "1")
        .envs(variables)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy_owned([output.stdout, output.stderr].concat());
    println!("{report}");
    assert!(output.status.success() && report.contains("1 passed"));
}
