//! Requests to a cluster. Each goes to the nodes in turn until one answers, and a node that did not
//! is passed over for a while. No error quotes a credential, or an answer that might echo one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use elasticsearch::http::headers::{
    ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue, USER_AGENT,
};
use elasticsearch::http::transport::Transport;
use elasticsearch::http::{Method, Url};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::login::Login;
use super::reply::Fault;
use crate::config::elasticsearch::ElasticsearchSettings;
use crate::config::problem::Problems;
use crate::runtime;

/// In timeouts, so that a hung node costs a small share of the time.
const REST: u32 = 4;

pub(super) struct Cluster {
    nodes: Vec<Node>,
    turn: AtomicUsize,
    login: Login,
    timeout: Duration,
}

struct Node {
    url: Url,
    name: Arc<str>,
    failed_at: Mutex<Option<Instant>>,
}

pub(super) struct Request {
    method: Method,
    path: Vec<String>,
    query: Vec<(&'static str, String)>,
    headers: HeaderMap,
    body: Option<Bytes>,
}

pub(super) struct Reply {
    pub status: u16,
    pub body: Bytes,
    pub node: Arc<str>,
}

impl Cluster {
    pub fn new(settings: &ElasticsearchSettings, problems: &mut Problems) -> Self {
        if settings.urls.is_empty() {
            problems.add("elasticsearch.urls", "a node is required, as in [\"https://es-1:9200\"]");
        }
        if settings.timeout.0.is_zero() {
            problems.add("elasticsearch.timeout", "must be above zero");
        }
        let nodes: Vec<_> = (settings.urls.iter().enumerate())
            .filter_map(|(at, url)| problems.check(format!("elasticsearch.urls.{at}"), Node::parse(url)))
            .collect();
        Self {
            login: Login::new(settings, nodes.iter().any(Node::is_loopback), problems),
            nodes,
            // Random, so that a fleet does not begin on one node.
            turn: AtomicUsize::new(fastrand::usize(..1 << 16)),
            timeout: settings.timeout.0,
        }
    }

    pub fn name(&self) -> String {
        self.nodes.iter().map(|node| &*node.name).collect::<Vec<_>>().join(", ")
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// How long a write may wait for a lost shard. The server's own minute would time out the whole
    /// request, and so hold up the other indices in it.
    pub fn shard_wait(&self) -> String {
        format!("{}ms", self.timeout.as_millis() / 3)
    }

    /// [`Self::send`] for a blocking thread.
    pub fn call(&self, request: &Request) -> Result<Reply> {
        runtime::call(self.timeout * (self.nodes.len() as u32 + 1), self.send(request))
    }

    /// Any status is a reply. The request must be safe to repeat.
    pub async fn send(&self, request: &Request) -> Result<Reply> {
        let transport = self.login.transport()?;
        let mut headers = request.headers.clone();
        headers.extend(self.login.authorization()?.map(|value| (AUTHORIZATION, value)));
        // No error is made beforehand: under `RUST_BACKTRACE` each one walks the stack.
        let mut answer = None;
        for node in self.nodes_in_turn() {
            match answer.insert(self.ask(node, &transport, request, headers.clone()).await) {
                Ok(Reply { status: status @ 502..=504, .. }) => {
                    node.mark_down(&format_args!("status {status}"))
                }
                Err(error) => node.mark_down(&error.root_cause()),
                Ok(_) => {
                    node.mark_up();
                    break;
                }
            }
        }
        answer.context("no node is configured")?
    }

    /// Nodes that work, by turns, and then the others, from the one that failed longest ago.
    fn nodes_in_turn(&self) -> Vec<&Node> {
        let mut nodes: Vec<_> = self.nodes.iter().collect();
        nodes.rotate_left(self.turn.fetch_add(1, Ordering::Relaxed) % self.nodes.len());
        nodes
            .sort_by_cached_key(|node| node.failed_at.lock().filter(|at| at.elapsed() < self.timeout * REST));
        nodes
    }

    async fn ask(
        &self,
        node: &Node,
        transport: &Transport,
        request: &Request,
        headers: HeaderMap,
    ) -> Result<Reply> {
        let mut url = node.url.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(&request.path);
        let exchange = async {
            // An absolute URL overrides the transport's own choice of node, which is blind to failures.
            let (query, body) = (Some(&request.query), request.body.clone());
            let sent = transport.send(request.method, url.as_str(), headers, query, body, None);
            let response = sent.await.map_err(explain)?;
            let origin = response.url().origin();
            ensure!(
                origin == url.origin(),
                "it redirects to {}, which gets no credentials; if that is the cluster, put it in `urls`",
                origin.ascii_serialization()
            );
            let status = response.status_code().as_u16();
            Ok(Reply { status, body: response.bytes().await.map_err(explain)?, node: node.name.clone() })
        };
        let late = |_| Err(anyhow!("no answer within {}", humantime::format_duration(self.timeout)));
        tokio::time::timeout(self.timeout, exchange).await.unwrap_or_else(late).context(node.name.clone())
    }
}

impl Node {
    /// No message quotes `text`, which may hold a password.
    fn parse(text: &str) -> Result<Self, &'static str> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("not a URL such as https://es-1:9200")?;
        if text.contains('@') {
            return Err("a URL may not hold credentials; use `username` and `password_file`");
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err("a URL may have a path, but no `?` or `#`");
        }
        Ok(Self { name: url.as_str().trim_end_matches('/').into(), url, failed_at: Mutex::new(None) })
    }

