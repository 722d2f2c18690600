//! `types` and `time`. Afterwards each cell is null or of its field's kind, and a misfit is counted.

use std::collections::HashMap;
use std::net::IpAddr;
use std::ops::Range;

use super::draft::{Draft, text_of};
use super::fields::Fields;
use super::parse::Parser;
use super::stored::is_outermost_time;
use super::time::{self, Clocks, TimeFormat};
use crate::config::problem::Problems;
use crate::config::transform::TransformSettings;
use crate::row::{Cell, FieldId, Kind};
use crate::scan::is_short_number;

/// How the text cells that one format leaves become typed ones.
#[derive(Default)]
pub struct Typing {
    pub event: Option<EventTime>,
    /// A table's "valid until" is often later than any `Moment`. It then stays text, which an index takes.
    pub keeps_outermost_times: bool,
    conversions: Vec<(FieldId, Target)>,
}

#[derive(Clone, Copy)]
enum Target {
    Int,
    Float,
    Bool,
    Ip,
    Time { slot: usize },
}

pub struct EventTime {
    pub fields: Vec<FieldId>,
    pub slot: usize,
    /// Why a record without this time is rejected.
    pub complaint: String,
}

impl EventTime {
    /// Returns the slot of `draft.moments` that now holds the time. Its cells must still be text.
    #[inline(always)]
    pub fn read(&self, text: &str, draft: &mut Draft, clocks: &Clocks) -> Option<usize> {
        let Draft { cells, made, joined_time, readings, moments, .. } = draft;
        let source = match self.fields[..] {
            [field] => text_of(&cells[field], text, made)?,
            _ => join(&self.fields, cells, text, made, joined_time)?,
        };
        clocks.read(self.slot, source, &mut readings[self.slot], &mut moments[self.slot])?;
        Some(self.slot)
    }
}

#[inline(never)]
fn join<'a>(
    fields: &[FieldId],
    cells: &[Cell],
    text: &str,
    made: &str,
    out: &'a mut String,
) -> Option<&'a str> {
    out.clear();
    for field in fields {
        out.extend([text_of(&cells[*field], text, made)?, " "]);
    }
    Some(out)
}

impl Typing {
    /// `event_slot` already holds this record's time.
    #[inline(always)]
    pub fn convert(&self, text: &str, draft: &mut Draft, clocks: &Clocks, event_slot: Option<usize>) {
        for &(field, target) in &self.conversions {
            let cell = &mut draft.cells[field];
            match (target, &*cell) {
                (Target::Int, Cell::Text(at)) if is_short_number(text.as_bytes(), at) => {
                    *cell = Cell::Digits(at.clone());
                }
                (Target::Time { slot }, Cell::Text(_) | Cell::Made(_)) if event_slot == Some(slot) => {
                    *cell = Cell::Time(slot as u8);
                }
                _ => self.convert_cell(field, target, text, draft, clocks),
            }
        }
    }

    #[inline(never)]
    fn convert_cell(&self, field: FieldId, target: Target, text: &str, draft: &mut Draft, clocks: &Clocks) {
        let Draft { cells, made, readings, moments, nulled, .. } = draft;
        let Some(value) = text_of(&cells[field], text, made) else { return };
        let typed = match target {
            Target::Int => value.trim_ascii().parse().ok().map(Cell::Int),
            Target::Float => value.trim_ascii().parse().ok().filter(|n: &f64| n.is_finite()).map(Cell::Float),
            Target::Bool => truth(value.trim_ascii()).map(Cell::Bool),
            Target::Ip => value.parse::<IpAddr>().ok().map(|_| cells[field].clone()),
            Target::Time { slot } => clocks
                .read(slot, value, &mut readings[slot], &mut moments[slot])
                .map(|()| Cell::Time(slot as u8))
                .or_else(|| {
                    (self.keeps_outermost_times && is_outermost_time(value)).then(|| cells[field].clone())
                }),
        };
        *nulled += u64::from(typed.is_none() && !matches!(value.trim_ascii(), "" | "-"));
        cells[field] = typed.unwrap_or_default();
    }
}

fn truth(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_true = is_any(["true", "t", "yes", "y", "on", "1"]);
    (is_true || is_any(["false", "f", "no", "n", "off", "0"])).then_some(is_true)
}

/// Works out each format's [`Typing`], once all the fields are known.
pub struct Typist<'a> {
    fields: &'a Fields,
    clocks: Clocks,
    /// The fields that `types` names, with the format given there.
    declared: HashMap<FieldId, Option<TimeFormat>>,
    /// The `time` key.
    event: Option<(Vec<FieldId>, Option<TimeFormat>)>,
}

