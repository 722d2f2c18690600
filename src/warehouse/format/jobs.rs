//! Runs the pieces of one file in parallel and returns their results in order.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

use crate::pool::{Pool, Task};

/// More threads than this only wait for the parser, and each holds a few MiB.
pub const MOST_THREADS: usize = 4;
/// Pieces that wait for a thread, so that none idles while the parser waits for a core or the store.
const QUEUED: usize = 2;

/// A pool of each size, shared by all files.
static POOLS: LazyLock<[Pool; MOST_THREADS]> =
    LazyLock::new(|| std::array::from_fn(|index| Pool::new("compress", index + 1)));

/// How many jobs of one kind all files together may have waiting or running, which bounds their memory.
pub struct Seats {
    free: AtomicUsize,
}

/// Freed when dropped.
struct Seat(&'static Seats);

impl Seats {
    pub const fn new(count: usize) -> Self {
        Self { free: AtomicUsize::new(count) }
    }

    fn take(&'static self) -> Option<Seat> {
        let taken = self.free.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |free| free.checked_sub(1));
        taken.ok().map(|_| Seat(self))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.free.fetch_add(1, Ordering::Relaxed);
    }
}

pub struct Jobs<T> {
    threads: usize,
    seats: &'static Seats,
    /// Oldest first, and never more than `threads` and `QUEUED`.
    running: VecDeque<Task<T>>,
}

impl<T: Send + 'static> Jobs<T> {
    pub fn new(threads: usize, seats: &'static Seats) -> Self {
        Self { threads: threads.min(MOST_THREADS), seats, running: VecDeque::new() }
    }

    /// Starts `job` once there is room, or runs it here if other files have every seat.
    /// Earlier results go to `done`.
    pub fn start(
        &mut self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
        done: &mut dyn FnMut(T) -> Result<()>,
    ) -> Result<()> {
        if self.threads <= 1 {
            return self.run_here(job, done);
        }
        while self.running.len() >= self.threads + QUEUED
            || self.running.front().is_some_and(Task::is_finished)
        {
            self.deliver_oldest(done)?;
        }
        let seat = loop {
            match self.seats.take() {
                Some(seat) => break seat,
                None if self.running.is_empty() => return self.run_here(job, done),
                None => self.deliver_oldest(done)?,
            }
        };
        self.running.push_back(POOLS[self.threads - 1].start(move || {
            let _seat = seat;
            job()
        })?);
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
        done(oldest.wait()?)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    #[test]
    fn results_keep_their_order_and_a_file_with_no_seat_works_on_its_callers_thread() {
        static SEATS: Seats = Seats::new(2);
        let (release_first, first_may_end) = mpsc::channel();
        let (release_second, second_may_end) = mpsc::channel();
        let (mut busy, mut other) = (Jobs::new(4, &SEATS), Jobs::new(4, &SEATS));
        let mut results = Vec::new();
        let mut done = |result| {
            results.push(result);
            Ok(())
        };
        busy.start(move || Ok(first_may_end.recv().map(|()| "first")?), &mut done).unwrap();
        let second = move || {
            second_may_end.recv()?;
            release_first.send(())?;
            Ok("second")
        };
        busy.start(second, &mut done).unwrap();
        let caller = thread::current().id();
        other
            .start(move || Ok(if thread::current().id() == caller { "here" } else { "away" }), &mut done)
            .unwrap();
        release_second.send(()).unwrap();
        busy.run_here(|| Ok("last"), &mut done).unwrap();
        assert_eq!(results, ["here", "first", "second", "last"]);
        assert_eq!(SEATS.free.load(Ordering::Relaxed), 2);
    }
}
