use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use logferry::warehouse::store::{self, Store};

use super::contract::{contract, names, start, try_put};

fn open(url: &str) -> Arc<dyn Store> {
    store::open(url, &Default::default(), &Default::default()).unwrap()
}

fn backend() -> impl Fn(&str) -> Arc<dyn Store> {
    let folder = tempfile::tempdir().unwrap();
    move |suffix| open(&format!("file://{}/root{suffix}", folder.path().display()))
}

contract!(backend);

#[test]
fn a_hidden_file_of_the_wrong_length_is_not_published() {
    let folder = tempfile::tempdir().unwrap();
    let store = &*open(&format!("file://{}", folder.path().display()));
    let upload = start(store, "", "me", b"content");
    std::fs::write(folder.path().join(&names(store, "")[0]), "someone else's").unwrap();
    assert!(format!("{:#}", upload.publish("file").unwrap_err()).contains("holds 14 of 7 bytes"));
    assert!(names(store, "").is_empty());
}

#[test]
fn strangers_in_a_folder_stop_nothing_and_a_file_in_the_way_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let store = &*open(&format!("file://{}", folder.path().display()));
    std::fs::write(folder.path().join(std::ffi::OsStr::from_bytes(b"bad\xff")), "").unwrap();
    std::os::unix::fs::symlink("gone", folder.path().join("link")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, folder.path().join("fifo"), rustix::fs::Mode::RUSR).unwrap();
    assert_eq!(names(store, ""), ["bad\u{fffd}", "fifo"]);
    assert!(store.read("fifo").unwrap().is_none());
    let error = try_put(store, "fifo/a", "file", b"x").unwrap_err();
    assert!(error.to_string().ends_with("fifo/a"), "{error:#}");
}
