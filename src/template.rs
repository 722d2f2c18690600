//! Templates such as `dt={time:%Y%m%d}/site={site}`, which name a row's partition or index.

use jiff::fmt::strtime::BrokenDownTime;

use crate::config::problem::find_field;
use crate::row::{FieldId, Kind, Moment, Row, Schema, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Literal(String),
    Field(FieldId),
    /// `{time:FORMAT}`, the event time, or `{name:FORMAT}` for another timestamp field.
    Time {
        field: Option<FieldId>,
        format: String,
    },
}

#[derive(Clone, Debug)]
pub struct Template {
    parts: Vec<Part>,
    /// How much of `Moment::text` the time formats depend on.
    time_detail: usize,
    /// The values behind `rendered`: neighbouring rows mostly share them.
    inputs: Vec<u8>,
    scratch: Vec<u8>,
    /// The last row's `Moment::text`, if nothing but the event time matters.
    last_second: Option<[u8; 19]>,
    rendered: String,
    is_rendered: bool,
}

impl Template {
    pub fn parse(source: &str, schema: &Schema) -> Result<Self, String> {
        let mut parts = Vec::new();
        let mut rest = source;
        while !rest.is_empty() {
            let (literal, placeholder) = rest.split_at(rest.find('{').unwrap_or(rest.len()));
            if literal.contains('}') {
                return Err(format!("{source:?} has a `}}` with no `{{`"));
            }
            if ["%Y", "%y", "%m", "%d", "%H"].iter().any(|directive| literal.contains(directive)) {
                return Err(format!("in {source:?}, a time goes in braces, as in `{{time:%Y%m%d}}`"));
            }
            if !literal.is_empty() {
                parts.push(Part::Literal(literal.to_owned()));
            }
            let Some(placeholder) = placeholder.strip_prefix('{') else { break };
            let (inside, after) =
                placeholder.split_once('}').ok_or_else(|| format!("{source:?} has a `{{` with no `}}`"))?;
            parts.push(parse_placeholder(inside, schema)?);
            rest = after;
        }
        Ok(Self::from_parts(parts))
    }

    pub fn from_parts(parts: Vec<Part>) -> Self {
        let formats = parts.iter().filter_map(|part| match part {
            Part::Time { format, .. } => Some(time_detail(format)),
            _ => None,
        });
        let time_detail = formats.max().unwrap_or(0);
        Self {
            parts,
            time_detail,
            inputs: Vec::new(),
            scratch: Vec::new(),
            last_second: None,
            rendered: String::new(),
            is_rendered: false,
        }
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub fn uses(&self, field: FieldId) -> bool {
        let is_use = |part: &Part| matches!(part, Part::Field(used) | Part::Time { field: Some(used), .. } if *used == field);
        self.parts.iter().any(is_use)
    }

    pub fn needs_time(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Time { field: None, .. }))
    }

    /// Renders the template for `row`, unless the last rendering holds. Returns whether it did.
    /// A null value, or a missing time, renders as nothing.
    #[inline(always)]
    pub fn update(&mut self, row: &Row) -> bool {
        match (&self.last_second, row.time) {
            (Some(last), Some(moment)) if *last == moment.text => false,
            _ => self.render_if_changed(row),
        }
    }

    fn render_if_changed(&mut self, row: &Row) -> bool {
        let is_timed = |part: &Part| matches!(part, Part::Literal(_) | Part::Time { field: None, .. });
        self.last_second = row.time.filter(|_| self.parts.iter().all(is_timed)).map(|moment| moment.text);
        self.scratch.clear();
        for part in &self.parts {
            match part {
                Part::Literal(_) => continue,
                Part::Field(field) => match row.get(*field) {
                    Value::Null => {}
                    Value::Text(text) => self.scratch.extend_from_slice(text.as_bytes()),
                    Value::Int(number) => self.scratch.extend(number.to_le_bytes()),
                    Value::Float(number) => self.scratch.extend(number.to_le_bytes()),
                    Value::Bool(truth) => self.scratch.push(truth.into()),
                    Value::Time(moment) => self.scratch.extend(moment.text),
                },
                Part::Time { field, .. } => {
                    if let Some(moment) = moment_of(row, *field) {
                        self.scratch.extend_from_slice(&moment.text[..self.time_detail]);
                    }
                }
            }
            // Not UTF-8, so no text value can imitate it.
            self.scratch.push(0xff);
        }
        if self.is_rendered && self.scratch == self.inputs {
            return false;
        }
        std::mem::swap(&mut self.scratch, &mut self.inputs);
        self.render(row);
        true
    }

    /// The text for the row last given to [`Self::update`]. Values in it are not escaped.
    pub fn rendered(&self) -> &str {
        &self.rendered
    }

    fn render(&mut self, row: &Row) {
        self.is_rendered = true;
        self.rendered.clear();
        for part in &self.parts {
            match part {
                Part::Literal(text) => self.rendered.push_str(text),
                Part::Field(field) => row.get(*field).push_to(&mut self.rendered),
                Part::Time { field, format } => {
                    if let Some(moment) = moment_of(row, *field) {
                        // `parse_placeholder` tried the format, so this cannot fail.
                        let _ = BrokenDownTime::from(moment.local).format(format, &mut self.rendered);
                    }
                }
            }
        }
    }
}

fn moment_of<'a>(row: &Row<'a>, field: Option<FieldId>) -> Option<&'a Moment> {
    match field.map(|field| row.get(field)) {
        None => row.time,
        Some(Value::Time(moment)) => Some(moment),
        Some(_) => None,
    }
}

fn parse_placeholder(inside: &str, schema: &Schema) -> Result<Part, String> {
    let find = |name: &str| {
        find_field(schema, name)
            .map_err(|fault| format!("{fault}; parse it, or give it in `fields` or with --set"))
    };
    let Some((name, format)) = inside.split_once(':') else {
        if inside == "time" {
            return Err("`{time}` needs a format, as in `{time:%Y%m%d}`".to_owned());
        }
        return find(inside).map(Part::Field);
    };
    let field = if name == "time" { None } else { Some(find(name)?) };
    if field.is_some_and(|field| schema.fields[field].kind != Kind::Timestamp) {
        return Err(format!("`{name}` is not a timestamp, so it takes no format"));
    }
    if !format.contains('%') {
        return Err(format!("{format:?} is not a strftime format such as %Y%m%d"));
    }
    let at = |nanosecond| {
        BrokenDownTime::from(jiff::civil::datetime(2026, 3, 14, 18, 5, 7, nanosecond))
            .to_string(format)
            .map_err(|error| format!("{format:?} is not a format for a date and time: {error}"))
    };
    if at(0)? != at(123_456_789)? {
        return Err(format!("{format:?} is finer than a second"));
    }
    Ok(Part::Time { field, format: format.to_owned() })
}

/// The length of the prefix of `Moment::text` that decides what `format` prints.
fn time_detail(format: &str) -> usize {
    let at = |hour, minute, second| {
        BrokenDownTime::from(jiff::civil::datetime(2026, 3, 14, hour, minute, second, 0))
            .to_string(format)
            .ok()
    };
    let midnight = at(0, 0, 0);
    [(at(0, 0, 1), 19), (at(0, 1, 0), 16), (at(13, 0, 0), 13)]
        .into_iter()
        .find(|(text, _)| *text != midnight)
        .map_or(10, |(_, length)| length)
}
