//! Takes a call to whichever metastore answers. Every call must be safe to repeat.
//!
//! A metastore spends a thread on each open connection, and by default has a thousand. So a connection
//! is kept only through a burst of calls, and a fleet of any size holds few.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use parking_lot::Mutex;

use super::connection::Connection;
use super::endpoint::Endpoint;
use super::socket::Deadline;
use super::thrift::{Message, Struct};

const LONGEST_IDLE: Duration = Duration::from_secs(10);

pub struct Session {
    pub endpoint: Endpoint,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The index of the address to try first.
    current: usize,
    /// A connection to that address, and when it last answered.
    open: Option<(Connection, Instant)>,
    has_closer: bool,
}

impl Session {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, state: Arc::default() }
    }

    /// Gives each metastore one turn of at most `timeout`, starting with the one that last answered.
    pub fn call(&self, method: &str, arguments: &Struct) -> Result<Message> {
        let mut state = self.state.lock();
        let mut failures = Vec::new();
        for _ in &self.endpoint.addresses {
            let deadline = Deadline::after(self.endpoint.timeout);
            match self.call_current(&mut state, method, arguments, deadline) {
                Ok((connection, reply)) => {
                    if !failures.is_empty() {
                        tracing::warn!(failed = failures.join("; "), "moved on to another metastore");
                    }
                    state.open = Some((connection, Instant::now()));
                    if !std::mem::replace(&mut state.has_closer, true) {
                        crate::runtime::handle().spawn(close_when_idle(Arc::downgrade(&self.state)));
                    }
                    return Ok(reply);
                }
                Err(error) => {
                    failures.push(format!("metastore {}: {error:#}", self.endpoint.addresses[state.current]));
                    state.current = (state.current + 1) % self.endpoint.addresses.len();
                }
            }
        }
        bail!(failures.join("; "))
    }

    fn call_current(
        &self,
        state: &mut State,
        method: &str,
        arguments: &Struct,
        deadline: Deadline,
    ) -> Result<(Connection, Message)> {
        if let Some((mut kept, _)) = state.open.take() {
            match kept.call(method, arguments, deadline) {
                Ok(reply) => return Ok((kept, reply)),
                Err(error) => tracing::debug!(%error, "the kept metastore connection failed; reconnecting"),
            }
        }
        let mut fresh = Connection::open(&self.endpoint.addresses[state.current], &self.endpoint, deadline)?;
        let reply = fresh.call(method, arguments, deadline)?;
        Ok((fresh, reply))
    }
}

async fn close_when_idle(state: Weak<Mutex<State>>) {
    loop {
        tokio::time::sleep(LONGEST_IDLE / 2).await;
        let Some(state) = state.upgrade() else { return };
        if let Some(mut state) = state.try_lock()
            && state.open.as_ref().is_none_or(|(_, used)| used.elapsed() >= LONGEST_IDLE)
        {
            state.open = None;
            state.has_closer = false;
            return;
        }
    }
}
