//! A bounded number of threads for blocking work. They start on demand, and end when idle.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

/// Dropping it waits for no work.
pub struct Pool(Option<Runtime>);

/// Work that goes on even if this is dropped.
pub enum Task<T> {
    Done(Result<T>),
    UnderWay(JoinHandle<Result<T>>),
}

impl Pool {
    pub fn new(name: &str, threads: usize) -> Self {
        let runtime = Builder::new_current_thread().max_blocking_threads(threads).thread_name(name).build();
        Self(Some(runtime.expect("a runtime with no drivers asks nothing of the system")))
    }

    /// Work starts in the order that it was given.
    pub fn start<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Task<T> {
        // The library panics where the system refuses it a thread.
        match catch_unwind(AssertUnwindSafe(|| Some(self.0.as_ref()?.spawn_blocking(work)))) {
            Ok(Some(handle)) => Task::UnderWay(handle),
            _ => Task::Done(Err(anyhow!(
                "cannot start a thread; raise the limit on tasks, or lower `threads`"
            ))),
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl<T> Task<T> {
    pub fn is_finished(&self) -> bool {
        match self {
            Self::Done(_) => true,
            Self::UnderWay(handle) => handle.is_finished(),
        }
    }

    pub fn wait(self) -> Result<T> {
        match self {
            Self::Done(result) => result,
            Self::UnderWay(handle) => {
                futures::executor::block_on(handle).context("a helping thread failed")?
            }
        }
    }
}
