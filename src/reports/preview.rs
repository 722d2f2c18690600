//! What a pipeline would make of the first records of a FILE.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value as Json};

use crate::elasticsearch::{Batch, Documents};
use crate::forms::backfill::Request;
use crate::forms::backfill::files::{Consignment, assign};
use crate::forms::days::Days;
use crate::forms::setup::Setup;
use crate::pipeline::plan::Plan;
use crate::pipeline::run::{Form, Run};

use crate::position::Position;
use crate::record::{Newline, Record, Stream};
use crate::refuse;
use crate::row::{FieldId, Role, Row, Value};
use crate::source::content::Content;
use crate::source::patterns::Obstacle;
use crate::source::reader::{Ending, Reader, endings};
use crate::state::snapshot::Snapshot;
use crate::transform::{Mode, Outcome, Rejected};
use crate::warehouse::partition::Partitioning;

#[derive(Clone, Copy)]
pub struct Wanted {
    /// Rows and rejects together.
    pub records: usize,
    pub only_rejects: bool,
}

#[derive(Default, Serialize)]
pub struct Preview {
    pub pipeline: String,
    pub stream: String,
    /// The fields of each row, in order.
    pub columns: Vec<String>,
    pub rows: Vec<PreviewRow>,
    pub rejects: Vec<PreviewReject>,
    /// Up to the last record shown.
    pub rows_read: u64,
    pub filtered: u64,
    pub values_nulled: u64,
    pub unreadable: Vec<Obstacle>,
}

#[derive(Serialize)]
pub struct PreviewRow {
    pub line: u64,
    pub offset: u64,
    pub time: Option<Timestamp>,
    pub partition: Option<String>,
    pub index: Option<String>,
    #[serde(rename = "_id")]
    pub id: String,
    /// Why it could not be a document.
    pub refused: Option<String>,
    pub fields: Map<String, Json>,
}

#[derive(Serialize)]
pub struct PreviewReject {
    pub line: u64,
    pub offset: u64,
    pub reason: String,
    /// Empty under `redact`.
    pub text: String,
    /// A byte offset in `text`.
    pub stopped_at: Option<usize>,
}

/// One for each pipeline that `--backfill DAY FILE` would ship the file with, whatever days its rows have.
pub fn of_file(setup: &Setup, file: &str, day: Days, wanted: Wanted) -> Result<Vec<Preview>> {
    let now = SystemTime::now();
    let run_of = |plan: &Plan| -> Result<_> {
        if let Some(field) = plan.transform.missing_required().first() {
            refuse!("pipeline `{}` needs --set {field}=VALUE", plan.name);
        }
        let days = day.in_zone(plan.transform.zone(), Timestamp::try_from(now)?)?;
        Ok((Run::new(&setup.agent, plan.clone(), Form::Backfill(days)), Snapshot::default()))
    };
    let preview = |consignment: Consignment| {
        let shipper = consignment.look(now);
        let run = &shipper.run;
        let mut preview = Preview { pipeline: run.plan.name.clone(), ..Preview::default() };
        if let Some(log) = shipper.logs().first() {
            let holder = log.holder();
            let ending = if holder.is_finished { Ending::Finished } else { Ending::Paused };
            let read = holder
                .content()
                .and_then(|content| Preview::of(&run.plan, &log.stream, &content, ending, wanted));
            preview = read.with_context(|| format!("cannot read {}", holder.path))?;
        }
        Ok(Preview { unreadable: Vec::from_iter(shipper.obstacles()), ..preview })
    };
    let files = &[file.to_owned()];
    let request =
        Request { days: day, files, overwrite: false, is_other_host: false, timeout: Duration::ZERO };
    assign(setup, &request, &run_of)?.into_iter().map(preview).collect()
}

