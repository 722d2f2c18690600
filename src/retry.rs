//! Jittered exponential backoff. The only module that knows the `backoff` crate.

use std::time::{Duration, Instant};

use anyhow::Result;
use backoff::backoff::Backoff as _;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};

use crate::error::is_refusal;

const FIRST_DELAY: Duration = Duration::from_millis(100);
/// Short, so that an output resumes soon after its server does.
const LONGEST_DELAY: Duration = Duration::from_secs(8);
const BRIEF_ATTEMPTS: usize = 3;

/// A series of growing delays that never ends.
pub struct Backoff(ExponentialBackoff);

impl Default for Backoff {
    fn default() -> Self {
        Self(
            ExponentialBackoffBuilder::new()
                .with_initial_interval(FIRST_DELAY)
                .with_multiplier(2.0)
                .with_max_interval(LONGEST_DELAY)
                .with_max_elapsed_time(None)
                .build(),
        )
    }
}

impl Backoff {
    pub fn next_delay(&mut self) -> Duration {
        self.0.next_backoff().unwrap_or(LONGEST_DELAY)
    }
}

/// `period` less up to a tenth, so that a fleet that started together does not flush together.
pub fn jittered(period: Duration) -> Duration {
    period.mul_f64(1.0 - fastrand::f64() / 10.0)
}

/// Rides out a blip in one repeatable step. Longer trouble goes to the caller's own backoff.
pub fn briefly<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    let mut backoff = Backoff::default();
    for _ in 1..BRIEF_ATTEMPTS {
        match step() {
            Err(error) if !is_refusal(&error) => std::thread::sleep(backoff.next_delay()),
            done => return done,
        }
    }
    step()
}

/// Repeats a step that a one-shot run cannot start without, for as long as its `--timeout` allows.
pub fn patiently<T>(patience: Duration, mut step: impl FnMut() -> Result<T>) -> Result<T> {
    let (started, mut backoff) = (Instant::now(), Backoff::default());
    loop {
        match step() {
            Err(error) if !is_refusal(&error) && started.elapsed() < patience => {
                tracing::warn!(error = format!("{error:#}"), "trying again");
                std::thread::sleep(backoff.next_delay());
            }
            done => return done,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_to_a_cap_and_the_series_has_no_time_limit() {
        let mut backoff = Backoff::default();
        assert_eq!(backoff.0.max_elapsed_time, None);
        let delays: Vec<_> = (0..100).map(|_| backoff.next_delay()).collect();
        assert!(delays[0] < FIRST_DELAY * 2);
        assert!((LONGEST_DELAY / 2..LONGEST_DELAY * 2).contains(&delays[99]));
        assert_ne!(delays[98], delays[99], "delays are jittered");
    }

    #[test]
    fn flushes_are_spread_and_never_late() {
        let periods: Vec<_> = (0..100).map(|_| jittered(Duration::from_secs(300)).as_secs_f64()).collect();
        assert!(periods.iter().all(|period| (270.0..=300.0).contains(period)));
        assert!(periods.iter().any(|period| (period - periods[0]).abs() > 5.0));
    }

    #[test]
    fn a_blip_is_retried_and_a_refusal_is_not() {
        let mut calls = 0;
        let healed = briefly(|| {
            calls += 1;
            anyhow::ensure!(calls > 1, "blip");
            Ok(calls)
        });
        assert_eq!(healed.unwrap(), 2);

        let refused: Result<()> = briefly(|| {
            calls += 1;
            crate::refuse!("never")
        });
        assert!(refused.is_err());
        assert_eq!(calls, 3);
    }
}
