//! Takes one stream's records through the transform. Each record has exactly one [`Outcome`].

use std::sync::Arc;

use super::convert::Typing;
use super::draft::Draft;
use super::fields::BuiltIns;
use super::parse::{self, Mismatch, Parsed};
use super::{Transform, decode, rewrite, rules, stored};
use crate::position::{Origin, RowId};
use crate::record::{Record, Stream};
use crate::row::{Cell, FieldId, Moment, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Parsed,
    /// For an output of the source's own bytes: every record is a row, with nulls where nothing is known.
    Verbatim,
}

#[derive(Clone, Copy, Debug)]
pub enum Outcome<'a> {
    Row(Row<'a>),
    Rejected(Rejected<'a>),
    /// Dropped by `filter`.
    Filtered,
    /// A blank line, a header or a directive.
    Skipped,
}

#[derive(Clone, Copy, Debug)]
pub struct Rejected<'a> {
    /// Never quotes the record.
    pub reason: &'a str,
    /// The record as UTF-8, before rewriting.
    pub text: &'a str,
    /// The character boundary in `text` at which the parser gave up.
    pub stopped_at: Option<usize>,
    /// False when `text` is withheld, since it may hold what `redact` hides.
    pub is_whole: bool,
}

pub struct Rows {
    transform: Arc<Transform>,
    mode: Mode,
    origin: Origin,
    /// The time of every row, in a pipeline that has none of its own.
    backfill_time: Option<Moment>,
    built_ins: BuiltIns,
    decoded: String,
    joined: String,
    rewritten: rewrite::Scratch,
    parsing: parse::State,
    ruling: rules::Scratch,
    draft: Draft,
    nulled: u64,
}

/// What is known of a row besides its cells.
struct Shape<'t> {
    typing: &'t Typing,
    time_slot: Option<usize>,
    plain: bool,
}

impl Rows {
    pub(super) fn new(transform: Arc<Transform>, stream: &Stream, mode: Mode) -> Self {
        let mut draft = transform.draft(&stream.path_fields);
        for (field, value) in
            [(transform.built_ins.host, &stream.host), (transform.built_ins.stream, &stream.name)]
        {
            // A table's folder may have named it.
            if draft.cells[field] == Cell::Null {
                draft.set(field, value);
            }
        }
        draft.keep_as_base();
        let zone = transform.zone();
        let date = stream.date.filter(|_| transform.has_backfill_date && !transform.has_own_time());
        Self {
            mode,
            origin: stream.origin,
            backfill_time: date.and_then(|date| Moment::new(zone.to_timestamp(date.into()).ok()?, zone)),
            built_ins: transform.built_ins,
            decoded: String::new(),
            joined: String::new(),
            rewritten: transform.rewrite.scratch(),
            parsing: parse::State::new(transform.formats.len()),
            ruling: transform.rules.scratch(),
            draft,
            nulled: 0,
            transform,
        }
    }

    /// Leaves `offset`, `line` and `row_id` null unless `is_used` says otherwise. They cost a fifth of
    /// a row's time, so an output should say which it reads. [`Row::id`] works regardless.
    pub fn keep_built_ins(&mut self, is_used: impl Fn(FieldId) -> bool) {
        let all = self.transform.built_ins;
        let [offset, line, row_id] =
            [all.offset, all.line, all.row_id].map(|field| field.filter(|id| is_used(*id)));
        self.built_ins = BuiltIns { offset, line, row_id, ..all };
    }

