//! Just enough HTTP/1.1 for the mock, with a thread for each connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};

use flate2::read::GzDecoder;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    /// Of the body as it was sent.
    pub size: usize,
    pub(super) body: Vec<u8>,
}

pub enum Answer {
    Reply(u16, String),
    Redirect(String),
    Hang,
    Close,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn is_bulk(&self) -> bool {
        self.path().ends_with("/_bulk")
    }

    pub(super) fn text(&self) -> String {
        if self.headers.contains_key("content-encoding") {
            io::read_to_string(GzDecoder::new(&self.body[..])).unwrap()
        } else {
            String::from_utf8(self.body.clone()).unwrap()
        }
    }
}

/// Serves until it is dropped.
pub struct Listener {
    pub address: SocketAddr,
    is_stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    pub fn start(
        address: SocketAddr,
        tls: Option<Arc<ServerConfig>>,
        serve: impl Fn(Request) -> Answer + Clone + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let (address, is_stopping) = (listener.local_addr().unwrap(), Arc::new(AtomicBool::new(false)));
        let stop = is_stopping.clone();
        let thread = thread::spawn(move || {
            let mut open = Vec::new();
            for socket in listener.incoming().take_while(|_| !stop.load(Ordering::SeqCst)).flatten() {
                let (socket, tls, serve) = (Arc::new(socket), tls.clone(), serve.clone());
                open.push(Arc::downgrade(&socket));
                thread::spawn(move || {
                    let _ = socket.set_nodelay(true);
                    let _ = match tls.map(|tls| ServerConnection::new(tls).unwrap()) {
                        Some(session) => converse(StreamOwned::new(session, &*socket), serve),
                        None => converse(&*socket, serve),
                    };
                    // Closing on unread bytes would reset the connection, and so lose a TLS alert.
                    let _ = socket.shutdown(Shutdown::Write);
                    io::copy(&mut &*socket, &mut io::sink())
                });
            }
            open.iter().filter_map(Weak::upgrade).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        });
        Self { address, is_stopping, thread: Some(thread) }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_stopping.store(true, Ordering::SeqCst);
        // Wakes the thread from `accept`.
        let _ = TcpStream::connect(self.address);
        self.thread.take().map(JoinHandle::join);
    }
}

fn converse(stream: impl Read + Write, serve: impl Fn(Request) -> Answer) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    while let Some(request) = read_request(&mut stream)? {
        let (status, header, body) = match serve(request) {
            Answer::Reply(status, body) => (status, "content-type: application/json".to_owned(), body),
            Answer::Redirect(url) => (307, format!("location: {url}"), String::new()),
            Answer::Hang => return io::copy(&mut stream, &mut io::sink()).map(drop),
            Answer::Close => break,
        };
        let reply =
            format!("HTTP/1.1 {status} -\r\n{header}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        stream.get_mut().write_all(reply.as_bytes())?;
        stream.get_mut().flush()?;
    }
    Ok(())
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Option<Request>> {
    let lines = stream.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = lines.collect::<io::Result<Vec<_>>>()?;
    let words: Vec<_> = head.iter().take(1).flat_map(|line| line.split(' ')).collect();
    let [method, target, _] = words[..] else { return Ok(None) };
    let headers: BTreeMap<_, _> = (head.iter().filter_map(|line| line.split_once(": ")))
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let size = headers.get("content-length").and_then(|size| size.parse().ok()).unwrap_or(0);
    let mut body = vec![0; size];
    stream.read_exact(&mut body)?;
    Ok(Some(Request { method: method.to_owned(), target: target.to_owned(), headers, size, body }))
}

pub fn forward(upstream: &str, request: &Request) -> Answer {
    let mut stream = TcpStream::connect(upstream.trim_start_matches("http://")).unwrap();
    let headers: String = (request.headers.iter())
        .filter(|(name, _)| *name != "authorization")
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let head = format!("{} {} HTTP/1.0\r\n{headers}\r\n", request.method, request.target);
    stream.write_all(&[head.as_bytes(), &request.body].concat()).unwrap();
    let (status, body) = crate::servers::cluster::read_reply(stream);
    Answer::Reply(status, body)
}
