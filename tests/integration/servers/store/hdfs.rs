//! `hdfs://` on the shared server. Faults are put in by a proxy, or kept to the test's own folder.

use std::sync::Arc;

use logferry::error::is_refusal;
use logferry::warehouse::store::Store;

use super::{broken_kerberos_library, is_child, run_as_child};
use crate::servers::cluster::{hdfs, hdfs_bytes, hdfs_url, unique};
use crate::store::contract::{contract, fenced_names, get, names, noise, put, start, try_put};
use crate::store::proxy::{Fault, Proxy, eventually};
use crate::store::{fails_with, open_hdfs};

fn fresh_url() -> String {
    format!("{}/{}", hdfs_url(), unique("store"))
}

fn backend() -> impl Fn(&str) -> Arc<dyn Store> {
    let url = fresh_url();
    move |suffix| open_hdfs(&format!("{url}{suffix}"), "").unwrap()
}

contract!(
    #[ignore = "needs tests/run"]
    backend
);

/// One folder, through the proxy and directly.
fn proxied(settings: &str) -> (Proxy, Arc<dyn Store>, Arc<dyn Store>) {
    let (proxy, folder) = (Proxy::to(&hdfs_url()), unique("store"));
    let troubled = open_hdfs(&format!("hdfs://{}/{folder}", proxy.address), settings).unwrap();
    (proxy, troubled, open_hdfs(&format!("{}/{folder}", hdfs_url()), "").unwrap())
}

#[test]
#[ignore = "needs tests/run"]
fn a_lost_create_or_rename_is_settled_with_nothing_left_over() {
    for request in ["create", "rename2"] {
        for fault in [Fault::LoseReply, Fault::LoseRequest] {
            let (proxy, troubled, store) = proxied("");
            put(&*store, "", "file", b"earlier");
            proxy.once(request, fault);
            put(&*troubled, "", "file", b"content");
            proxy.heal();
            assert_eq!(names(&*store, ""), ["file"], "{request}");
            assert_eq!(get(&*store, "file"), b"content");
        }
    }
}

#[test]
#[ignore = "needs tests/run"]
fn a_rename_that_arrives_after_the_fence_does_nothing() {
    let (proxy, troubled, store) = proxied("");
    let upload = start(&*troubled, "", "me", b"content");
    proxy.always("rename2", Fault::Hold);
    std::thread::scope(|threads| {
        let publishing = threads.spawn(|| upload.publish("file"));
        eventually("the rename is sent", || proxy.count("rename2") > 0);
        assert_eq!(fenced_names(&*store, ""), [""; 0]);
        proxy.deliver_held();
        fails_with(publishing.join().unwrap(), &["hidden file was deleted"]);
    });
    assert_eq!(names(&*store, ""), [""; 0]);
}

#[test]
#[ignore = "needs tests/run"]
fn a_rename_that_lands_in_the_middle_of_a_fence_is_listed() {
    let (proxy, troubled, store) = proxied("");
    let upload = start(&*store, "", "me", b"content");
    proxy.once("delete", Fault::Hold);
    std::thread::scope(|threads| {
        let fencing = threads.spawn(|| fenced_names(&*troubled, ""));
        eventually("the delete is sent", || proxy.count("delete") > 0);
        upload.publish("file").unwrap();
        proxy.deliver_held();
        assert_eq!(fencing.join().unwrap(), ["file"]);
    });
}

#[test]
#[ignore = "needs tests/run"]
fn a_writer_that_failed_cannot_publish_a_short_file() {
    let (proxy, troubled, store) = proxied("");
    let mut upload = troubled.create("", "me").unwrap();
    proxy.once("addBlock", Fault::LoseReply);
    assert!(upload.write(noise(10)).is_err());
    fails_with(upload.publish("file"), &["an earlier write failed"]);
    assert_eq!(names(&*store, ""), [""; 0]);
}

#[test]
#[ignore = "needs tests/run"]
fn a_file_is_closed_even_if_the_reply_that_says_so_is_late() {
    let (proxy, troubled, store) = proxied("");
    // Only a `complete` that follows the DataNode's report closes the file.
    eventually("a late reply is one that closed the file", || {
        let upload = start(&*troubled, "", "me", b"content");
        proxy.once("complete", Fault::SkipReply);
        upload.publish("file").unwrap();
        proxy.count("recoverLease") > 0
    });
    assert_eq!(get(&*store, "file"), b"content");
}

#[test]
#[ignore = "needs tests/run"]
fn every_block_is_synced_and_hadoop_reads_the_file() {
    let (proxy, troubled, store) = proxied("properties.dfs.blocksize = '1m'");
    for (size, syncs) in [(2 << 20, 2), ((3 << 20) + 1, 2 + 4)] {
        put(&*troubled, "", "file", &noise(size));
        assert_eq!(proxy.count("fsync"), syncs);
    }
    assert!(hdfs_bytes(&["-cat", &store.url("file")]) == noise((3 << 20) + 1));
}

