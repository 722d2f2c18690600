use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use logferry::warehouse::store::{self, Store};

use super::contract::{contract, get, names, noise, start, try_put};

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

#[test]
fn files_that_end_around_a_page_or_a_chunk_read_back_when_written_side_by_side() {
    let (open, content) = (backend(), noise(5 << 20));
    let store = &*open("");
    let lengths = [1 << 20, (1 << 20) + 1, (2 << 20) - 1, 2 << 20, (2 << 20) + 4096, (4 << 20) + 4097];
    let mut uploads = lengths.map(|_| store.create("", "me").unwrap());
    // Each has its own stretch of the noise, so a buffer that another file had left unchanged would show.
    let part = |file: usize| content.slice(file * 999..).slice(..lengths[file]);
    for start in (0..content.len()).step_by(300_001) {
        for (file, upload) in uploads.iter_mut().enumerate().filter(|(file, _)| start < lengths[*file]) {
            upload.write(part(file).slice(start..lengths[file].min(start + 300_001))).unwrap();
        }
    }
    for (file, upload) in uploads.into_iter().enumerate() {
        upload.publish(&file.to_string()).unwrap();
        assert!(get(store, &file.to_string()) == part(file), "{} bytes", lengths[file]);
    }
}
