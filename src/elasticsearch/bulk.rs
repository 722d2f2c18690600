//! One round of delivery. It ends within a bounded time, and of documents with the same id the last
//! that the index will take is the one that stays, however requests are cut, retried or overtaken.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::admission::probe;
use super::batch::OnConflict;
use super::cluster::{Reply, Request};
use super::reply::{self, Item, Outcome};
use super::throttle::SMALLEST_REQUEST;
use super::{Batch, Client, Delivery, Verdict};
use crate::retry::Backoff;
use crate::runtime;

const PASSES: usize = 4;
/// In timeouts: enough to wait out a hung node and still be served by the next.
const ROUND_DEADLINE: u32 = 3;

pub(super) fn deliver(client: &Client, batch: &Batch, body: &Bytes) -> Delivery {
    let late = format!("{} did not take the batch in time", client.cluster.name());
    let mut round = Round {
        client,
        batch,
        body,
        delivery: Delivery { verdicts: vec![Verdict::Failed(late.into()); batch.len()], retries: 0 },
        again: Vec::new(),
        suspects: Vec::new(),
        halt: None,
        is_calm: true,
    };
    let finished = runtime::call(client.cluster.timeout() * ROUND_DEADLINE, async {
        round.run().await;
        Ok(())
    });
    match finished {
        Err(_) => client.throttle.lock().shrink(batch.bytes()),
        Ok(()) if round.is_calm => client.throttle.lock().grow(),
        Ok(()) => {}
    }
    round.delivery
}

struct Round<'a> {
    client: &'a Client,
    batch: &'a Batch,
    body: &'a Bytes,
    /// True at every await, since the deadline can strike at any: a verdict is `Failed` until known.
    delivery: Delivery,
    /// Documents for the next pass.
    again: Vec<usize>,
    /// Documents that are held until their index is seen to work, with the reason to refuse each then.
    suspects: Vec<(usize, Arc<str>)>,
    /// Set when a whole request fails. The pass then starts no more.
    halt: Option<Halt>,
    is_calm: bool,
}

#[derive(Clone)]
struct Halt {
    reason: Arc<str>,
    may_pass: bool,
}