    pub fn apply<'a>(&'a mut self, record: Record<'a>) -> Outcome<'a> {
        let (transform, draft) = (&*self.transform, &mut self.draft);
        let mut source = decode::decode(&record, transform.encoding, &mut self.decoded);
        if transform.framing.joining.is_some() {
            source = decode::unify_line_endings(source, &mut self.joined);
        }
        let (mut text, mut start) = (source, None);
        let parsed = if record.oversize {
            Err(Mismatch { reason: "the line is longer than `max_line_bytes`", at: None })
        } else if source.bytes().all(|byte| byte.is_ascii_whitespace()) {
            Ok(None)
        } else {
            (text, start) = transform.rewrite.apply(source, &mut self.rewritten);
            parse_record(transform, text, &mut self.parsing, draft)
        };
        let shape = match (parsed, self.mode) {
            (Ok(Some(shape)), _) => shape,
            (_, Mode::Verbatim) => leave_unparsed(transform, draft),
            (Ok(None), Mode::Parsed) => return Outcome::Skipped,
            (Err(Mismatch { reason, .. }), Mode::Parsed) if transform.rules.hides_text() => {
                return Outcome::Rejected(Rejected { reason, text: "", stopped_at: None, is_whole: false });
            }
            (Err(Mismatch { reason, at }), Mode::Parsed) => {
                let stopped_at = at.zip(start).map(|(at, start)| source.floor_char_boundary(start + at));
                return Outcome::Rejected(Rejected { reason, text: source, stopped_at, is_whole: true });
            }
        };
        let retype = |draft: &mut Draft| shape.typing.convert(text, draft, &transform.clocks, None);
        let stays =
            transform.rules.is_empty() || transform.rules.apply(text, draft, &mut self.ruling, retype);
        if !stays && self.mode == Mode::Parsed {
            return Outcome::Filtered;
        }
        self.nulled += draft.nulled;
        let first_place = transform.stored_id.and_then(|id| stored::first_place(id, record, text, draft));
        let (origin, record) = first_place.unwrap_or((self.origin, record));
        set_built_ins(self.built_ins, origin, &record, text, draft);
        Outcome::Row(Row {
            record,
            origin,
            time: shape.time_slot.map(|slot| &draft.moments[slot]).or(self.backfill_time.as_ref()),
            cells: &draft.cells,
            text,
            made: &draft.made,
            moments: &draft.moments,
            plain: shape.plain,
        })
    }

    /// The CSV header or the W3C `#Fields:` in force, which a reader needs to resume in mid-file.
    pub fn header(&self) -> Option<&Arc<str>> {
        self.parsing.header.text()
    }

    pub fn restore_header(&mut self, header: Option<Arc<str>>) {
        self.parsing.header = parse::Header::new(header);
    }

    /// How many values of rows did not fit their type since the last call.
    pub fn take_nulled(&mut self) -> u64 {
        std::mem::take(&mut self.nulled)
    }
}

/// Fills `draft` by the first format that fits. If none does, the one that got furthest says why.
#[inline]
fn parse_record<'t>(
    transform: &'t Transform,
    text: &str,
    state: &mut parse::State,
    draft: &mut Draft,
) -> Result<Option<Shape<'t>>, Mismatch<'t>> {
    let mut best: Option<(usize, Mismatch)> = None;
    for (index, (parser, typing)) in transform.formats.iter().enumerate() {
        draft.reset();
        let (progress, mismatch) = match parser.parse(text, index, state, draft) {
            Ok(Parsed::Header) => return Ok(None),
            Ok(Parsed::Row { is_plain }) => {
                let time = typing
                    .event
                    .as_ref()
                    .map(|event| event.read(text, draft, &transform.clocks).ok_or(event));
                match time.transpose() {
                    Ok(time_slot) => {
                        typing.convert(text, draft, &transform.clocks, time_slot);
                        return Ok(Some(Shape { typing, time_slot, plain: is_plain }));
                    }
                    Err(event) => (usize::MAX, Mismatch { reason: &event.complaint, at: None }),
                }
            }
            Err(mismatch) => (mismatch.at.unwrap_or(0), mismatch),
        };
        if best.as_ref().is_none_or(|(furthest, _)| progress > *furthest) {
            best = Some((progress, mismatch));
        }
    }
    best.map_or(Ok(None), |(_, mismatch)| Err(mismatch))
}

fn leave_unparsed<'t>(transform: &'t Transform, draft: &mut Draft) -> Shape<'t> {
    draft.reset();
    let time_slot =
        transform.unparsed.event.as_ref().and_then(|event| event.read("", draft, &transform.clocks));
    transform.unparsed.convert("", draft, &transform.clocks, time_slot);
    Shape { typing: &transform.unparsed, time_slot, plain: true }
}

#[inline]
fn set_built_ins(built_ins: BuiltIns, origin: Origin, record: &Record, text: &str, draft: &mut Draft) {
    if let Some(field) = built_ins.offset {
        draft.cells[field] = Cell::Int(record.offset as i64);
    }
    if let Some(field) = built_ins.line {
        // A copy, since `Row::plain` does not speak of the separators in the line.
        draft.set(field, text);
    }
    if let Some(field) = built_ins.row_id {
        draft.set(field, RowId::new(origin, record.offset, record.chain).as_str());
    }
}
