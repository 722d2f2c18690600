//! Servers that are silent or are not what they should be.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use logferry::warehouse::store::Store;

use super::contract::{names, try_put};
use super::{fails_with, open_hdfs, open_s3};
use crate::support::certificates::Authority;

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

/// Serves every connection with `serve`, and gives the address.
fn mock(serve: impl Fn(TcpStream) + Send + 'static) -> String {
    let (listener, address) = listen();
    std::thread::spawn(move || listener.incoming().flatten().for_each(serve));
    address
}

fn answer(mut stream: impl Read + Write, head: &str, body: &str) {
    if stream.read(&mut [0; 8192]).is_ok() {
        let _ = write!(
            stream,
            "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
    }
}

fn list(store: Arc<dyn Store>) -> anyhow::Result<()> {
    store.list("", &|_| true).map(drop)
}

#[test]
fn a_silent_server_meets_the_deadline_and_no_connection_stays_open() {
    let (listener, address) = listen();
    let stores = [
        open_hdfs(&format!("hdfs://{address}/a"), "timeout = '100ms'").unwrap(),
        open_s3("s3://bucket/a", &format!("http://{address}"), "timeout = '100ms'"),
    ];
    for store in &stores {
        fails_with(try_put(&**store, "b", "c", b"x"), &[&store.url("b"), "no answer within 100ms"]);
    }
    listener.set_nonblocking(true).unwrap();
    let connections: Vec<_> = listener.incoming().map_while(Result::ok).collect();
    assert!(!connections.is_empty());
    for mut connection in connections {
        connection.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        connection.read_to_end(&mut Vec::new()).expect("the client hung up");
    }
}

#[test]
fn a_web_server_in_place_of_a_namenode_is_an_error() {
    let address = mock(|mut stream| {
        answer(&stream, "400 Bad Request", "<html>\nno</html>");
        let _ = stream.read_to_end(&mut Vec::new());
    });
    fails_with(
        list(open_hdfs(&format!("hdfs://{address}"), "timeout = '100ms'").unwrap()),
        &[&address, "RPC port"],
    );
}

#[test]
fn a_token_is_neither_sent_on_after_a_redirect_nor_shown() {
    let settings = "session_token_env = 'CARGO_PKG_DESCRIPTION'";
    fails_with(list(open_s3("s3://b", &format!("http://{}", mock(drop)), settings)), &["printable ASCII"]);

    let settings = "session_token_env = 'CARGO_PKG_LICENSE'";
    let (elsewhere, address) = listen();
    let redirect = mock(move |stream| answer(stream, &format!("307 Go\r\nLocation: http://{address}/b"), ""));
    fails_with(list(open_s3("s3://b", &format!("http://{redirect}"), settings)), &["307", "s3.region"]);
    elsewhere.set_nonblocking(true).unwrap();
    assert_eq!(elsewhere.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    let token = env!("CARGO_PKG_LICENSE");
    let body =
        format!("<Error><Code>ExpiredToken</Code><Message>Old.</Message><Token-0>{token}</Token-0></Error>");
    let echo = mock(move |stream| answer(stream, "400 Bad Request", &body));
    let message = fails_with(list(open_s3("s3://b", &format!("http://{echo}"), settings)), &["Old; renew"]);
    assert!(!message.contains(token));
}

#[test]
fn an_object_store_must_have_a_certificate_that_we_trust() {
    let authority = Authority::new("ours");
    let ca_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&ca_file, authority.pem()).unwrap();
    let open = |server: rustls::ServerConfig| {
        let server = Arc::new(server);
        let address = mock(move |stream| {
            let tls = rustls::ServerConnection::new(server.clone()).unwrap();
            answer(rustls::StreamOwned::new(tls, stream), "200 OK", "<ListBucketResult/>");
        });
        open_s3("s3://b", &format!("https://{address}"), &format!("ca_file = {:?}", ca_file.path()))
    };
    assert!(names(&*open(authority.issue("127.0.0.1").server(None)), "").is_empty());
    fails_with(list(open(Authority::new("other").issue("127.0.0.1").server(None))), &["s3.ca_file"]);
    fails_with(list(open(authority.issue_until("127.0.0.1", 2001).server(None))), &["expired", "renew"]);
}
