//! Runs the pieces of one file in parallel and returns their results in order.
//!
//! Each piece gets a thread of its own: a piece takes milliseconds, so a pool would save nothing,
//! and no thread outlives its work.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};

/// The most input that all files together may have on other threads. Past it, callers do the work.
const BUDGET: usize = 24 << 20;

static SPENT: AtomicUsize = AtomicUsize::new(0);

/// A part of the budget, returned when dropped.
struct Share(usize);

impl Share {
    fn take(bytes: usize) -> Option<Self> {
        let before = SPENT.fetch_add(bytes, Ordering::Relaxed);
        Some(Self(bytes)).filter(|_| before + bytes <= BUDGET)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        SPENT.fetch_sub(self.0, Ordering::Relaxed);
    }
}

pub struct Jobs<T> {
    threads: usize,
    /// Oldest first, and never more than `threads`.
    running: VecDeque<JoinHandle<Result<T>>>,
}

impl<T: Send + 'static> Jobs<T> {
    pub fn new(threads: usize) -> Self {
        Self { threads, running: VecDeque::new() }
    }

    /// Starts `job`, which holds `bytes` of input, once there is room. Earlier results go to `done`.
    pub fn start(
        &mut self,
        bytes: usize,
        job: impl FnOnce() -> Result<T> + Send + 'static,
        done: &mut dyn FnMut(T) -> Result<()>,
    ) -> Result<()> {
        if self.threads <= 1 {
            return self.run_here(job, done);
        }
        while self.running.len() >= self.threads || self.running.front().is_some_and(JoinHandle::is_finished)
        {
            self.deliver_oldest(done)?;
        }
        let share = loop {
            match Share::take(bytes) {
                Some(share) => break share,
                None if self.running.is_empty() => return self.run_here(job, done),
                None => self.deliver_oldest(done)?,
            }
        };
        let thread = std::thread::Builder::new().name("compress".to_owned()).spawn(move || {
            let _share = share;
            job()
        });
        self.running.push_back(thread.context("cannot start a thread to compress a file; lower `threads`")?);
        Ok(())
    }

    /// Runs `job` on this thread, and gives `done` every outstanding result, then the job's.
    pub fn run_here(
        &mut self,
        job: impl FnOnce() -> Result<T>,
        done: &mut dyn FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let last = job()?;
        while !self.running.is_empty() {
            self.deliver_oldest(done)?;
        }
        done(last)
    }

    fn deliver_oldest(&mut self, done: &mut dyn FnMut(T) -> Result<()>) -> Result<()> {
        let Some(oldest) = self.running.pop_front() else { return Ok(()) };
        done(oldest.join().map_err(|_| anyhow!("a thread that compresses a file panicked"))??)
    }
}
