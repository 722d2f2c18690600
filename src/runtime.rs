//! The tokio runtime that does the networking for the pipelines' blocking threads.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::runtime::{Builder, Handle, Runtime};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("network")
        .enable_all()
        .build()
        .expect("the process can start a thread and an event queue")
});

pub fn handle() -> &'static Handle {
    RUNTIME.handle()
}

/// Runs one remote call from a blocking thread. Past `deadline` its outcome is unknown.
pub fn call<T>(deadline: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    handle()
        .block_on(async { tokio::time::timeout(deadline, work).await })
        .map_err(|_| anyhow!("no answer within {}", humantime::format_duration(deadline)))?
}
