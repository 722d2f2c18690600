//! `s3://` and `oss://` on the shared S3 server, with faults put in by a proxy.

use std::io::Read;
use std::sync::Arc;

use logferry::warehouse::store::Store;

use crate::servers::cluster::{S3_BUCKET, S3_SECRET_KEY, s3_endpoint, unique};
use crate::store::contract::{LARGE, contract, fenced_names, get, names, noise, put, start, try_put};
use crate::store::proxy::{Fault, Proxy};
use crate::store::{fails_with, open_s3};

const COPY: &str = "x-amz-copy-source:";

fn fresh_url() -> String {
    format!("s3://{S3_BUCKET}/{}", unique("store"))
}

fn backend() -> impl Fn(&str) -> Arc<dyn Store> {
    let url = fresh_url();
    move |suffix| open_s3(&format!("{url}{suffix}"), &s3_endpoint(), "")
}

contract!(
    #[ignore = "needs tests/run"]
    backend
);

/// One folder, through the proxy and directly.
fn proxied() -> (Proxy, Arc<dyn Store>, Arc<dyn Store>) {
    let (proxy, url) = (Proxy::to(&s3_endpoint()), fresh_url());
    let troubled = open_s3(&url, &format!("http://{}", proxy.address), "timeout = '2s'");
    (proxy, troubled, open_s3(&url, &s3_endpoint(), ""))
}

#[test]
#[ignore = "needs tests/run"]
fn any_one_reply_may_be_lost() {
    for request in
        ["?uploads", ".parts HTTP", "partNumber=2", "tmp?uploadId", "HEAD ", ".intent HTTP", COPY, "DELETE "]
    {
        let (proxy, troubled, store) = proxied();
        proxy.once(request, Fault::LoseReply);
        put(&*troubled, "", "file", &noise(6 << 20));
        proxy.heal();
        assert_eq!(names(&*store, ""), ["file"], "{request}");
        assert!(get(&*store, "file") == noise(6 << 20), "{request}");
    }
}

#[test]
#[ignore = "needs tests/run"]
fn fencing_completes_a_copy_that_may_land_late() {
    let (proxy, troubled, store) = proxied();
    proxy.always(COPY, Fault::Hold);
    fails_with(try_put(&*troubled, "", "file", b"content"), &["no answer"]);
    assert!(names(&*store, "").iter().all(|name| name.starts_with('.')));
    assert_eq!(fenced_names(&*store, ""), ["file"]);
    proxy.deliver_held();
    assert_eq!(names(&*store, ""), ["file"]);
    assert_eq!(get(&*store, "file"), b"content");
}

#[test]
#[ignore = "needs tests/run"]
fn bytes_or_an_intent_that_land_after_the_fence_publish_nothing() {
    for request in [".tmp HTTP", ".intent HTTP"] {
        let (proxy, troubled, store) = proxied();
        proxy.always(request, Fault::Hold);
        fails_with(try_put(&*troubled, "", "file", b"content"), &["no answer"]);
        assert_eq!(fenced_names(&*store, ""), [""; 0]);
        proxy.deliver_held();
        assert_eq!(fenced_names(&*store, ""), [""; 0]);
    }
}

#[test]
#[ignore = "needs tests/run"]
fn a_multipart_upload_is_aborted_by_its_writer_or_else_by_the_fence() {
    let (proxy, troubled, store) = proxied();
    drop(start(&*troubled, "", "me", &noise(LARGE)));
    assert_eq!(proxy.count("tmp?uploadId"), 1);
    std::mem::forget(start(&*store, "", "me", &noise(LARGE)));
    assert_eq!(fenced_names(&*troubled, ""), [""; 0]);
    assert_eq!(proxy.count("tmp?uploadId"), 2);
}

#[test]
#[ignore = "needs tests/run"]
fn an_upload_that_lost_a_part_cannot_be_published() {
    let (proxy, troubled, store) = proxied();
    let mut upload = troubled.create("", "me").unwrap();
    proxy.always("partNumber=2", Fault::LoseRequest);
    assert!(upload.write(noise(LARGE)).is_err());
    proxy.heal();
    fails_with(upload.publish("file"), &["an earlier write failed"]);
    assert_eq!(names(&*store, ""), [""; 0]);
}

#[test]
#[ignore = "needs tests/run"]
fn a_reader_never_mixes_two_versions() {
    let store = &*backend()("");
    put(store, "", "file", &noise(LARGE));
    let mut reader = store.read("file").unwrap().unwrap();
    reader.read_exact(&mut [0; 10]).unwrap();
    put(store, "", "file", &noise(LARGE + 1));
    assert!(reader.read_to_end(&mut Vec::new()).is_err());
}

#[test]
#[ignore = "needs tests/run"]
fn a_listing_goes_past_one_page() {
    let (proxy, troubled, store) = proxied();
    std::thread::scope(|threads| {
        for thread in 0..7 {
            let store = &*store;
            threads.spawn(move || (0..143).for_each(|file| put(store, "", &format!("{thread}-{file}"), b"")));
        }
    });
    assert_eq!(names(&*troubled, "").len(), 1001);
    assert_eq!(proxy.count("continuation-token"), 1);
}

#[test]
#[ignore = "needs tests/run"]
fn a_wrong_key_or_bucket_is_explained_and_a_new_key_is_picked_up() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "hunter2").unwrap();
    let store =
        &*open_s3(&fresh_url(), &s3_endpoint(), &format!("secret_access_key_file = {:?}", file.path()));
    assert!(!fails_with(try_put(store, "", "file", b"x"), &["check the secret key"]).contains("hunter2"));
    std::fs::write(&file, format!("{S3_SECRET_KEY}\r\n")).unwrap();
    put(store, "", "file", b"x");

    let stranger = open_s3(&fresh_url(), &s3_endpoint(), "access_key_id = 'nobody'");
    fails_with(stranger.list("", &|_| true), &["s3.access_key_id"]);
    fails_with(open_s3("s3://no-such-bucket", &s3_endpoint(), "").list("", &|_| true), &["make the bucket"]);
}

#[test]
#[ignore = "needs tests/run"]
fn an_oss_url_is_served_through_the_s3_protocol() {
    let url = fresh_url();
    let oss = open_s3(&url.replace("s3:", "oss:"), &s3_endpoint(), "region = 'us-east-1'\npath_style = true");
    put(&*oss, "a", "file", b"content");
    assert!(oss.url("a").starts_with("oss://"));
    assert_eq!(get(&*open_s3(&url, &s3_endpoint(), ""), "a/file"), b"content");
}
