//! One thing that an audit found, and the kind of step that cures it.

use jiff::civil::Date;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Missing,
    Damaged,
    Doubled,
    /// Where the present templates would not put it.
    Misplaced,
    Unregistered,
    /// It could not be read, or its server could not be asked.
    Unchecked,
}

#[derive(Serialize)]
pub struct Problem {
    pub kind: Kind,
    /// A URL, an index or a local path.
    pub place: String,
    pub message: String,
    #[serde(skip)]
    pub(super) remedy: Option<Remedy>,
}

pub(super) enum Remedy {
    /// Deletes the file at the problem's place.
    Delete,
    Backfill {
        day: Option<Date>,
        log: String,
        overwrite: bool,
    },
}

impl Problem {
    pub(super) fn unchecked(place: String, reason: String) -> Self {
        Self { kind: Kind::Unchecked, place, message: format!("cannot be checked: {reason}"), remedy: None }
    }
}
