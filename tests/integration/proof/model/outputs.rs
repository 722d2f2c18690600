//! The model's outputs: a real `file://` store behind faults, and an index and a metastore in memory.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::{Result, bail};
use bytes::Bytes;
use jiff::Timestamp;
use logferry::elasticsearch::{Batch, Delivery, Search, Verdict};
use logferry::hive::{Metastore, Partition};
use logferry::position::Origin;
use logferry::warehouse::layout::Layout;
use logferry::warehouse::store::{Entry, Store, Upload};
use parking_lot::Mutex;

use super::writer::numbers_in;

pub struct Servers {
    pub store: Arc<dyn Store>,
    pub rng: fastrand::Rng,
    /// Out of a hundred calls.
    pub failures: u8,
    pub is_metastore_down: bool,
    pub held_index: Option<&'static str>,
    /// Renames that timed out, and may still happen.
    pub in_flight: Vec<(Box<dyn Upload>, String)>,
    /// What dead processes had open, which nobody cleans up for them.
    pub abandoned: Vec<Box<dyn Upload>>,
    /// The numbers in each document, by index and id.
    pub documents: BTreeMap<(Arc<str>, String), Vec<u64>>,
    pub registered: BTreeSet<String>,
}

/// One process's way to the servers.
#[derive(Clone)]
pub struct Link {
    pub servers: Arc<Mutex<Servers>>,
    /// The process dies in the middle of whatever it is doing when this reaches zero.
    pub calls_left: Arc<AtomicI64>,
}

enum Fate {
    Done,
    NeverArrived,
    ReplyLost,
}

impl Link {
    pub fn is_dead(&self) -> bool {
        self.calls_left.load(Ordering::Relaxed) <= 0
    }

    fn fate(&self) -> Fate {
        let mut servers = self.servers.lock();
        let left = self.calls_left.fetch_sub(1, Ordering::Relaxed);
        match (left, servers.rng.u8(..100) < servers.failures, servers.rng.bool()) {
            (2.., false, _) => Fate::Done,
            (1.., _, true) => Fate::ReplyLost,
            _ => Fate::NeverArrived,
        }
    }

    fn call<T>(&self, work: impl FnOnce(&mut Servers) -> Result<T>) -> Result<T> {
        match self.fate() {
            Fate::Done => return work(&mut self.servers.lock()),
            Fate::ReplyLost => drop(work(&mut self.servers.lock())),
            Fate::NeverArrived => {}
        }
        bail!("an injected fault")
    }

    fn call_metastore<T>(&self, work: impl FnOnce(&mut Servers) -> T) -> Result<T> {
        self.call(
            |servers| {
                if servers.is_metastore_down { bail!("the metastore is down") } else { Ok(work(servers)) }
            },
        )
    }
}

impl Store for Link {
    fn url(&self, path: &str) -> String {
        self.servers.lock().store.url(path)
    }

    fn list(&self, folder: &str, keep: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        self.call(|servers| servers.store.list(folder, keep))
    }

    fn fence(&self, folder: &str, owner: &str, keep: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        self.call(|servers| servers.store.fence(folder, owner, keep))
    }

    fn create(&self, folder: &str, owner: &str) -> Result<Box<dyn Upload>> {
        let upload = self.call(|servers| servers.store.create(folder, owner))?;
        Ok(Box::new(FaultyUpload { link: self.clone(), upload: Some(upload) }))
    }

    fn read(&self, path: &str) -> Result<Option<Box<dyn Read + Send>>> {
        self.call(|servers| servers.store.read(path))
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.call(|servers| servers.store.delete(path))
    }
}

struct FaultyUpload {
    link: Link,
    upload: Option<Box<dyn Upload>>,
}

impl Upload for FaultyUpload {
    fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.link.call(|_| self.upload.as_mut().unwrap().write(bytes))
    }

    fn seal(&mut self) -> Result<()> {
        self.link.call(|_| self.upload.as_mut().unwrap().seal())
    }

    fn publish(mut self: Box<Self>, name: &str) -> Result<()> {
        let (upload, was_alive) = (self.upload.take().unwrap(), !self.link.is_dead());
        match self.link.fate() {
            Fate::Done => return upload.publish(name),
            Fate::ReplyLost => drop(upload.publish(name)),
            Fate::NeverArrived if was_alive => {
                self.link.servers.lock().in_flight.push((upload, name.to_owned()))
            }
            Fate::NeverArrived => self.upload = Some(upload),
        }
        bail!("an injected timeout")
    }
}

impl Drop for FaultyUpload {
    fn drop(&mut self) {
        if self.link.is_dead() {
            self.link.servers.lock().abandoned.extend(self.upload.take());
        }
    }
}

impl Metastore for Link {
    fn describe(&self, wanted: &Layout, _: &str) -> Result<Option<Layout>> {
        self.call_metastore(|_| Some(wanted.clone()))
    }

    fn ensure_table(&self, wanted: &Layout, _: &str) -> Result<Layout> {
        self.call_metastore(|_| wanted.clone())
    }

    fn register(&self, partition: &Partition) -> Result<()> {
        self.call_metastore(|servers| _ = servers.registered.insert(partition.location.clone()))
    }

    fn is_registered(&self, partition: &Partition) -> Result<bool> {
        self.call_metastore(|servers| servers.registered.contains(&partition.location))
    }
}

impl Search for Link {
    fn batch_bytes(&self) -> usize {
        2000
    }

    fn deliver(&self, batch: &mut Batch) -> Delivery {
        let store = |servers: &mut Servers, at: usize| {
            if servers.held_index == Some(batch.index(at)) {
                return Verdict::IndexHeld("read-only".into());
            }
            let numbers = numbers_in(str::from_utf8(batch.document(at)).unwrap());
            let held =
                servers.documents.entry((batch.index(at).clone(), batch.id(at).to_owned())).or_default();
            assert!(numbers.iter().zip(&*held).all(|(a, b)| a == b), "{held:?} and {numbers:?} share an id");
            let verdict = if held.is_empty() { Verdict::Created } else { Verdict::Present };
            held.extend(numbers.iter().skip(held.len()));
            verdict
        };
        let verdict =
            |at| self.call(|servers| Ok(store(servers, at))).unwrap_or(Verdict::Failed("a fault".into()));
        Delivery { verdicts: (0..batch.len()).map(verdict).collect(), retries: 0 }
    }

    fn missing(&self, documents: &[(Arc<str>, String)]) -> Result<Vec<usize>> {
        self.call(|servers| {
            Ok((0..documents.len()).filter(|at| !servers.documents.contains_key(&documents[*at])).collect())
        })
    }

    fn check(&self) -> Result<String> {
        unreachable!("no schedule checks")
    }

    fn existing_indices(&self, _: &[Arc<str>]) -> Result<HashSet<Arc<str>>> {
        unreachable!("there is a warehouse")
    }

    fn delete(&self, _: Origin, _: Option<&[String]>, _: Option<Range<Timestamp>>) -> Result<u64> {
        unreachable!("no schedule overwrites")
    }
}
