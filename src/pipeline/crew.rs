//! The threads of the running pipelines, and stopping them in order.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::journal::COMPLETE;
use super::shipper::{HIVE, Shipper};
use super::worker::{Bell, Post, Shift};

#[derive(Default)]
pub struct Crew {
    /// Each with the name of its pipeline.
    shifts: Vec<(String, Shift)>,
}

impl Crew {
    /// Starts the outputs' workers, which ring `rested` whenever they have nothing to do at once.
    pub fn start(shippers: &[Arc<Shipper>], rested: Option<&Arc<Bell>>) -> Result<Self> {
        let mut crew = Self::default();
        for shipper in shippers {
            for post in shipper.posts() {
                crew.shifts.push((shipper.run.plan.name.clone(), Shift::start(post, rested.cloned())?));
            }
        }
        Ok(crew)
    }

    pub fn add(&mut self, pipeline: &str, post: Post) -> Result<()> {
        self.shifts.push((pipeline.to_owned(), Shift::start(post, None)?));
        Ok(())
    }

    /// Names a worker that has died, or has been in one step for longer than `limit`.
    pub fn stuck(&self, limit: Duration) -> Option<String> {
        let (pipeline, shift) = self.shifts.iter().find(|(_, shift)| shift.is_stuck(limit))?;
        let fate = if shift.has_ended() { "died" } else { "hung" };
        Some(format!("the {} thread of pipeline `{pipeline}` has {fate}", shift.role))
    }

    /// Publishes what is open, then registers and records it. Returns whether all that was done within `patience`.
    pub fn stop(&self, patience: Duration) -> bool {
        let started = Instant::now();
        let (registrars, others): (Vec<_>, Vec<_>) = self
            .shifts
            .iter()
            .map(|(_, shift)| shift)
            .partition(|shift| [HIVE, COMPLETE].contains(&shift.role));
        let stop = |shifts: Vec<&Shift>, deadline| {
            shifts.iter().for_each(|shift| shift.ask_to_stop());
            shifts.iter().filter(|shift| !shift.wait(deadline)).count() == 0
        };
        stop(others, started + patience * 3 / 4) & stop(registrars, started + patience)
    }
}
