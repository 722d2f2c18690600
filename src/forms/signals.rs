//! SIGTERM and Ctrl-C ask for an orderly stop, and a second Ctrl-C ends the process at once.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

use crate::pipeline::worker::{Bell, Flag};
use crate::runtime;

#[derive(Default)]
pub struct Signals {
    pub stop: Flag,
    pub hangup: Flag,
    pub bell: Arc<Bell>,
}

impl Signals {
    pub fn listen() -> Result<Arc<Self>> {
        let _inside = runtime::handle().enter();
        let listen = |kind| signal(kind).context("cannot listen for signals");
        let mut terminate = listen(SignalKind::terminate())?;
        let mut interrupt = listen(SignalKind::interrupt())?;
        let mut hangup = listen(SignalKind::hangup())?;
        let signals = Arc::<Self>::default();
        let own = signals.clone();
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    _ = terminate.recv() => own.stop.raise(),
                    _ = hangup.recv() => own.hangup.raise(),
                    _ = interrupt.recv() => {
                        if own.stop.is_raised() {
                            std::process::exit(130);
                        }
                        own.stop.raise();
                    }
                }
                own.bell.ring();
            }
        });
        Ok(signals)
    }
}
