//! `lookup`: joins each row to at most one row of a small table, which is checked and read at the start.

use std::collections::HashMap;

use super::read_small;
use crate::config::problem::{Problems, suggestion};
use crate::config::transform::ColumnSettings;
use crate::config::transform::rules::LookupSettings;
use crate::config::transform::shapes::Short;
use crate::row::FieldId;
use crate::transform::draft::Draft;
use crate::transform::fields::Fields;
use crate::transform::parse::{columns, csv};

/// With the index, a table at these limits takes about 16 MiB.
const MOST_BYTES: u64 = 4 << 20;
const MOST_ROWS: usize = 100_000;

pub struct Lookup {
    key_field: FieldId,
    /// Each new field, and the table's column that gives it.
    results: Vec<(FieldId, usize)>,
    table: Table,
    default: Option<String>,
    drops_unmatched: bool,
}

/// All the values lie end to end, since a string for each would take several times the file's size.
#[derive(Default)]
struct Table {
    names: Vec<String>,
    key_column: usize,
    values: String,
    /// Value `n` runs from `starts[n]` to `starts[n + 1]`.
    starts: Vec<u32>,
    /// Each key, and the number of its row's first value.
    rows: HashMap<Box<str>, usize>,
}

impl Lookup {
    pub fn compile(
        settings: &LookupSettings,
        key: &str,
        fields: &mut Fields,
        problems: &mut Problems,
    ) -> Option<Self> {
        let key_field = fields.find(&settings.field, &format!("{key}.field"), problems);
        let table = problems.check(format!("{key}.file"), Table::load(settings));
        fields.is_partial |= table.is_none();
        let table = table?;
        let others = table.names.iter().enumerate().filter(|(column, _)| *column != table.key_column);
        let others = others.map(|(_, name)| Short(ColumnSettings { name: name.clone(), from: None }));
        let listed = settings.columns.clone().unwrap_or_else(|| others.collect());
        if listed.is_empty() && !settings.drop_unmatched {
            problems.add(key, "it would add no field, as the table has no other column; check `delimiter`");
        }
        let key = format!("{key}.columns");
        let results = columns::add(&listed, &key, fields, problems).into_iter();
        let results = results
            .filter_map(|column| Some((column.field, problems.check(&key, table.column(&column.source))?)));
        Some(Self {
            results: results.collect(),
            key_field: key_field?,
            table,
            default: settings.default.as_ref().map(|default| default.0.clone()),
            drops_unmatched: settings.drop_unmatched,
        })
    }

    /// Returns whether the row stays.
    pub fn apply(&self, text: &str, draft: &mut Draft, shown: &mut String) -> bool {
        let row =
            draft.show(self.key_field, text, shown).and_then(|key| self.table.rows.get(key.trim_ascii()));
        for (field, column) in &self.results {
            if let Some(value) = row.map(|row| self.table.value(row + column)).or(self.default.as_deref()) {
                draft.set(*field, value);
            }
        }
        row.is_some() || !self.drops_unmatched
    }
}

impl Table {
    fn load(settings: &LookupSettings) -> Result<Self, String> {
        let path = &settings.file;
        let bytes = read_small(path, MOST_BYTES)?;
        let (text, _, has_faults) = encoding_rs::UTF_8.decode(&bytes);
        if has_faults {
            return Err(format!("{path:?} is not UTF-8; convert it with iconv"));
        }
        // Spreadsheets on the Mac can end lines in CR alone.
        let text = if text.contains('\n') { text } else { text.replace('\r', "\n").into() };
        let has_tabs =
            text.lines().find(|line| !line.trim().is_empty()).is_some_and(|line| line.contains('\t'));
        let delimiter = csv::delimiter(settings.delimiter.as_deref(), if has_tabs { "\t" } else { "," })?;
        let mut table = Self { starts: vec![0], ..Self::default() };
        let mut records = records(&text, delimiter);
        table.names = match &settings.header {
            Some(names) => names.clone(),
            None => records
                .next()
                .ok_or(format!("{path:?} is empty"))?
                .1
                .map_err(|fault| format!("{path:?}: {fault}"))?,
        };
        table.key_column = settings.key.as_ref().map_or(Ok(0), |key| table.column(key))?;
        for (line, values) in records {
            values
                .and_then(|values| table.push(&values))
                .map_err(|fault| format!("{path:?}, line {line}: {fault}"))?;
        }
        Ok(table)
    }

    fn push(&mut self, values: &[String]) -> Result<(), String> {
        if values.len() != self.names.len() {
            return Err(format!(
                "there are {} values, and the header has {}",
                values.len(),
                self.names.len()
            ));
        }
        let key = values[self.key_column].trim_ascii();
        match self.rows.get(key) {
            Some(row) if (*row..).zip(values).all(|(at, value)| self.value(at) == value) => return Ok(()),
            Some(_) => return Err(format!("the key {key:?} has come before, with other values")),
            None if self.rows.len() == MOST_ROWS => return Err(format!("the limit is {MOST_ROWS} rows")),
            None => self.rows.insert(key.into(), self.starts.len() - 1),
        };
        for value in values {
            self.values.push_str(value);
            self.starts.push(self.values.len() as u32);
        }
        Ok(())
    }

    fn column(&self, name: &str) -> Result<usize, String> {
        columns::position(name, &self.names).ok_or_else(|| {
            format!(
                "the table has no column {name:?}{}",
                suggestion(name, self.names.iter().map(String::as_str))
            )
        })
    }

    fn value(&self, at: usize) -> &str {
        &self.values[self.starts[at] as usize..self.starts[at + 1] as usize]
    }
}

/// The values of each record that is not blank, with the number of its first line.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, Result<Vec<String>, String>)> {
    let mut lines = (1..).zip(text.lines());
    let joined = std::iter::from_fn(move || {
        let (number, first) = lines.next()?;
        let mut record = first.to_owned();
        let mut is_open = csv::ends_in_quotes(first.as_bytes(), delimiter, false);
        while is_open && let Some((_, line)) = lines.next() {
            record.extend(["\n", line]);
            is_open = csv::ends_in_quotes(line.as_bytes(), delimiter, true);
        }
        Some((number, record))
    });
    let is_filler = move |byte: u8| byte == delimiter || byte.is_ascii_whitespace();
    joined.filter(move |(_, record)| !record.bytes().all(is_filler)).map(move |(number, record)| {
        let values = csv::Values::new(&record, delimiter).take(csv::MOST_COLUMNS);
        let text_of = |value: csv::Value| {
            if value.is_quoted { value.to_string(&record) } else { record[value.at].trim_ascii().to_owned() }
        };
        let values = values.map(|value| value.map(text_of).map_err(|fault| fault.reason.to_owned()));
        (number, values.collect())
    })
}
