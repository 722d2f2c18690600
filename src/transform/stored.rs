//! Rows that a table has stored. Each comes as a JSON object of its columns, in place of a log's line.

use jiff::civil::date;
use jiff::fmt::temporal::Pieces;

use super::draft::{Draft, text_of};
use super::fields::Fields;
use super::parse::Parser;
use crate::config::problem::Problems;
use crate::position::{Origin, RowId};
use crate::record::Record;
use crate::row::{Field, FieldId, Role, Schema};

/// The fields of a table's rows, which take the place of `parse` and `path_fields`.
pub struct Stored {
    /// One whose role is built in fills the built-in field of its name.
    pub columns: Vec<Field>,
    /// The same for all rows of a file, and given in [`crate::record::Stream::path_fields`].
    pub from_path: Vec<Field>,
}

impl Stored {
    pub(super) fn parser(&self, schema: &Schema) -> Parser {
        let member = |column: &Field| Some((column.name.clone(), slot(column, schema)?));
        Parser::of_members(self.columns.iter().filter_map(member))
    }

    /// The built-in field of this name, if a column fills it.
    pub(super) fn built_in(&self, name: &str, schema: &Schema) -> Option<FieldId> {
        slot(self.columns.iter().find(|column| column.role == Role::BuiltIn && column.name == name)?, schema)
    }
}

fn slot(column: &Field, schema: &Schema) -> Option<FieldId> {
    schema.fields.iter().position(|field| (&field.name, field.role) == (&column.name, column.role))
}

/// A table chose these names, so none is refused for being a built-in field's.
pub(super) fn add(stored: &[Field], fields: &mut Fields, problems: &mut Problems) {
    for field in stored.iter().filter(|field| field.role == Role::Data) {
        problems.check("source.hive.table", fields.add_unreserved(&field.name, field.kind));
    }
}

/// The origin and the place that the row had in its log, if the `row_id` in `field` tells them.
pub(super) fn first_place<'a>(
    field: FieldId,
    record: Record<'a>,
    text: &str,
    draft: &Draft,
) -> Option<(Origin, Record<'a>)> {
    let (origin, offset, chain) = RowId::parts(text_of(&draft.cells[field], text, &draft.made)?)?;
    Some((origin, Record { offset, chain, ..record }))
}

/// Whether `text` is a time on one of the first or last days that Hive has.
#[cold]
pub(super) fn is_outermost_time(text: &str) -> bool {
    Pieces::parse(text).is_ok_and(|time| time.date() >= date(9999, 12, 29) || time.date() <= date(1, 1, 1))
}