    fn mark_down(&self, cause: &dyn std::fmt::Display) {
        if self.failed_at.lock().replace(Instant::now()).is_none() {
            tracing::warn!(node = %self.name, %cause, "a search node is down");
        }
    }

    fn mark_up(&self) {
        if self.failed_at.lock().take().is_some() {
            tracing::info!(node = %self.name, "a search node is back");
        }
    }

    fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
    }
}

/// The cause of a failed exchange, with the remedy where there is one.
fn explain(error: elasticsearch::Error) -> anyhow::Error {
    // The TLS error lies inside two I/O errors, which pass on its text but not its type.
    let cause = anyhow::Error::from(error).root_cause().to_string();
    let remedies = [
        ("UnknownIssuer", "no trusted authority signed the server's certificate; name its CA in `ca_file`"),
        (
            "certificate expired",
            "the server's certificate has expired; renew it, or correct this machine's clock",
        ),
        ("not valid yet", "the server's certificate is not valid yet; correct this machine's clock"),
        ("not valid for name", "the server's certificate is for another name; use that name in `urls`"),
        ("CaUsedAsEndEntity", "the server presents a CA's certificate; give it one that the CA has signed"),
        ("CertificateRequired", "the server wants a client certificate; set `cert_file` and `key_file`"),
        ("CertificateExpired", "the client certificate in `cert_file` has expired; renew it"),
        ("UnknownCA", "the server does not trust the client certificate in `cert_file`"),
        // In TLS 1.3 the server judges the client after the handshake, and its alert can get lost.
        (
            "connection was not ready",
            "the server hung up at once; if it wants a client certificate, check `cert_file`",
        ),
        ("InvalidContentType", "the server does not speak TLS; try http:// in `urls`"),
    ];
    match remedies.iter().find(|(symptom, _)| cause.contains(symptom)) {
        Some((_, remedy)) => anyhow!("{remedy} ({cause})"),
        None => anyhow!(cause),
    }
}

impl Request {
    /// Each step of `path` is escaped.
    pub fn new(method: Method, path: &[&str]) -> Self {
        let agent = HeaderValue::from_static(concat!("logferry/", env!("CARGO_PKG_VERSION")));
        // Filtered replies are small, so compressing them would only cost both sides time.
        let headers = [(USER_AGENT, agent), (ACCEPT_ENCODING, HeaderValue::from_static("identity"))];
        let path = path.iter().map(|step| (*step).to_owned()).collect();
        Self { method, path, query: Vec::new(), headers: headers.into_iter().collect(), body: None }
    }

    pub fn bulk(lines: impl Into<Bytes>) -> Self {
        let mut request = Self { body: Some(lines.into()), ..Self::new(Method::Post, &["_bulk"]) };
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-ndjson"));
        request
    }

    pub fn with(mut self, parameter: &'static str, value: impl Into<String>) -> Self {
        self.query.push((parameter, value.into()));
        self
    }

    pub fn json(self, body: &serde_json::Value) -> Self {
        Self { body: Some(body.to_string().into()), ..self }
    }

    pub fn gzipped(mut self) -> Self {
        self.headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        self
    }
}

impl Reply {
    /// Fails unless the request succeeded. `privilege` is named if the account lacks it.
    pub fn success(&self, privilege: &str) -> Result<&[u8]> {
        ensure!(matches!(self.status, 200..300), self.error(privilege));
        Ok(&self.body)
    }

    pub fn parse<T: DeserializeOwned>(&self, privilege: &str) -> Result<T> {
        let parsed = serde_json::from_slice(self.success(privilege)?).ok();
        parsed.with_context(|| format!("{}: the answer is not Elasticsearch's; check `urls`", self.node))
    }

    pub fn fault(&self) -> Option<Fault<'_>> {
        #[derive(Deserialize)]
        struct Failure<'a> {
            #[serde(borrow)]
            error: Fault<'a>,
        }
        serde_json::from_slice(&self.body).ok().map(|failure: Failure| failure.error)
    }

    /// The account may not make this request, or a proxy lets only writes through.
    pub fn is_denied(&self) -> bool {
        matches!(self.status, 403 | 405)
    }

    pub fn is_fault(&self, kind: &str) -> bool {
        self.fault().is_some_and(|fault| fault.kind == kind)
    }

    pub fn error(&self, privilege: &str) -> anyhow::Error {
        let Self { node, status, .. } = self;
        let fault = self.fault().map(|fault| format!(", {fault}")).unwrap_or_default();
        match status {
            401 => anyhow!("{node}: status 401, the login was refused; check the password or the API key"),
            403 if !self.is_fault("cluster_block_exception") => {
                anyhow!("{node}: status 403{fault}; the account needs the `{privilege}` privilege")
            }
            _ => anyhow!("{node}: status {status}{fault}"),
        }
    }
}
