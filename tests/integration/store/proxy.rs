//! A TCP proxy to a test server that loses, refuses or delays the requests that hold a given text.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// The server acts, and the connection breaks before its reply.
    LoseReply,
    /// The connection breaks before the server hears of it.
    LoseRequest,
    /// The request waits for [`Proxy::deliver_held`], and its reply is lost.
    Hold,
    /// The server never hears of it, and the connection stays open.
    Swallow,
    /// The request is a little late and its reply never comes, but the connection goes on.
    SkipReply,
}

#[derive(Default)]
struct State {
    /// The text, the fault, and how many more times.
    rule: Option<(&'static str, Fault, usize)>,
    holding: bool,
    /// Requests that met a fault, and how many of them the server has answered.
    struck: usize,
    answered: usize,
    /// The start of everything that clients sent.
    requests: Vec<String>,
}

pub struct Proxy {
    pub address: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    /// `url` is `scheme://host:port`.
    pub fn to(url: &str) -> Self {
        let upstream = url.split_once("://").unwrap().1.to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, state) = (TcpStream::connect(&upstream).unwrap(), state.clone());
                thread::spawn(move || relay(&client, &server, &state));
            }
        });
        proxy
    }

    pub fn once(&self, text: &'static str, fault: Fault) {
        self.state.lock().rule = Some((text, fault, 1));
    }

    pub fn always(&self, text: &'static str, fault: Fault) {
        self.state.lock().rule = Some((text, fault, usize::MAX));
    }

    /// Lets new requests through. Held ones stay held.
    pub fn heal(&self) {
        let mut state = self.state.lock();
        assert!(state.struck > 0, "no request met the fault");
        state.rule = None;
    }

    /// Returns when the server has answered them.
    pub fn deliver_held(&self) {
        self.state.lock().holding = false;
        eventually("the held requests are answered", || {
            let state = self.state.lock();
            state.answered == state.struck
        });
    }

    /// How often the requests so far held `text`. Two requests may have come in one piece.
    pub fn count(&self, text: &str) -> usize {
        self.state.lock().requests.iter().map(|request| request.matches(text).count()).sum()
    }
}

pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

fn relay(client: &TcpStream, server: &TcpStream, state: &Mutex<State>) {
    let muted = AtomicBool::new(false);
    let skipping = AtomicBool::new(false);
    let close = || [client, server].map(|stream| stream.shutdown(Shutdown::Both));
    let _ = [client, server].map(|stream| stream.set_nodelay(true));
    thread::scope(|threads| {
        threads.spawn(|| {
            copy(server, client, |_| {
                let muted = muted.load(Ordering::SeqCst);
                state.lock().answered += usize::from(muted);
                (!muted).then(|| !skipping.swap(false, Ordering::SeqCst))
            });
            let _ = close();
        });
        copy(client, server, |request| {
            let fault = strike(&mut state.lock(), request);
            while fault == Some(Fault::Hold) && state.lock().holding {
                thread::sleep(Duration::from_millis(10));
            }
            muted.fetch_or(matches!(fault, Some(Fault::Hold | Fault::LoseReply)), Ordering::SeqCst);
            if fault == Some(Fault::SkipReply) {
                thread::sleep(Duration::from_millis(3));
                skipping.store(true, Ordering::SeqCst);
            }
            (fault != Some(Fault::LoseRequest)).then_some(fault != Some(Fault::Swallow))
        });
        // A server that sees the connection end may not carry the request out.
        if !muted.load(Ordering::SeqCst) {
            let _ = close();
        }
    });
}

fn strike(state: &mut State, request: &[u8]) -> Option<Fault> {
    let request = String::from_utf8_lossy(&request[..request.len().min(2000)]).into_owned();
    let rule = state.rule.as_mut().filter(|(text, _, left)| *left > 0 && request.contains(text));
    state.requests.push(request);
    let (_, fault, left) = rule?;
    *left -= 1;
    state.struck += 1;
    state.holding |= *fault == Fault::Hold;
    Some(*fault)
}

/// `pass` says whether to send a piece on, or with `None` to stop.
fn copy(mut from: &TcpStream, mut to: &TcpStream, mut pass: impl FnMut(&[u8]) -> Option<bool>) {
    let mut buffer = vec![0; 256 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && let Some(send) = pass(&buffer[..length])
        && (!send || to.write_all(&buffer[..length]).is_ok())
    {}
}
