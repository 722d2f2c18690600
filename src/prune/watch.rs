//! The service's pruning, on a thread of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Action, Round, Stay};
use crate::pipeline::plan::Plan;
use crate::pipeline::run::Now;
use crate::pipeline::shipper::Shipper;
use crate::pipeline::worker::{Flag, Post, Worker};
use crate::source::log::{Log, LogId, Whereabouts};

const EVERY: Duration = Duration::from_secs(2);
/// After this long, a step ends, so that the thread is seen to be alive.
const STEP: Duration = Duration::from_secs(20);
/// A file that stays is asked about again after this many times as long as the asking took.
const SHARE: u32 = 200;
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
const LONGEST_WAIT_FOR_OUTPUT: Duration = Duration::from_secs(300);

pub struct Watch {
    running: Vec<Arc<Shipper>>,
    plans: Vec<Plan>,
    is_cancelled: Arc<Flag>,
    kept: HashMap<LogId, Kept>,
}

struct Kept {
    stay: Stay,
    ask_at: Instant,
    times: u32,
}

impl Watch {
    /// Once `is_cancelled` is raised, nothing more is deleted.
    pub fn post(running: &[Arc<Shipper>], plans: &[Plan], is_cancelled: Arc<Flag>) -> Post {
        let watch =
            Self { running: running.to_vec(), plans: plans.to_vec(), is_cancelled, kept: HashMap::new() };
        Post { role: "prune", worker: Box::new(watch), inbox: Arc::default() }
    }
}

impl Worker for Watch {
    fn step(&mut self, now: Now) -> Option<Instant> {
        let mut round = Round::new(&self.running, &self.plans, now.wall).until(&self.is_cancelled);
        let (mut earlier, started) = (std::mem::take(&mut self.kept), Instant::now());
        for shipper in &self.running {
            let Some(after) = shipper.run.plan.prune_after() else { continue };
            let is_old = |log: &&Arc<Log>| {
                let holder = &log.state().holder;
                holder.whereabouts == Whereabouts::Present && holder.stamp.quiet_for(now.wall) > after
            };
            let mut overdue = 0;
            for log in shipper.logs().iter().filter(is_old) {
                let mut kept = earlier.remove(&log.id);
                if kept.as_ref().is_none_or(|kept| kept.ask_at <= now.instant) && started.elapsed() < STEP {
                    let asked = Instant::now();
                    let stay = round.prune(shipper, log, Action::Delete).err();
                    kept = stay.map(|stay| Kept::after(stay, kept, asked.elapsed(), log, now));
                }
                overdue += i64::from(kept.as_ref().is_some_and(|kept| !matches!(kept.stay, Stay::NotDue(_))));
                self.kept.extend(kept.map(|kept| (log.id, kept)));
            }
            shipper.run.metrics.files_overdue.set(overdue);
        }
        Some(now.instant + EVERY)
    }

    fn finish(&mut self, _: Now) {}
}

impl Kept {
    fn after(stay: Stay, earlier: Option<Kept>, cost: Duration, log: &Log, now: Now) -> Self {
        let (times, is_news) = earlier.map_or((0, true), |earlier| (earlier.times + 1, earlier.stay != stay));
        let wait = match &stay {
            Stay::Lacking(reason) => {
                if is_news {
                    tracing::warn!(path = log.path(), reason, "keeping a file that is old enough to prune");
                }
                (cost * SHARE).max(EVERY * 2u32.pow(times.min(16))).min(LONGEST_WAIT)
            }
            Stay::Waiting(_) => (cost * (SHARE / 10)).min(LONGEST_WAIT_FOR_OUTPUT),
            Stay::NotDue(_) => (EVERY * times).min(LONGEST_WAIT_FOR_OUTPUT),
        };
        Self { stay, ask_at: now.instant + cost + wait, times }
    }
}
