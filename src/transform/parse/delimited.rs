//! `delimited`: no quotes and no escapes. The last column takes the rest of the record, and missing
//! columns are null.

use memchr::memmem::Finder;

use super::columns::{self, Minimum};
use super::{Mismatch, Parsed};
use crate::config::problem::Problems;
use crate::config::transform::ParseSettings;
use crate::row::FieldId;
use crate::scan::count_special;
use crate::transform::draft::Draft;
use crate::transform::fields::Fields;

pub struct Delimited {
    delimiter: Box<Finder<'static>>,
    special_in_delimiter: usize,
    columns: Vec<FieldId>,
    null: Option<String>,
    minimum: Minimum,
}

impl Delimited {
    pub fn compile(
        settings: &ParseSettings,
        key: &str,
        fields: &mut Fields,
        problems: &mut Problems,
    ) -> Option<Self> {
        let delimiter = columns::delimiter(settings.delimiter.as_deref(), "\t");
        if delimiter.is_empty() {
            problems.add(format!("{key}.delimiter"), "the delimiter is empty");
        }
        let columns = columns::required(settings, key, r#"["url", "html"]"#, fields, problems)?;
        let (minimum, listed) = (Minimum::of(settings), settings.columns.as_ref()?.len());
        if minimum.count > listed {
            problems.add(format!("{key}.min_columns"), format!("`columns` lists only {listed}"));
        }
        Some(Self {
            delimiter: Box::new(Finder::new(delimiter).into_owned()),
            special_in_delimiter: count_special(delimiter.as_bytes()),
            columns: columns.iter().map(|column| column.field).collect(),
            null: settings.null.clone(),
            minimum,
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
        self.minimum.check(count, text)?;
        Ok(Parsed::row(text, (count - 1) * self.special_in_delimiter))
    }
}
