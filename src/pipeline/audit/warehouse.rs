//! Which segment, if any, holds each of a log's rows and rejects.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{Contents, read_through};
use crate::pipeline::landing::claims::Claims;
use crate::pipeline::landing::registrar::partition_of;
use crate::pipeline::landing::router::{Place, Router};
use crate::pipeline::plan::WarehousePlan;
use crate::pipeline::run::Run;
use crate::pipeline::sieve::Taker;
use crate::position::{Origin, Position};
use crate::record::Stream;
use crate::reject::Reject;
use crate::row::Row;
use crate::source::block::End;
use crate::source::log::Log;
use crate::source::progress::Output;
use crate::warehouse::ledger;
use crate::warehouse::segment::Segment;

/// Many small logs share a folder, so an answer is used again for this long.
const FRESH_FOR: Duration = Duration::from_secs(30);

pub struct WarehouseAudit {
    run: Arc<Run>,
    plan: WarehousePlan,
    answers: Answers,
}

/// Each segment with its file's length.
type Listing = HashMap<Origin, Vec<(Segment, u64)>>;

struct Answers {
    since: Instant,
    /// By host and folder.
    listings: HashMap<(String, String), Listing>,
    registered: HashMap<String, bool>,
}

pub struct Findings {
    pub contents: Contents,
    pub places: Vec<PlaceFindings>,
}

pub struct PlaceFindings {
    pub place: Place,
    /// This log's, by their start.
    pub segments: Vec<Held>,
    /// Rows in no segment, and the offset of the first.
    pub missing: u64,
    pub first_missing: Option<u64>,
    /// Rows in more than one.
    pub doubled: u64,
    pub is_unregistered: bool,
    /// The segments before this one end before the last row.
    passed: usize,
}

pub struct Held {
    pub segment: Segment,
    /// The file's length now.
    pub length: u64,
    /// How many rows the log has for it.
    pub rows: u64,
}

impl Held {
    pub fn is_damaged(&self) -> bool {
        self.length != self.segment.size
    }
}

impl Answers {
    fn new() -> Self {
        Self { since: Instant::now(), listings: HashMap::new(), registered: HashMap::new() }
    }
}

impl WarehouseAudit {
    /// `None` for a pipeline with no warehouse. `run` comes from [`Run::aside`].
    pub fn new(run: &Arc<Run>) -> Option<Self> {
        Some(Self { run: run.clone(), plan: run.plan.warehouse.clone()?, answers: Answers::new() })
    }

    /// `log` comes from [`super::detach`].
    pub fn of(&mut self, log: &Arc<Log>) -> Result<Findings> {
        if self.answers.since.elapsed() > FRESH_FOR {
            self.answers = Answers::new();
        }
        let (run, partitioning) = (self.run.clone(), self.plan.partitioning.clone());
        let mut matcher = Matcher {
            router: Router::new(&partitioning),
            claims: Claims::new(log, run.plan.cutting.framing.newline, Position::default()),
            stream: &log.stream,
            places: Vec::new(),
            audit: self,
        };
        let contents =
            read_through(&run, log, Output::Warehouse, |field| partitioning.uses(field), &mut matcher)?;
        let mut places = matcher.places;
        for found in places.iter_mut().filter(|found| !found.place.is_rejects && !found.segments.is_empty()) {
            found.is_unregistered = !self.is_registered(&found.place.folder)?;
        }
        Ok(Findings { contents, places })
    }

    fn segments(&mut self, stream: &Stream, folder: &str) -> Result<&[(Segment, u64)]> {
        let key = (stream.host.clone(), folder.to_owned());
        if !self.answers.listings.contains_key(&key) {
            let mut by_origin = HashMap::<_, Vec<_>>::new();
            let listed = ledger::list(&*self.plan.store, &stream.host, folder);
            for found in listed.with_context(|| format!("cannot list {}", self.plan.store.url(folder)))? {
                by_origin.entry(found.0.origin).or_default().push(found);
            }
            self.answers.listings.insert(key.clone(), by_origin);
        }
        Ok(self.answers.listings[&key].get(&stream.origin).map_or(&[], Vec::as_slice))
    }

    fn is_registered(&mut self, folder: &str) -> Result<bool> {
        let Some(metastore) = &self.plan.metastore else { return Ok(true) };
        if let Some(known) = self.answers.registered.get(folder) {
            return Ok(*known);
        }
        let is_first = self.answers.registered.is_empty();
        if is_first && metastore.describe(&self.plan.layout, &self.plan.store.url(""))?.is_none() {
            return Ok(false);
        }
        let partition = partition_of(&self.plan, folder).context("a folder does not fit its own template")?;
        let is_registered = metastore.is_registered(&partition)?;
        self.answers.registered.insert(folder.to_owned(), is_registered);
        Ok(is_registered)
    }
}

struct Matcher<'a> {
    audit: &'a mut WarehouseAudit,
    stream: &'a Stream,
    router: Router,
    claims: Claims,
    /// One for each of the router's places.
    places: Vec<PlaceFindings>,
}

impl Matcher<'_> {
    fn meet(&mut self, place: Place) -> Result<PlaceFindings> {
        let mut segments = Vec::new();
        for (segment, length) in self.audit.segments(self.stream, &place.folder)? {
            if segment.day == place.day && self.claims.is_ours(segment.end)? {
                segments.push(Held { segment: segment.clone(), length: *length, rows: 0 });
            }
        }
        segments.sort_by_key(|held| held.segment.start);
        Ok(PlaceFindings {
            place,
            segments,
            missing: 0,
            first_missing: None,
            doubled: 0,
            is_unregistered: false,
            passed: 0,
        })
    }

    fn find(&mut self, slot: usize, offset: u64, end: End) -> Result<Option<u64>> {
        if slot == self.places.len() {
            let met = self.meet(self.router.places[slot].clone())?;
            self.places.push(met);
        }
        let found = &mut self.places[slot];
        while found.segments.get(found.passed).is_some_and(|held| held.segment.range().end <= offset) {
            found.passed += 1;
        }
        let begun = found.segments[found.passed..].iter_mut().take_while(|held| held.segment.start <= offset);
        let (mut holders, mut held_to) = (0, 0);
        for held in begun.filter(|held| held.segment.range().contains(&offset)) {
            (held.rows, holders, held_to) =
                (held.rows + 1, holders + 1, held_to.max(held.segment.range().end));
        }
        found.doubled += u64::from(holders > 1);
        if holders == 0 {
            found.missing += 1;
            found.first_missing.get_or_insert(offset);
        }
        Ok(Some(held_to).filter(|held_to| (1..end.position.offset).contains(held_to)))
    }
}

impl Taker for Matcher<'_> {
    fn row(&mut self, row: &Row, end: End) -> Result<Option<u64>> {
        let slot = self.router.route(row);
        self.find(slot, row.record.offset, end)
    }

    fn reject(&mut self, reject: &Reject, end: End) -> Result<Option<u64>> {
        let slot = self.router.route_reject(reject.stream);
        self.find(slot, reject.offset, end)
    }
}