#[test]
#[ignore = "needs tests/run"]
fn a_small_file_costs_six_calls() {
    let (proxy, troubled, _) = proxied("");
    // A `complete` that outruns the DataNode's report is repeated, after a look at the blocks.
    let calls = || proxy.count("ClientProtocol") - proxy.count("complete") - proxy.count("getBlockLocations");
    put(&*troubled, "a", "first", b"x");
    let before = calls();
    put(&*troubled, "a", "second", b"x");
    assert_eq!(calls() - before + 1, 6);
}

#[test]
#[ignore = "needs tests/run"]
fn a_listing_goes_past_one_page() {
    let (proxy, troubled, store) = proxied("");
    let uploads: Vec<_> = (0..1001).map(|_| store.create("", "me").unwrap()).collect();
    assert_eq!(names(&*troubled, "").len(), uploads.len());
    assert_eq!(proxy.count("getListing"), 2);
}

#[test]
#[ignore = "needs tests/run"]
fn user_umask_and_replication_apply_and_a_missing_permission_is_explained() {
    let url = fresh_url();
    hdfs(&["-mkdir", &url]);
    let store = &*open_hdfs(&url, "user = 'alice'\numask = '027'\nreplication = 2").unwrap();
    fails_with(try_put(store, "a", "file", b"x"), &[&url, "user=alice", "access=WRITE", "-chown"]);
    hdfs(&["-chown", "alice", &url]);
    put(store, "a/b", "file", b"x");
    let listing = hdfs(&["-ls", "-R", &url]);
    let columns: Vec<Vec<_>> =
        listing.lines().map(|line| line.split_whitespace().take(3).collect()).collect();
    assert_eq!(
        columns,
        [["drwxr-x---", "-", "alice"], ["drwxr-x---", "-", "alice"], ["-rw-r-----", "2", "alice"]]
    );
}

#[test]
#[ignore = "needs tests/run"]
fn a_name_that_is_too_long_is_refused() {
    let store = &*backend()("");
    assert!(is_refusal(&try_put(store, "", &"n".repeat(256), b"x").unwrap_err()));
    assert_eq!(names(store, ""), [""; 0]);
}

#[test]
#[ignore = "needs tests/run"]
fn a_host_without_a_port_or_no_host_means_the_default_filesystem() {
    let (url, folder) = (hdfs_url(), unique("store"));
    for authority in [url::Url::parse(&url).unwrap().host_str().unwrap(), ""] {
        let settings = format!("properties.fs.defaultFS = '{url}'");
        let store = &*open_hdfs(&format!("hdfs://{authority}/{folder}"), &settings).unwrap();
        assert_eq!(store.url(""), format!("{url}/{folder}"));
        put(store, "", "file", authority.as_bytes());
        assert_eq!(get(store, "file"), authority.as_bytes());
    }
}

#[test]
#[ignore = "needs tests/run"]
fn a_plain_cluster_needs_no_kerberos_library() {
    if !is_child() {
        return run_as_child([("LD_LIBRARY_PATH", broken_kerberos_library().path())]);
    }
    let store = &*backend()("");
    put(store, "", "file", b"content");
    assert_eq!(get(store, "file"), b"content");
}

#[test]
#[ignore = "needs tests/run"]
fn failed_uploads_leak_no_thread_or_socket() {
    if !is_child() {
        return run_as_child([("", ""); 0]);
    }
    let (proxy, troubled, _) = proxied("");
    put(&*troubled, "", "file", b"x");
    let before = in_use();
    proxy.always("addBlock", Fault::LoseRequest);
    for _ in 0..25 {
        assert!(try_put(&*troubled, "", "file", b"x").is_err());
    }
    proxy.heal();
    for _ in 0..25 {
        drop(start(&*troubled, "", "me", &noise(100_000)));
    }
    put(&*troubled, "", "file", b"x");
    comes_back_to(before);
    assert_eq!(names(&*troubled, ""), ["file"]);
}

#[test]
#[ignore = "needs tests/run"]
fn a_long_silence_leaks_no_thread_or_socket() {
    if !is_child() {
        return run_as_child([("", ""); 0]);
    }
    let (proxy, troubled, store) = proxied("timeout = '100ms'");
    put(&*store, "", "file", b"x");
    eventually("the NameNode answers", || troubled.list("", &|_| true).is_ok());
    let before = in_use();
    proxy.always("ClientProtocol", Fault::Swallow);
    for _ in 0..10 {
        fails_with(troubled.fence("", "me", &|_| true), &["no answer within 100ms"]);
    }
    proxy.heal();
    eventually("the NameNode answers again", || troubled.list("", &|_| true).is_ok());
    comes_back_to(before);
}

/// This process's descriptors and threads.
fn in_use() -> [usize; 2] {
    ["fd", "task"].map(|kind| std::fs::read_dir(format!("/proc/self/{kind}")).unwrap().count())
}

fn comes_back_to(before: [usize; 2]) {
    eventually("all is given back", || in_use().iter().zip(before).all(|(now, before)| *now <= before));
}
