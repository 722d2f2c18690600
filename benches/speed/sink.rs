//! Takes bulk requests and counts the documents that have an id. It stands in for a search node where
//! only the sender's cost is wanted, since a real one would take the cores.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Context, Result};
use memchr::memmem;
use parking_lot::Mutex;

/// A document that holds this is timed.
pub const MARK: &str = "/marked/";

pub struct Sink {
    pub port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    is_down: AtomicBool,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    documents: u64,
    /// When each marked document was acknowledged, with the number after its mark.
    marked: Vec<(usize, Instant)>,
    /// `None` unless they were asked for.
    bodies: Option<Vec<Vec<u8>>>,
}

impl Sink {
    pub fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let sink = Self { port: listener.local_addr()?.port(), shared: Arc::default() };
        let shared = sink.shared.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                // A sender that is stopped hangs up, and any other failure shows as missing documents.
                std::thread::spawn(move || shared.serve(stream).ok());
            }
        });
        Ok(sink)
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn documents(&self) -> u64 {
        self.shared.taken.lock().documents
    }

    pub fn marked(&self) -> Vec<(usize, Instant)> {
        self.shared.taken.lock().marked.clone()
    }

    pub fn keep_bodies(&self) {
        self.shared.taken.lock().bodies = Some(Vec::new());
    }

    pub fn take_bodies(&self) -> Vec<Vec<u8>> {
        self.shared.taken.lock().bodies.take().unwrap_or_default()
    }

    pub fn set_down(&self, is_down: bool) {
        self.shared.is_down.store(is_down, Ordering::SeqCst);
    }
}

impl Shared {
    fn serve(&self, stream: TcpStream) -> Result<()> {
        stream.set_nodelay(true)?;
        let (mut input, mut body) = (BufReader::new(&stream), Vec::new());
        loop {
            let head = read_message(&mut input, &mut body)?;
            let (status, reply) = match head.lines().next().unwrap_or_default() {
                _ if self.is_down.load(Ordering::SeqCst) => (503, "{}".to_owned()),
                line if line.contains("/_bulk") => (200, self.take(&body, line.contains("filter_path"))),
                line if line.contains("/_settings") => (404, "{}".to_owned()),
                _ => (200, "{}".to_owned()),
            };
            let head = format!("HTTP/1.1 {status} -\r\ncontent-type: application/json\r\ncontent-length: ");
            (&stream).write_all(format!("{head}{}\r\n\r\n{reply}", reply.len()).as_bytes())?;
        }
    }

    /// logferry checks each item. The peers look only at `errors`, and get the reply that costs them least.
    fn take(&self, body: &[u8], wants_items: bool) -> String {
        let (id, mut start, mut count) = (memmem::Finder::new(r#""_id":"#), 0, 0);
        for (number, end) in memchr::memchr_iter(b'\n', body).enumerate() {
            count += usize::from(number % 2 == 0 && id.find(&body[start..end]).is_some());
            start = end + 1;
        }
        let number_at = |at: usize| {
            let digits = body[at + MARK.len()..].iter().take_while(|byte| byte.is_ascii_digit());
            (digits.fold(0, |number, digit| number * 10 + usize::from(digit - b'0')), Instant::now())
        };
        let marked: Vec<_> = memmem::find_iter(body, MARK).map(number_at).collect();
        let mut taken = self.taken.lock();
        taken.marked.extend(marked);
        taken.bodies.iter_mut().for_each(|bodies| bodies.push(body.to_vec()));
        taken.documents += count as u64;
        if wants_items {
            format!(r#"{{"items":[{}]}}"#, vec![r#"{"create":{"status":201}}"#; count].join(","))
        } else {
            r#"{"took":1,"errors":false,"items":[]}"#.to_owned()
        }
    }
}

/// Reads a request or a reply of known length into `body`, and returns its head in lower case.
pub fn read_message(input: &mut BufReader<&TcpStream>, body: &mut Vec<u8>) -> Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        (input.read_line(&mut head)? > 0).then_some(()).context("the connection was closed")?;
    }
    head.make_ascii_lowercase();
    if head.contains("expect: 100-continue") {
        input.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length:"));
    body.clear();
    input.take(length.map_or(Ok(0), |length| length.trim().parse())?).read_to_end(body)?;
    Ok(head)
}
