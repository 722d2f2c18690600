//! The Elasticsearch output through its own interface, against the mock.

mod documents;
mod faults;
pub mod security;

use jiff::tz::TimeZone;
use logferry::config::elasticsearch::ElasticsearchSettings;
use logferry::config::problem::Problems;
use logferry::elasticsearch::{Batch, Client, Documents, Search, Verdict};
use logferry::position::Origin;
use logferry::record::Record;
use logferry::row::{Cell, Field, Kind, Moment, Role, Row, Schema};
use serde_json::{Value, json};

/// A batch, with all that fills and delivers it.
pub struct Shipper {
    pub documents: Documents,
    pub client: Client,
    pub batch: Batch,
    pub origin: Origin,
    /// Of the next row.
    pub time: Option<&'static str>,
    pub offset: u64,
    schema: Schema,
}

pub const FIELDS: &[(&str, Kind)] = &[("site", Kind::String), ("key", Kind::String), ("n", Kind::Int)];

impl Shipper {
    /// `keys` are the settings beside `urls`. The fields are [`FIELDS`].
    pub fn new(url: &str, keys: &str) -> Self {
        Self::compile(&format!("urls = [{url:?}]\n{keys}"), FIELDS).unwrap()
    }

    pub fn compile(settings: &str, fields: &[(&str, Kind)]) -> Result<Self, Problems> {
        let settings: ElasticsearchSettings = toml::from_str(settings).unwrap();
        let data = fields.iter().map(|(name, kind)| (*name, *kind, Role::Data));
        let built_in = ["host", "stream", "row_id"].map(|name| (name, Kind::String, Role::BuiltIn));
        let fields = data.chain(built_in).map(|(name, kind, role)| Field { name: name.into(), kind, role });
        let (schema, mut problems) = (Schema { fields: fields.collect() }, Problems::default());
        let documents = Documents::compile(&settings, &schema, &mut problems);
        let client =
            documents.as_ref().and_then(|documents| Client::new(&settings, documents, &mut problems));
        let (documents, client) = documents.zip(client).ok_or(problems)?;
        let time = Some("2026-03-14T10:05:00Z");
        Ok(Self { documents, client, batch: Batch::default(), origin: Origin(7), time, offset: 0, schema })
    }

    /// Adds the row whose fields an object gives.
    pub fn try_add(&mut self, values: &Value) -> Result<(), String> {
        let built_in = json!({"host": "web-01", "stream": "/var/log/access.log"});
        let mut made = String::new();
        let cell = |field: &Field| match &(if field.role == Role::Data { values } else { &built_in })
            [&field.name]
        {
            Value::String(text) => {
                made.push_str(text);
                Cell::Made((made.len() - text.len()) as u32..made.len() as u32)
            }
            Value::Number(number) => number.as_i64().map_or(Cell::Float(number.as_f64().unwrap()), Cell::Int),
            Value::Bool(truth) => Cell::Bool(*truth),
            _ => Cell::Null,
        };
        let cells: Vec<_> = self.schema.fields.iter().map(cell).collect();
        let time = self.time.and_then(|time| Moment::new(time.parse().unwrap(), &TimeZone::UTC));
        let row = Row {
            record: Record { offset: self.offset, ..Record::default() },
            origin: self.origin,
            time: time.as_ref(),
            cells: &cells,
            text: "",
            made: &made,
            moments: &[],
            plain: true,
        };
        self.offset += 100;
        self.documents.index_of(&row);
        self.documents.append(&row, &mut self.batch)
    }

    pub fn add(&mut self, values: Value) -> &mut Self {
        self.try_add(&values).unwrap();
        self
    }

    /// Adds `count` rows, each with a `key` of `bytes`.
    pub fn fill(&mut self, count: usize, bytes: usize) -> &mut Self {
        (0..count).fold(self, |shipper, n| shipper.add(json!({"n": n, "key": "k".repeat(bytes)})))
    }

    pub fn deliver(&mut self) -> Vec<Verdict> {
        self.client.deliver(&mut self.batch).verdicts
    }

    /// Delivers, and gives a letter for each verdict: Created, Present, Refused, Held or Failed.
    pub fn letters(&mut self) -> String {
        letters(&self.deliver())
    }

    /// Delivers, and gives the first verdict with its reason.
    pub fn first_verdict(&mut self) -> String {
        format!("{:?}", self.deliver()[0])
    }
}

pub fn letters(verdicts: &[Verdict]) -> String {
    let letter = |verdict: &Verdict| match verdict {
        Verdict::Created => 'C',
        Verdict::Present => 'P',
        Verdict::Refused(_) => 'R',
        Verdict::IndexHeld(_) => 'H',
        Verdict::Failed(_) => 'F',
    };
    verdicts.iter().map(letter).collect()
}

#[track_caller]
pub fn assert_says(text: impl std::fmt::Debug, words: &[&str]) {
    let text = format!("{text:?}");
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} in {text}");
}
