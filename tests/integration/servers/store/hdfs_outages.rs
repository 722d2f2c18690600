//! `hdfs://` on private clusters that stop, freeze and fail over. Starting one is slow, so each test
//! puts its cluster through several faults, with one store throughout.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use logferry::warehouse::store::Store;

use crate::servers::cluster::Stack;
use crate::store::contract::{LARGE, fenced_names, get, names, noise, put, start, try_put};
use crate::store::proxy::eventually;
use crate::store::{fails_with, open_hdfs};

fn open(stack: &Stack, settings: &str) -> Arc<dyn Store> {
    let settings = format!("config_dir = {:?}\n{settings}", stack.conf_dir());
    open_hdfs(&format!("{}/logs", stack.hdfs_url()), &settings).unwrap()
}

/// The next attempts of a writer end with its file whole and nothing else in the folder.
fn heals(store: &dyn Store, folder: &str) {
    let content = noise(100_000);
    eventually("a file is published", || {
        store.fence(folder, "me", &|_| true).is_ok() && try_put(store, folder, "file", &content).is_ok()
    });
    assert_eq!(fenced_names(store, folder), ["file"]);
    assert!(get(store, &format!("{folder}/file")) == content);
}

#[test]
#[ignore = "needs tests/run"]
fn a_lone_namenode_and_datanode_may_each_fail() {
    let stack = &Stack::new(&["hdfs"]);
    let store = &*open(stack, "timeout = '5s'");
    heals(store, "start");
    safe_mode(stack, store);
    full_quotas(stack, store);
    namenode_restarts(stack, store);
    datanode_stalls(stack, store);
    datanode_dies(stack, store);
}

fn safe_mode(stack: &Stack, store: &dyn Store) {
    let upload = start(store, "safe", "me", b"content");
    stack.dfsadmin(&["-safemode", "enter"]);
    fails_with(upload.publish("lost"), &["SafeModeException", "leaves safe mode"]);
    fails_with(store.create("safe", "me"), &["SafeModeException"]);
    stack.dfsadmin(&["-safemode", "leave"]);
    heals(store, "safe");
}

fn full_quotas(stack: &Stack, store: &dyn Store) {
    heals(store, "quota");
    for (set, clear) in [("-setSpaceQuota", "-clrSpaceQuota"), ("-setQuota", "-clrQuota")] {
        stack.dfsadmin(&[set, "2", "/logs/quota"]);
        fails_with(try_put(store, "quota", "lost", b"x"), &["QuotaExceededException", set]);
        assert_eq!(names(store, "quota"), ["file"]);
        stack.dfsadmin(&[clear, "/logs/quota"]);
        heals(store, "quota");
    }
}

fn namenode_restarts(stack: &Stack, store: &dyn Store) {
    let [early, late] = ["early", "late"].map(|folder| start(store, folder, "me", &noise(100_000)));
    stack.kill("namenode");
    fails_with(early.publish("lost"), &["Connection refused", "NameNode"]);
    stack.start("namenode");
    heals(store, "early");
    late.publish("file").unwrap();
    assert!(get(store, "late/file") == noise(100_000), "an upload that is idle outlives the restart");
}

fn datanode_stalls(stack: &Stack, store: &dyn Store) {
    let [mut writing, syncing] = [(); 2].map(|()| start(store, "stall", "me", &noise(100_000)));
    stack.pause("datanode");
    let mut accepted = 0;
    let stalled = (0..100).try_for_each(|_| writing.write(noise(1 << 20)).map(|()| accepted += 1));
    fails_with(stalled, &["no answer within 5s"]);
    assert!(accepted <= 2, "{accepted} MiB were queued");
    drop(writing);
    fails_with(syncing.publish("lost"), &["no answer within 5s"]);
    assert_eq!(names(store, "stall"), [""; 0]);
    stack.resume("datanode");
    heals(store, "stall");
}

fn datanode_dies(stack: &Stack, store: &dyn Store) {
    let upload = start(store, "death", "me", &noise(100_000));
    stack.kill("datanode");
    assert!(upload.publish("lost").is_err());
    fails_with(try_put(store, "death", "lost", b"x"), &["DataNode"]);
    assert_eq!(names(store, "death"), [""; 0]);
    stack.start("datanode");
    heals(store, "death");
}