impl<'a> Typist<'a> {
    /// Also gives `fields` the kinds in `types`. The `ruled` fields are set only after the time is read.
    pub fn new(
        settings: &TransformSettings,
        fields: &'a mut Fields,
        ruled: Range<FieldId>,
        problems: &mut Problems,
    ) -> Self {
        let zone = settings.timezone.as_deref().map(time::zone);
        let zone = zone.map(|zone| problems.check("timezone", zone).unwrap_or(jiff::tz::TimeZone::UTC));
        let mut declared = HashMap::new();
        for (name, wanted) in &settings.types {
            let (key, wanted) = (format!("types.{name}"), &wanted.0);
            let Some(field) = fields.find(name, &key, problems) else { continue };
            if wanted.format.is_some() && wanted.kind != Kind::Timestamp {
                problems.add(format!("{key}.format"), "only a timestamp takes a format");
            }
            fields.schema.fields[field].kind = wanted.kind;
            declared.insert(field, time_format(wanted.format.as_deref(), &key, problems));
        }
        let event = settings.time.as_ref().map(|time| {
            if time.field.is_empty() {
                problems.add("time.field", "name the field that holds the time");
            }
            let named = time.field.iter().filter_map(|name| fields.find(name, "time.field", problems));
            let named: Vec<_> = named.collect();
            if named.iter().any(|field| ruled.contains(field)) {
                problems.add("time.field", "the time cannot come from `lookup` or `route`");
            }
            (named, time_format(time.format.as_deref(), "time", problems))
        });
        Self { fields, clocks: Clocks::new(zone), declared, event }
    }

    /// The typing of the fields that follow the `parsed` ones. Constants that would be nulled are faults.
    pub fn unparsed(
        &mut self,
        parsed: usize,
        constants: &[(FieldId, Option<String>)],
        problems: &mut Problems,
    ) -> Typing {
        let mut typing = self.typing(&[]);
        typing.event.take_if(|event| event.fields.iter().any(|field| *field < parsed));
        let mut draft = Draft::new(self.fields.len(), self.clocks.len());
        for (field, value) in constants {
            let Some(value) = value else { continue };
            let name = &self.fields.schema.fields[*field].name;
            draft.set(*field, value);
            let event = typing.event.as_ref().filter(|event| event.fields == [*field]);
            if let Some(event) = event.filter(|event| event.read("", &mut draft, &self.clocks).is_none()) {
                problems.add("time", format!("{}: it is {value:?}", event.complaint));
            }
            typing.convert("", &mut draft, &self.clocks, None);
            if std::mem::take(&mut draft.nulled) > 0 {
                problems.add(
                    format!("types.{name}"),
                    format!("`{name}` is {value:?}, which does not fit its type"),
                );
            }
        }
        typing
    }

    pub fn formats(&mut self, parsers: Vec<Parser>, problems: &mut Problems) -> Vec<(Parser, Typing)> {
        let typings: Vec<_> = parsers.iter().map(|parser| self.typing(parser.times())).collect();
        let timed = typings.iter().filter(|typing| typing.event.is_some()).count();
        if timed > 0 && timed < typings.len() {
            problems.add("parse", "some of these formats have a time and some have none; set `time`");
        }
        parsers.into_iter().zip(typings).collect()
    }

    pub fn finish(self, problems: &mut Problems) -> Clocks {
        if let Some(format) = self.clocks.lacking_zone() {
            let message = format!("{:?} has no offset, so set `timezone`, such as \"UTC\"", format.name());
            problems.add(if self.event.is_some() { "time.format" } else { "timezone" }, message);
        }
        if self.clocks.len() > usize::from(u8::MAX) {
            problems.add("types", "a row can hold at most 255 timestamps");
        }
        self.clocks
    }

    /// `own` are the times that a format brings, of which the first is its event time.
    fn typing(&mut self, own: &[(FieldId, TimeFormat)]) -> Typing {
        let mut conversions = Vec::new();
        for (id, field) in self.fields.schema.data_fields() {
            let target = match field.kind {
                Kind::Int => Target::Int,
                Kind::Float => Target::Float,
                Kind::Bool => Target::Bool,
                Kind::Timestamp => {
                    Target::Time { slot: self.clocks.slot(&[id], &self.format_of(&[id], own)) }
                }
                // A web server may log a name for its client, which is worth more than a null.
                Kind::Ip if self.declared.contains_key(&id) => Target::Ip,
                Kind::Ip | Kind::String | Kind::Text => continue,
            };
            conversions.push((id, target));
        }
        let chosen = self.event.as_ref().map(|(fields, _)| fields.clone());
        let event = chosen.or_else(|| Some(vec![own.first()?.0])).map(|fields| self.event_time(fields, own));
        Typing { event, conversions, keeps_outermost_times: false }
    }

    fn event_time(&mut self, fields: Vec<FieldId>, own: &[(FieldId, TimeFormat)]) -> EventTime {
        let format = self.format_of(&fields, own);
        let names: Vec<_> =
            fields.iter().map(|field| self.fields.schema.fields[*field].name.as_str()).collect();
        let mut complaint = format!("`{}` is not a time in the format {}", names.join(" "), format.name());
        if format == TimeFormat::Rfc3339 && !self.clocks.is_zone_set {
            complaint.push_str(", or it has no offset and `timezone` is not set");
        }
        EventTime { slot: self.clocks.slot(&fields, &format), fields, complaint }
    }

    fn format_of(&self, fields: &[FieldId], own: &[(FieldId, TimeFormat)]) -> TimeFormat {
        let of_event =
            self.event.iter().filter(|event| event.0 == fields).filter_map(|event| event.1.as_ref());
        let declared =
            self.declared.iter().filter(|(id, _)| [**id] == fields).filter_map(|(_, at)| at.as_ref());
        let own = own.iter().filter(|(id, _)| [*id] == fields).map(|(_, format)| format);
        of_event.chain(declared).chain(own).next().cloned().unwrap_or(TimeFormat::Rfc3339)
    }
}

fn time_format(format: Option<&str>, table: &str, problems: &mut Problems) -> Option<TimeFormat> {
    problems.check(format!("{table}.format"), TimeFormat::parse(format?))
}
