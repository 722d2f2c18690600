//! A search node on loopback that fails as it is told to. It keeps documents in memory, or stands
//! before a real node as a proxy with TLS and a login.

mod http;
mod node;

use std::collections::{BTreeMap, VecDeque};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rustls::ServerConfig;
use serde_json::{Value, json};

pub use self::http::Request;
use self::http::{Answer, Listener};
pub use self::node::{Hold, Node};

/// What becomes of one bulk request.
#[derive(Clone, Debug)]
pub enum Fault {
    /// This status for the whole request.
    Status(u16),
    /// A proxy's page with this status. It echoes the request's headers, as some do.
    Html(u16),
    /// No answer, for as long as the client waits.
    Hang,
    /// The documents are stored, and the connection closes with no reply.
    LoseReply,
    /// The last document is not stored, and has no item in the reply.
    DropItem,
    /// This status for the first item and each `every`th after it. The others are stored.
    Items { status: u16, every: usize },
    /// The usual answer, after a pause.
    Delay(Duration),
    /// A 307 to the same path under this URL.
    Redirect(String),
}

/// All that a test may set or look at, through [`SearchMock::state`].
#[derive(Default)]
pub struct State {
    /// Each bulk request takes the next of these, or else `always`.
    pub faults: VecDeque<Fault>,
    pub always: Option<Fault>,
    /// A larger body gets a 413.
    pub largest_request: Option<usize>,
    /// Any other `Authorization` header gets a 401.
    pub authorization: Option<String>,
    /// All but writes of documents get a 403.
    pub write_only: bool,
    /// Such as `/search`. Any other path gets a 404.
    pub prefix: String,
    /// A plain HTTP node that answers in place of `node`.
    pub upstream: Option<String>,
    pub node: Node,
    /// Every request so far, without its body.
    pub requests: Vec<Request>,
    pub most_in_flight: usize,
    in_flight: usize,
}

pub struct SearchMock {
    state: Arc<Mutex<State>>,
    tls: Option<Arc<ServerConfig>>,
    address: SocketAddr,
    listener: Mutex<Option<Listener>>,
}

impl SearchMock {
    pub fn start() -> Self {
        Self::start_with(None)
    }

    pub fn start_tls(server: ServerConfig) -> Self {
        Self::start_with(Some(server.into()))
    }

    fn start_with(tls: Option<Arc<ServerConfig>>) -> Self {
        let address = (Ipv4Addr::LOCALHOST, 0).into();
        let mut mock = Self { state: Arc::default(), tls, address, listener: Mutex::new(None) };
        mock.address = mock.listen();
        mock
    }

    fn listen(&self) -> SocketAddr {
        let state = self.state.clone();
        let listener = Listener::start(self.address, self.tls.clone(), move |request| serve(&state, request));
        self.listener.lock().insert(listener).address
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// Closes the port and every connection. The documents stay.
    pub fn stop(&self) {
        self.listener.lock().take();
    }

    /// Listens again on the same port.
    pub fn restart(&self) {
        self.stop();
        self.listen();
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// The documents of one index, by id.
    pub fn documents(&self, index: &str) -> BTreeMap<String, Value> {
        let state = self.state();
        let stored = state.node.indices.get(index).into_iter().flatten();
        stored.map(|(id, source)| (id.clone(), serde_json::from_str(source).unwrap())).collect()
    }

    /// Documents in all indices.
    pub fn count(&self) -> usize {
        self.state().node.indices.values().map(BTreeMap::len).sum()
    }

    pub fn bulk_requests(&self) -> Vec<Request> {
        self.state().requests.iter().filter(|request| request.is_bulk()).cloned().collect()
    }
}

fn serve(shared: &Mutex<State>, mut request: Request) -> Answer {
    let mut state = shared.lock();
    let body = std::mem::take(&mut request.body);
    state.requests.push(request.clone());
    request.body = body;
    if let Some(refusal) = state.guard(&mut request) {
        return refusal;
    }
    let fault = request.is_bulk().then(|| state.faults.pop_front().or(state.always.clone())).flatten();
    match &fault {
        Some(Fault::Status(status)) => return node::error(*status, "injected_exception", "told to fail"),
        Some(Fault::Html(status)) => {
            return Answer::Reply(*status, format!("<html>{:?}</html>", request.headers));
        }
        Some(Fault::Hang) => return Answer::Hang,
        Some(Fault::Redirect(url)) => return Answer::Redirect(format!("{url}{}", request.target)),
        Some(Fault::Delay(pause)) => {
            state.in_flight += 1;
            state.most_in_flight = state.most_in_flight.max(state.in_flight);
            MutexGuard::unlocked(&mut state, || std::thread::sleep(*pause));
            state.in_flight -= 1;
        }
        _ => {}
    }
    let answer = match state.upstream.clone() {
        Some(url) => {
            assert!(!matches!(fault, Some(Fault::DropItem | Fault::Items { .. })), "a proxy fails no items");
            MutexGuard::unlocked(&mut state, || http::forward(&url, &request))
        }
        None => state.node.answer(&request, fault.as_ref()),
    };
    if matches!(fault, Some(Fault::LoseReply)) { Answer::Close } else { answer }
}

impl State {
    /// What a proxy or a security plugin would answer in place of the node. Takes off the prefix.
    fn guard(&self, request: &mut Request) -> Option<Answer> {
        let Some(target) = request.target.strip_prefix(&self.prefix) else {
            return Some(Answer::Reply(404, "<html>not found</html>".to_owned()));
        };
        request.target = target.to_owned();
        let given = request.headers.get("authorization");
        if self.authorization.as_ref().is_some_and(|wanted| given != Some(wanted)) {
            return Some(node::error(401, "security_exception", &format!("cannot authenticate {given:?}")));
        }
        if self.largest_request.is_some_and(|limit| request.size > limit) {
            return Some(Answer::Reply(413, json!({"message": "too large"}).to_string()));
        }
        let is_write =
            request.is_bulk() || ["/_create/", "/_doc/"].iter().any(|step| request.target.contains(step));
        (self.write_only && !is_write)
            .then(|| node::error(403, "security_exception", "action is unauthorized"))
    }
}
