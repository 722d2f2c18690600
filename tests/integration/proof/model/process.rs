//! A service or a backfill made of the real pipeline code, whose threads the schedule steps by hand.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use logferry::forms::backfill::{self, Request};
use logferry::forms::setup::Setup;
use logferry::pipeline::run::{Form, Now, Run};
use logferry::pipeline::shipper::Shipper;
use logferry::pipeline::worker::Post;
use logferry::prune::{Action, Round};
use parking_lot::Mutex;

use super::outputs::{Link, Servers};

pub struct Process {
    pub shipper: Arc<Shipper>,
    pub posts: Vec<Post>,
    pub link: Link,
}

impl Process {
    pub fn service(setup: &mut Setup, servers: &Arc<Mutex<Servers>>, now: Now) -> Self {
        let link = connect(setup, servers);
        let run = Run::new(&setup.agent, setup.chosen[0].clone(), Form::Service);
        Self::new(Shipper::resume(&run, now.wall).unwrap(), link)
    }

    pub fn backfill(
        setup: &mut Setup,
        servers: &Arc<Mutex<Servers>>,
        days: &RangeInclusive<i64>,
        now: Now,
    ) -> Self {
        let link = connect(setup, servers);
        let days = format!("2026-03-{}..2026-03-{}", 14 + days.start(), 14 + days.end()).parse().unwrap();
        let request =
            Request { days, files: &[], overwrite: false, is_other_host: false, timeout: Default::default() };
        Self::new(backfill::prepare(setup, &request, now.wall).unwrap().remove(0), link)
    }

    fn new(shipper: Arc<Shipper>, link: Link) -> Self {
        Self { posts: shipper.posts(), shipper, link }
    }

    pub fn step_all(&mut self, now: Now) {
        self.posts.iter_mut().for_each(|post| _ = post.worker.step(now));
    }

    pub fn prune(&self, now: Now) {
        Round::new(std::slice::from_ref(&self.shipper), &[], now.wall).decide_all(Action::Delete);
    }

    pub fn die_after(&self, calls: i64) {
        self.link.calls_left.store(calls, Ordering::Relaxed);
    }

    /// As on SIGTERM, unless it dies first.
    pub fn stop(mut self, now: Now) {
        self.posts.iter_mut().for_each(|post| post.worker.finish(now));
        if !self.link.is_dead() {
            self.shipper.save();
        }
    }

    pub fn is_drained(&self) -> bool {
        self.shipper.logs().iter().all(|log| log.state().is_drained())
            && self.shipper.hive.iter().all(|(unregistered, _)| unregistered.count() == 0)
    }
}

fn connect(setup: &mut Setup, servers: &Arc<Mutex<Servers>>) -> Link {
    let link = Link { servers: servers.clone(), calls_left: Arc::new(AtomicI64::new(i64::MAX)) };
    let plan = &mut setup.chosen[0];
    let warehouse = plan.warehouse.as_mut().unwrap();
    warehouse.store = Arc::new(link.clone());
    warehouse.metastore = Some(Arc::new(link.clone()));
    plan.search.as_mut().unwrap().client = Arc::new(link.clone());
    link
}
