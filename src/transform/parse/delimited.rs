//! `delimited`: no quotes and no escapes. The last column takes the rest of the record, and missing
//! columns are null.

use memchr::memmem::Finder;

use super::{Mismatch, Parsed};
use crate::config::problem::Problems;
use crate::config::transform::ParseSettings;
use crate::row::{FieldId, Kind};
use crate::transform::draft::{Draft, count_special};
use crate::transform::fields::Fields;

pub struct Delimited {
    delimiter: Box<Finder<'static>>,
    special_in_delimiter: usize,
    columns: Vec<FieldId>,
    null: Option<String>,
    min_columns: usize,
    too_short: String,
}

impl Delimited {
    pub fn compile(
        settings: &ParseSettings,
        key: &str,
        fields: &mut Fields,
        problems: &mut Problems,
    ) -> Option<Self> {
        let delimiter = settings.delimiter.as_deref().unwrap_or("\t");
        if delimiter.is_empty() {
            problems.add(format!("{key}.delimiter"), "the delimiter is empty");
        }
        let listed = settings.columns.as_ref().filter(|columns| !columns.is_empty());
        let listed =
            problems.check(key, listed.ok_or("name the columns, as in `columns = [\"url\", \"html\"]`"))?;
        let columns = listed.iter().enumerate().filter_map(|(index, column)| {
            problems.check(format!("{key}.columns.{index}"), fields.add(&column.0.name, Kind::String))
        });
        let min_columns = settings.min_columns.unwrap_or(0);
        Some(Self {
            delimiter: Box::new(Finder::new(delimiter).into_owned()),
            special_in_delimiter: count_special(delimiter.as_bytes()),
            columns: columns.collect(),
            null: settings.null.clone(),
            min_columns,
            too_short: format!("there are fewer than {min_columns} columns"),
        })
    }

    pub fn parse(&self, text: &str, draft: &mut Draft) -> Result<Parsed, Mismatch<'_>> {
        let ends = self.delimiter.find_iter(text.as_bytes()).take(self.columns.len() - 1).chain([text.len()]);
        let (mut start, mut count) = (0, 0);
        for (end, field) in ends.zip(&self.columns) {
            if self.null.as_ref().is_none_or(|null| *null != text[start..end]) {
                draft.slice(*field, start..end);
            }
            start = end + self.delimiter.needle().len();
            count += 1;
        }
        if count < self.min_columns {
            return Err(Mismatch { reason: &self.too_short, at: Some(text.len()) });
        }
        Ok(Parsed::Row { special_outside_cells: (count - 1) * self.special_in_delimiter })
    }
}