#[test]
#[ignore = "needs tests/run"]
fn a_nameservice_rides_out_the_loss_of_any_one_server() {
    let stack = &Stack::new(&["--ha", "--datanodes", "2", "hdfs"]);
    let store = &*open(stack, "timeout = '5s'");
    heals(store, "start");
    failover_in_the_middle_of_an_upload(stack, store);
    site_files_as_distributions_write_them(stack);
    every_namenode_on_standby(stack, store);
    failovers_under_a_stream_of_files(stack, store);
    the_first_namenode_freezes(stack, store);
    one_of_two_replicas_dies(stack, &*open(stack, ""));
}

fn failover_in_the_middle_of_an_upload(stack: &Stack, store: &dyn Store) {
    let upload = start(store, "middle", "me", &noise(100_000));
    stack.haadmin(&["-failover", "nn1", "nn2"]);
    upload.publish("file").unwrap();
    assert!(get(store, "middle/file") == noise(100_000));
}

/// The active NameNode is the second, which a careless reading of the list loses.
fn site_files_as_distributions_write_them(stack: &Stack) {
    let folder = tempfile::tempdir().unwrap();
    let core = "<property><name>fs.defaultFS</name><value> hdfs://${dfs.nameservices} </value></property>
                <property><name>hadoop.security.authentication</name><value>SIMPLE</value></property>";
    let hdfs = format!(
        "<xi:include href='{}/hdfs-site.xml'/>
         <property><name>dfs.ha.namenodes.testcluster</name><value>\n nn1, nn2\n</value></property>",
        stack.conf_dir().display()
    );
    for (name, body) in [("core-site.xml", core), ("hdfs-site.xml", &hdfs)] {
        let text =
            format!("<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>{body}</configuration>");
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let store = &*open_hdfs("hdfs:///logs", &format!("config_dir = {:?}", folder.path())).unwrap();
    assert_eq!(store.url(""), "hdfs://testcluster/logs");
    put(store, "site", "file", b"x");
}

fn every_namenode_on_standby(stack: &Stack, store: &dyn Store) {
    let upload = start(store, "standby", "me", b"content");
    stack.haadmin(&["-transitionToStandby", "nn2"]);
    fails_with(upload.publish("lost"), &["StandbyException", "until a NameNode is active"]);
    stack.haadmin(&["-transitionToActive", "nn1"]);
    heals(store, "standby");
}

/// As the warehouse does it: after a failure, fence, and write only what is not there.
fn failovers_under_a_stream_of_files(stack: &Stack, store: &dyn Store) {
    let done = AtomicBool::new(false);
    let write = || {
        let mut next = 0;
        while !done.load(Ordering::SeqCst) {
            let Ok(found) = store.fence("stream", "me", &|_| true) else { continue };
            assert!((next..=next + 1).contains(&found.len()), "{next} published, {} found", found.len());
            next = found.len();
            while !done.load(Ordering::SeqCst)
                && try_put(store, "stream", &next.to_string(), &noise(next)).is_ok()
            {
                next += 1;
            }
        }
        next
    };
    let published = std::thread::scope(|threads| {
        let writer = threads.spawn(write);
        let disturb = threads.spawn(|| {
            stack.kill("namenode");
            stack.haadmin(&["-transitionToActive", "--forceactive", "nn2"]);
            stack.start("namenode");
            eventually("nn1 has its blocks", || stack.log("namenode").contains("Safe mode is OFF"));
            stack.haadmin(&["-failover", "nn2", "nn1"]);
        });
        let disturbed = disturb.join();
        done.store(true, Ordering::SeqCst);
        disturbed.and(writer.join()).unwrap()
    });
    assert!(published > 0);
    for number in 0..published {
        assert!(get(store, &format!("stream/{number}")) == noise(number));
    }
}

fn the_first_namenode_freezes(stack: &Stack, store: &dyn Store) {
    stack.haadmin(&["-failover", "nn1", "nn2"]);
    stack.pause("namenode");
    heals(store, "frozen");
    put(&*open(stack, "timeout = '5s'"), "frozen", "by-a-new-store", b"x");
    stack.resume("namenode");
}

fn one_of_two_replicas_dies(stack: &Stack, store: &dyn Store) {
    let content = noise(LARGE);
    let mut upload = start(store, "replica", "me", &content[..1 << 20]);
    stack.kill("datanode2");
    upload.write(content.slice(1 << 20..)).unwrap();
    upload.publish("file").unwrap();
    assert!(get(store, "replica/file") == content);
}
