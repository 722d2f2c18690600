//! Lets one process at a time publish for a host's pipeline, and tells each when another has.
//!
//! Abstract sockets need no file, so the lock holds between any users and sandboxes that share the
//! network namespace, outlives `state_dir`, and goes with its process.

use std::io::{self, ErrorKind};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

/// The most processes that can take turns at one pipeline.
const INBOXES: u32 = 64;
const POLL: Duration = Duration::from_millis(10);

pub struct Lock {
    key: u64,
    /// Bound on first use. Anyone who takes the lock, or waits for it, knocks at every other inbox.
    inbox: Option<(u32, UnixDatagram)>,
    held: Option<(UnixDatagram, Instant)>,
    was_knocked: bool,
    /// When we let go with someone waiting, who must get to poll before we try again.
    given_up: Option<Instant>,
}

impl Lock {
    pub fn new(key: u64) -> Self {
        Self { key, inbox: None, held: None, was_knocked: false, given_up: None }
    }

    /// Takes the lock unless we hold it. Returns whether anyone may have held it since we last did.
    pub fn acquire(&mut self, patience: Duration) -> Result<bool> {
        if self.held.is_some() {
            return Ok(false);
        }
        if self.inbox.is_none() {
            let inbox = (0..INBOXES)
                .find_map(|index| Some(self.bind(Some(index)).transpose()?.map(|socket| (index, socket))));
            self.inbox = Some(inbox.context("too many logferry processes are shipping this pipeline")??);
        }
        if let Some(given_up) = self.given_up.take() {
            std::thread::sleep((POLL * 3).saturating_sub(given_up.elapsed()).min(patience));
        }
        let started = Instant::now();
        let socket = loop {
            let socket = self.bind(None)?;
            self.knock()?;
            match socket {
                Some(socket) => break socket,
                None if started.elapsed() >= patience => {
                    bail!("another logferry on this machine is publishing this pipeline")
                }
                None => std::thread::sleep(POLL),
            }
        };
        self.held = Some((socket, Instant::now()));
        self.listen();
        Ok(std::mem::take(&mut self.was_knocked))
    }

    /// Whether we have held the lock for `turn` and someone is waiting.
    pub fn is_wanted_after(&mut self, turn: Duration) -> bool {
        self.listen();
        self.was_knocked && self.held.as_ref().is_some_and(|(_, since)| since.elapsed() >= turn)
    }

    pub fn release(&mut self) {
        self.listen();
        if self.held.take().is_some() && self.was_knocked {
            self.given_up = Some(Instant::now());
        }
    }

    fn listen(&mut self) {
        while self.inbox.as_ref().is_some_and(|(_, inbox)| inbox.recv(&mut [0]).is_ok()) {
            self.was_knocked = true;
        }
    }

    fn knock(&self) -> Result<()> {
        let Some((own, _)) = &self.inbox else { return Ok(()) };
        // Unread knocks count against their sender's buffer, so a fresh sender is never stuck.
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        for index in (0..INBOXES).filter(|index| index != own) {
            match socket.send_to_addr(&[0], &self.address(Some(index))?) {
                // Nobody is there, or has unread knocks already.
                Err(error)
                    if matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::WouldBlock) => {}
                sent => drop(sent.context("cannot signal another logferry")?),
            }
        }
        Ok(())
    }

    fn bind(&self, inbox: Option<u32>) -> Result<Option<UnixDatagram>> {
        match UnixDatagram::bind_addr(&self.address(inbox)?) {
            Ok(socket) => Ok(Some(socket.set_nonblocking(true).map(|()| socket)?)),
            Err(error) if error.kind() == ErrorKind::AddrInUse => Ok(None),
            Err(error) => Err(error).context("cannot bind the pipeline's lock, an abstract Unix socket"),
        }
    }

    fn address(&self, inbox: Option<u32>) -> io::Result<SocketAddr> {
        let inbox = inbox.map(|index| format!("/{index}")).unwrap_or_default();
        SocketAddr::from_abstract_name(format!("logferry/{:016x}{inbox}", self.key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holders_exclude_each_other_and_learn_of_each_other() {
        let key = u64::from(std::process::id());
        let (mut first, mut second) = (Lock::new(key), Lock::new(key));
        assert!(!first.acquire(Duration::ZERO).unwrap());
        first.release();
        assert!(!first.acquire(Duration::ZERO).unwrap(), "nobody came between");
        assert!(!first.is_wanted_after(Duration::ZERO));

        assert!(second.acquire(Duration::ZERO).is_err());
        assert!(first.is_wanted_after(Duration::ZERO));
        first.release();
        second.acquire(Duration::ZERO).unwrap();
        second.release();
        assert!(first.acquire(Duration::ZERO).unwrap(), "the second came between");
    }
}
