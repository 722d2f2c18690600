//! Runs the pieces of one file in parallel and returns their results in order.
//!
//! The caller is one of the threads. When the others have enough to do, it takes the next piece itself,
//! so no core waits and none is fought over.

use std::collections::VecDeque;
use std::sync::LazyLock;

use anyhow::Result;
use tokio::sync::Semaphore;

use crate::pool::{Pool, Task};

/// More threads than this only wait for the parser, and each holds a few MiB.
pub const MOST_THREADS: usize = 4;
/// For each helper: so many that it does not run out while the caller works on one.
const PIECES: usize = 3;

/// A pool of each size, shared by all files.
static HELPERS: LazyLock<[Pool; MOST_THREADS - 1]> =
    LazyLock::new(|| std::array::from_fn(|index| Pool::new("compress", index + 1)));

/// How many jobs of one kind all files together may have waiting or running, which bounds their memory.
pub type Seats = Semaphore;

pub struct Jobs<T> {
    helpers: usize,
    seats: &'static Seats,
    /// Oldest first.
    undelivered: VecDeque<Task<T>>,
}

impl<T: Send + 'static> Jobs<T> {
    pub fn new(threads: usize, seats: &'static Seats) -> Self {
        Self { helpers: threads.clamp(1, MOST_THREADS) - 1, seats, undelivered: VecDeque::new() }
    }

    /// Gives `job` to a helper, or runs it here.
    pub fn start(&mut self, job: impl FnOnce() -> Result<T> + Send + 'static) -> Result<()> {
        let unfinished = self.undelivered.iter().filter(|task| !task.is_finished()).count();
        let has_room = unfinished < PIECES * self.helpers;
        self.undelivered.push_back(match has_room.then(|| self.seats.try_acquire().ok()).flatten() {
            Some(seat) => HELPERS[self.helpers - 1].start(move || {
                let _seat = seat;
                job()
            }),
            None => Task::Done(Ok(job()?)),
        });
        Ok(())
    }

    /// Gives `done` the results that are ready, and waits if too many are not. A result takes memory
    /// that no seat accounts for, so call this whenever there is a sink.
    pub fn collect(&mut self, done: &mut dyn FnMut(T) -> Result<()>) -> Result<()> {
        self.deliver(2 * PIECES * self.helpers, done)
    }

    /// Runs `job` on this thread, and gives `done` every outstanding result, then the job's.
    pub fn finish(
        &mut self,
        job: impl FnOnce() -> Result<T>,
        done: &mut dyn FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.collect(done)?;
        let last = job()?;
        self.deliver(0, done)?;
        done(last)
    }

    /// Waits only while more than `most` are undelivered.
    fn deliver(&mut self, most: usize, done: &mut dyn FnMut(T) -> Result<()>) -> Result<()> {
        while let is_over = self.undelivered.len() > most
            && let Some(oldest) = self.undelivered.pop_front_if(|oldest| is_over || oldest.is_finished())
        {
            done(oldest.wait()?)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    #[test]
    fn results_keep_their_order_and_a_file_with_no_seat_works_on_its_callers_thread() {
        static SEATS: Seats = Seats::const_new(2);
        let (release_first, first_may_end) = mpsc::channel();
        let (release_second, second_may_end) = mpsc::channel();
        let (mut busy, mut other) = (Jobs::new(4, &SEATS), Jobs::new(4, &SEATS));
        let mut results = Vec::new();
        let mut done = |result| {
            results.push(result);
            Ok(())
        };
        busy.start(move || Ok(first_may_end.recv().map(|()| "first")?)).unwrap();
        let second = move || {
            second_may_end.recv()?;
            release_first.send(())?;
            Ok("second")
        };
        busy.start(second).unwrap();
        busy.collect(&mut done).unwrap();
        let caller = thread::current().id();
        other.start(move || Ok(if thread::current().id() == caller { "here" } else { "away" })).unwrap();
        other.collect(&mut done).unwrap();
        release_second.send(()).unwrap();
        busy.finish(|| Ok("last"), &mut done).unwrap();
        assert_eq!(results, ["here", "first", "second", "last"]);
        assert_eq!(SEATS.available_permits(), 2);
    }
}
