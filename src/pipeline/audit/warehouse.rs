//! Which segment, if any, holds each of a log's rows and rejects.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::civil::Date;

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
use crate::warehouse::listing::Listing;
use crate::warehouse::segment::{Segment, host_label};
use crate::warehouse::store::Store;

/// Many small logs share a folder, so an answer is used again for this long.
const FRESH_FOR: Duration = Duration::from_secs(30);

pub struct WarehouseAudit {
    run: Arc<Run>,
    plan: WarehousePlan,
    /// A row that is in no segment, and begins at this offset or later, is waiting rather than missing.
    pub waiting_from: u64,
    answers: Answers,
}

/// One folder's segments of one day, before any log's rows are counted.
type Holdings = HashMap<Origin, Vec<Held>>;
type ByDay = HashMap<Option<Date>, Holdings>;

struct Answers {
    since: Instant,
    /// By host and folder.
    listings: HashMap<(String, String), (Listing, ByDay)>,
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
    /// Rows in no segment.
    pub missing: u64,
    pub waiting: u64,
    /// Rows in more than one.
    pub doubled: u64,
    pub is_unregistered: bool,
    /// The segments before this one end before the last row.
    passed: usize,
}

#[derive(Clone)]
pub struct Held {
    pub segment: Segment,
    /// The file's length now, or as published if it is compacted.
    pub length: u64,
    /// Its file is gone, and its rows are in files that the user's engine wrote.
    pub is_compacted: bool,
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
        Some(Self {
            run: run.clone(),
            plan: run.plan.warehouse.clone()?,
            waiting_from: u64::MAX,
            answers: Answers::new(),
        })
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
            cut: None,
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

    fn segments(&mut self, stream: &Stream, Place { folder, day, .. }: &Place) -> Result<&[Held]> {
        let store = &*self.plan.store;
        let (listing, by_day) = match self.answers.listings.entry((stream.host.clone(), folder.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert((Listing::take(store, &host_label(&stream.host), folder)?, HashMap::new()))
            }
        };
        let holdings = match by_day.entry(*day) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => slot.insert(holdings(store, listing, *day)?),
        };
        Ok(holdings.get(&stream.origin).map_or(&[], Vec::as_slice))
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

fn holdings(store: &dyn Store, listing: &Listing, day: Option<Date>) -> Result<Holdings> {
    let present = listing.present.iter().filter(|(segment, _)| segment.day == day).cloned();
    let present = present.map(|(segment, length)| Held { segment, length, is_compacted: false, rows: 0 });
    let compacted = day.map(|day| listing.compacted(store, day)).transpose()?.into_iter().flatten();
    let compacted =
        compacted.map(|segment| Held { length: segment.size, segment, is_compacted: true, rows: 0 });
    let mut holdings = Holdings::new();
    present.chain(compacted).for_each(|held| holdings.entry(held.segment.origin).or_default().push(held));
    Ok(holdings)
}

struct Matcher<'a> {
    audit: &'a mut WarehouseAudit,
    stream: &'a Stream,
    router: Router,
    claims: Claims,
    /// One for each of the router's places.
    places: Vec<PlaceFindings>,
    /// Only a segment that begins here holds the rest of the record that was cut here.
    cut: Option<u64>,
}

impl Matcher<'_> {
    fn meet(&mut self, place: Place) -> Result<PlaceFindings> {
        let mut segments = Vec::new();
        for held in self.audit.segments(self.stream, &place)? {
            if self.claims.is_ours(held.segment.end)? {
                segments.push(held.clone());
            }
        }
        segments.sort_by_key(|held| held.segment.start);
        Ok(PlaceFindings {
            place,
            segments,
            missing: 0,
            waiting: 0,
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
        let (found, cut) = (&mut self.places[slot], self.cut.filter(|cut| *cut == offset));
        while found.segments.get(found.passed).is_some_and(|held| held.segment.range().end <= offset) {
            found.passed += 1;
        }
        let begun = found.segments[found.passed..].iter_mut().take_while(|held| held.segment.start <= offset);
        let (mut holders, mut held_to) = (0, 0);
        for held in begun.filter(|held| {
            held.segment.range().contains(&offset) && cut.is_none_or(|cut| held.segment.start == cut)
        }) {
            (held.rows, holders, held_to) =
                (held.rows + 1, holders + 1, held_to.max(held.segment.range().end));
        }
        found.doubled += u64::from(holders > 1);
        if holders == 0 {
            *if offset < self.audit.waiting_from { &mut found.missing } else { &mut found.waiting } += 1;
        }
        Ok(Some(held_to).filter(|held_to| (1..end.position.offset).contains(held_to)))
    }
}

impl Taker for Matcher<'_> {
    fn note_cut(&mut self, offset: u64) {
        self.cut = Some(offset);
    }

    fn row(&mut self, row: &Row, end: End) -> Result<Option<u64>> {
        let slot = self.router.route(row);
        self.find(slot, row.record.offset, end)
    }

    fn reject(&mut self, reject: &Reject, end: End) -> Result<Option<u64>> {
        let slot = self.router.route_reject(reject.stream);
        self.find(slot, reject.offset, end)
    }
}