impl Round<'_> {
    async fn run(&mut self) {
        let mut waiting = self.admitted().await;
        while !waiting.is_empty() {
            let (latest, superseded) = split_superseded(self.batch, waiting);
            self.send(latest).await;
            self.judge_suspects().await;
            waiting = Vec::new();
            for (earlier, later) in superseded {
                match &self.delivery.verdicts[later] {
                    Verdict::Refused(_) => waiting.push(earlier),
                    shared => self.delivery.verdicts[earlier] = shared.clone(),
                }
            }
        }
    }

    /// The documents whose index may be written to. The rest get their verdict here.
    async fn admitted(&mut self) -> Vec<usize> {
        let batch = self.batch;
        let indices: HashSet<_> = batch.indices().iter().collect();
        let barred = self.client.admission.admit(&self.client.cluster, indices).await;
        let mut admitted: Vec<_> = (0..batch.len()).collect();
        if !barred.is_empty() {
            admitted.retain(|at| {
                let verdict = barred.get(batch.index(*at));
                verdict.inspect(|verdict| self.delivery.verdicts[*at] = (*verdict).clone()).is_none()
            });
        }
        admitted
    }

    async fn send(&mut self, mut pending: Vec<usize>) {
        let mut backoff = Backoff::default();
        for pass in 1..=PASSES {
            self.pass(&pending, pass > 1).await;
            let pushed_bytes = self.size(&pending);
            pending = std::mem::take(&mut self.again);
            if pending.is_empty() {
                return;
            }
            pending.sort_unstable();
            self.is_calm = false;
            self.client.throttle.lock().shrink(pushed_bytes);
            if pass < PASSES {
                tokio::time::sleep(backoff.next_delay()).await;
            }
        }
    }

    async fn pass(&mut self, pending: &[usize], is_retry: bool) {
        let (client, batch, body) = (self.client, self.batch, self.body);
        let mut queue = VecDeque::from([pending]);
        let mut in_flight = FuturesUnordered::new();
        loop {
            let throttle = *client.throttle.lock();
            while self.halt.is_none()
                && in_flight.len() < throttle.lanes()
                && let Some(documents) = queue.pop_front()
            {
                let (chosen, rest) = documents.split_at(fitting(batch, documents, throttle.request_bytes()));
                if !rest.is_empty() {
                    queue.push_front(rest);
                }
                self.delivery.retries += u64::from(is_retry);
                in_flight.push(async move { (chosen, post(client, batch.request(body, chosen)).await) });
            }
            let Some((chosen, answer)) = in_flight.next().await else { break };
            match answer {
                Ok(reply) if reply.status == 413 && chosen.len() > 1 => {
                    client.throttle.lock().note_too_large(self.size(chosen));
                    self.delivery.retries += 1;
                    let (first, second) = chosen.split_at(chosen.len() / 2);
                    queue.extend([first, second]);
                }
                Ok(reply) => self.settle(chosen, &reply),
                Err(error) => self.fail(chosen, &error, true),
            }
        }
        if let Some(halt) = self.halt.take() {
            queue.into_iter().for_each(|unsent| self.hold_back(unsent, &halt));
        }
    }

    fn settle(&mut self, chosen: &[usize], reply: &Reply) {
        let size = self.size(chosen);
        if reply.status == 413 && size > SMALLEST_REQUEST {
            let reason = format!("the server takes no request as large as this document's {size} bytes");
            self.delivery.verdicts[chosen[0]] = Verdict::Refused(reason.into());
        } else if reply.status != 200 {
            self.fail(chosen, &reply.error("create_doc"), matches!(reply.status, 408 | 429 | 500..));
        } else if reply::all_created(&reply.body, chosen.len()) {
            chosen.iter().for_each(|at| self.delivery.verdicts[*at] = Verdict::Created);
        } else {
            match reply::items(&reply.body, chosen.len()) {
                Ok(items) => chosen.iter().zip(&items).for_each(|(at, item)| self.settle_item(*at, item)),
                Err(error) => self.fail(chosen, &error.context(reply.node.to_string()), true),
            }
        }
    }

    fn settle_item(&mut self, at: usize, item: &Item) {
        let of_index = || format!("index {}: {item}", self.batch.index(at)).into();
        self.delivery.verdicts[at] = match (item.outcome(), self.batch.on_conflict(at)) {
            (Outcome::Conflict, OnConflict::Keep) | (Outcome::Replaced, OnConflict::Complete) => {
                Verdict::Present
            }
            (Outcome::Created | Outcome::Replaced, _) => Verdict::Created,
            (Outcome::BadDocument, _) => Verdict::Refused(item.to_string().into()),
            (Outcome::BadIndex, _) => Verdict::IndexHeld(of_index()),
            (Outcome::Unexplained, _) => {
                self.suspects.push((at, item.to_string().into()));
                Verdict::IndexHeld(of_index())
            }
            (Outcome::Busy | Outcome::Conflict, _) => {
                self.again.push(at);
                Verdict::Failed(of_index())
            }
        };
    }

    async fn judge_suspects(&mut self) {
        let mut is_working = HashMap::new();
        for (at, reason) in std::mem::take(&mut self.suspects) {
            let index = self.batch.index(at);
            if !is_working.contains_key(index) {
                let outcome = probe(&self.client.cluster, index).await;
                is_working.insert(index, matches!(outcome, Ok(Outcome::BadDocument)));
            }
            if is_working[index] {
                self.delivery.verdicts[at] = Verdict::Refused(reason);
            }
        }
    }

    fn fail(&mut self, chosen: &[usize], error: &anyhow::Error, may_pass: bool) {
        let halt = Halt { reason: format!("sending documents: {error:#}").into(), may_pass };
        self.hold_back(chosen, &halt);
        self.halt = Some(halt);
    }

    fn hold_back(&mut self, documents: &[usize], halt: &Halt) {
        documents.iter().for_each(|at| self.delivery.verdicts[*at] = Verdict::Failed(halt.reason.clone()));
        if halt.may_pass {
            self.again.extend(documents);
        }
    }

    fn size(&self, documents: &[usize]) -> usize {
        documents.iter().map(|at| self.batch.size(*at)).sum()
    }
}

/// How many of `documents` go into one request: at least one.
fn fitting(batch: &Batch, documents: &[usize], limit: usize) -> usize {
    let mut total = 0;
    let fits = |at: &&usize| {
        total += batch.size(**at);
        total <= limit
    };
    documents.iter().take_while(fits).count().max(1)
}

/// Parts `documents` into the last with each id, and pairs of another with the last that has its id.
/// Only the former are sent, so no two requests can race for one id.
fn split_superseded(batch: &Batch, mut documents: Vec<usize>) -> (Vec<usize>, Vec<(usize, usize)>) {
    let replacing = documents.iter().filter(|at| batch.on_conflict(**at) != OnConflict::Keep);
    let last: HashMap<_, _> = replacing.map(|at| ((batch.index(*at), batch.id(*at)), *at)).collect();
    let mut superseded = Vec::new();
    if !last.is_empty() && last.len() < documents.len() {
        documents.retain(|at| {
            let later = last.get(&(batch.index(*at), batch.id(*at))).filter(|later| *later > at);
            later.inspect(|later| superseded.push((*at, **later))).is_none()
        });
    }
    (documents, superseded)
}

async fn post(client: &Client, body: Bytes) -> Result<Reply> {
    let mut request = if client.compress {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&body)?;
        Request::bulk(encoder.finish()?).gzipped()
    } else {
        Request::bulk(body)
    };
    request = request.with("filter_path", reply::BULK_FILTER).with("timeout", client.cluster.shard_wait());
    if let Some(pipeline) = &client.ingest_pipeline {
        request = request.with("pipeline", pipeline);
    }
    client.cluster.send(&request).await
}
