//! The stores, as far as they need no server. `servers::store` has the rest.

pub mod contract;
mod local;
pub mod proxy;
mod unreachable;

use std::io::Write;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use logferry::warehouse::store::{self, Store};
use tempfile::{NamedTempFile, TempDir};

use crate::servers::cluster::{S3_ACCESS_KEY, S3_SECRET_KEY};

/// An HDFS store that reads none of this machine's site files. `settings` is TOML.
pub fn open_hdfs(url: &str, settings: &str) -> Result<Arc<dyn Store>> {
    let mut settings: logferry::config::store::HdfsSettings = toml::from_str(settings)?;
    let empty = TempDir::new()?;
    settings.config_dir.get_or_insert_with(|| empty.path().into());
    store::open(url, &settings, &Default::default())
}

/// An object store at `endpoint`, with the test server's keys unless `settings` names others.
pub fn open_s3(url: &str, endpoint: &str, settings: &str) -> Arc<dyn Store> {
    static SECRET: LazyLock<NamedTempFile> = LazyLock::new(|| {
        let mut file = NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        file.write_all(S3_SECRET_KEY.as_bytes()).unwrap();
        file
    });
    let mut settings: logferry::config::store::ObjectSettings = toml::from_str(settings).unwrap();
    settings.endpoint = Some(endpoint.into());
    settings.access_key_id.get_or_insert_with(|| S3_ACCESS_KEY.into());
    settings.secret_access_key_file.get_or_insert_with(|| SECRET.path().into());
    store::open(url, &Default::default(), &settings).unwrap()
}

/// Asserts that `result` is an error of one line that holds each of `parts`, and gives that line.
#[track_caller]
pub fn fails_with<T>(result: Result<T>, parts: &[&str]) -> String {
    let Err(error) = result else { panic!("it did not fail with {parts:?}") };
    let message = format!("{error:#}");
    println!("{message}");
    assert!(
        parts.iter().all(|part| message.contains(part)) && !message.contains('\n'),
        "{parts:?}: {message}"
    );
    message
}