impl Preview {
    pub fn of(
        plan: &Plan,
        stream: &Stream,
        content: &Content,
        ending: Ending,
        wanted: Wanted,
    ) -> Result<Self> {
        let mode = if plan.is_raw() && plan.search.is_none() { Mode::Verbatim } else { Mode::Parsed };
        let (mut rows, mut placer) = (plan.transform.rows(stream, mode), Placer::new(plan));
        let columns = placer.columns.iter().map(|(_, name)| name.clone()).collect();
        let mut preview =
            Self { pipeline: plan.name.clone(), stream: stream.name.clone(), columns, ..Self::default() };
        let (mut reader, mut line) = (Reader::open(content, Position::default(), &plan.cutting, ending)?, 1);
        'file: while let Some(block) = reader.next_block()? {
            for (record, _) in block.records() {
                if preview.rows.len() + preview.rejects.len() >= wanted.records {
                    break 'file;
                }
                match rows.apply(record) {
                    Outcome::Row(row) => {
                        preview.rows_read += 1;
                        preview.rows.extend((!wanted.only_rejects).then(|| placer.place(&row, line)));
                    }
                    // The further pieces of a very long line.
                    Outcome::Rejected(_) if preview.rejects.last().is_some_and(|last| last.line == line) => {}
                    Outcome::Rejected(Rejected { reason, text, stopped_at, .. }) => {
                        let (reason, text) = (reason.to_owned(), text.to_owned());
                        preview.rejects.push(PreviewReject {
                            line,
                            offset: record.offset,
                            reason,
                            text,
                            stopped_at,
                        });
                    }
                    Outcome::Filtered => preview.filtered += 1,
                    Outcome::Skipped => {}
                }
                line += line_endings(&record, plan.cutting.framing.newline);
            }
        }
        Ok(Self { values_nulled: rows.take_nulled(), ..preview })
    }

    pub fn is_mostly_rejected(&self) -> bool {
        self.rejects.len() as u64 > self.rows_read + self.filtered
    }
}

fn line_endings(record: &Record, newline: Newline) -> u64 {
    let (ending, _) = endings(newline);
    record.bytes.chunks(ending.len()).filter(|unit| *unit == ending).count() as u64
}

/// Says where each output would put a row.
struct Placer {
    columns: Vec<(FieldId, String)>,
    partitioning: Option<Partitioning>,
    documents: Option<Documents>,
}

impl Placer {
    fn new(plan: &Plan) -> Self {
        let written = || plan.warehouse.iter().flat_map(|warehouse| &warehouse.layout.columns);
        let fields = plan.transform.schema().fields.iter().enumerate();
        let shown = fields.filter(|(_, field)| {
            field.role == Role::Data || written().any(|column| column.name == field.name)
        });
        Self {
            columns: shown.map(|(id, field)| (id, field.name.clone())).collect(),
            partitioning: plan.warehouse.as_ref().map(|warehouse| warehouse.partitioning.clone()),
            documents: plan.search.as_ref().map(|search| search.documents.clone()),
        }
    }

    fn place(&mut self, row: &Row, line: u64) -> PreviewRow {
        let mut batch = Batch::default();
        let refused = self.documents.as_mut().and_then(|documents| documents.append(row, &mut batch).err());
        PreviewRow {
            line,
            offset: row.record.offset,
            time: row.time.map(|time| time.instant),
            partition: self.partitioning.as_mut().map(|partitioning| {
                partitioning.update(row);
                partitioning.folder().to_owned()
            }),
            index: self.documents.as_mut().map(|documents| documents.index_of(row).to_string()),
            id: if batch.is_empty() { row.id().as_str().to_owned() } else { batch.id(0).to_owned() },
            refused,
            fields: self.columns.iter().map(|(id, name)| (name.clone(), as_json(row.get(*id)))).collect(),
        }
    }
}

fn as_json(value: Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Text(text) => text.into(),
        Value::Int(number) => number.into(),
        Value::Float(number) => number.into(),
        Value::Bool(truth) => truth.into(),
        Value::Time(moment) => String::from_utf8_lossy(&moment.text).into(),
    }
}
