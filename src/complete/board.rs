//! What the hosts say of spans of time. Each note is an empty file that says all in its name, so one
//! listing reads the whole fleet. Names are stored data: see `docs/completion.md`.

use std::collections::HashMap;

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::roster::Member;
use super::spans::{ALL_TIME, Span, Spans};
use crate::warehouse::store::{Entry, Store};

pub const FOLDER: &str = "_logferry/periods";
const VERSION: &str = "v1";
const TIME: &str = "%Y%m%dT%H%M%SZ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The service or `--once` has delivered and registered the span.
    Followed,
    /// A backfill has.
    Backfilled,
    /// `--overwrite` has deleted rows of the span, and has not replaced them yet.
    Replacing,
    /// The manifest of this day has segments that are not listed yet.
    Waiting,
    /// The partitions that the span completes have been given their markers.
    Marked,
}

const KINDS: [(Kind, &str); 5] = [
    (Kind::Followed, "followed"),
    (Kind::Backfilled, "backfilled"),
    (Kind::Replacing, "replacing"),
    (Kind::Waiting, "waiting"),
    (Kind::Marked, "marked"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub kind: Kind,
    /// A host's label, as in a segment's name.
    pub label: String,
    /// Of the member who wrote it; for [`Kind::Marked`], of the partition template.
    pub key: u64,
    pub span: Span,
}

impl Note {
    pub fn name(&self) -> String {
        let Self { kind, label, key, span } = self;
        let kind = KINDS.iter().find(|known| known.0 == *kind).map_or("", |known| known.1);
        format!(
            "{VERSION}_{kind}_{label}_{key:016x}_{}_{}",
            span.start.strftime(TIME),
            span.end.strftime(TIME)
        )
    }

    fn parse(name: &str) -> Option<Self> {
        let [VERSION, kind, label, key, start, end] = name.split('_').collect::<Vec<_>>()[..] else {
            return None;
        };
        let time = |text| Offset::UTC.to_timestamp(DateTime::strptime(TIME, text).ok()?).ok();
        Some(Self {
            kind: KINDS.iter().find(|known| known.1 == kind)?.0,
            label: label.to_owned(),
            key: u64::from_str_radix(key, 16).ok()?,
            span: time(start)?..time(end)?,
        })
    }
}

/// The notes at one moment, by their key.
pub struct Board(HashMap<u64, Vec<Note>>);

impl Board {
    pub fn read(store: &dyn Store) -> Result<Self> {
        store.list(FOLDER, &|_| true).map(Self::of)
    }

    pub fn of(entries: Vec<Entry>) -> Self {
        let mut notes = HashMap::<_, Vec<_>>::new();
        for note in entries.iter().filter_map(|entry| Note::parse(&entry.name)) {
            notes.entry(note.key).or_default().push(note);
        }
        Self(notes)
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Note> {
        self.0.values().flatten().filter(move |note| note.kind == kind)
    }

    pub fn notes(&self, kind: Kind, key: u64) -> impl Iterator<Item = &Note> {
        self.0.get(&key).into_iter().flatten().filter(move |note| note.kind == kind)
    }

    pub fn spans(&self, kind: Kind, key: u64) -> Spans {
        self.notes(kind, key).map(|note| note.span.clone()).collect()
    }

    pub fn vouched_by(&self, key: u64) -> Spans {
        self.spans(Kind::Followed, key).or(&self.spans(Kind::Backfilled, key))
    }

    pub fn vouched_by_all(&self, roster: &[Member]) -> Spans {
        roster.iter().fold(ALL_TIME.into(), |all: Spans, member| all.and(&self.vouched_by(member.key)))
    }

    pub fn complete(&self, roster: &[Member]) -> Spans {
        self.vouched_by_all(roster).less(&self.all(Kind::Replacing).map(|note| note.span.clone()).collect())
    }
}
