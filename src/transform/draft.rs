//! The row being built. Its buffers are reused, so after the first few records it allocates nothing.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::row::{Cell, FieldId, Moment, Value};

pub struct Draft {
    pub cells: Vec<Cell>,
    pub made: String,
    /// One for each slot of the transform's clocks.
    pub moments: Vec<Moment>,
    /// The text that each of `moments` was read from, or nothing before its first reading.
    pub readings: Vec<String>,
    /// Holds a time that is spread over several fields.
    pub joined_time: String,
    /// The values of this row that did not fit their type.
    pub nulled: u64,
    /// The cells that every row of the stream starts with, by their place in `made`.
    base_cells: Vec<(FieldId, Range<u32>)>,
    base_made: usize,
}

impl Draft {
    pub fn new(fields: usize, clock_slots: usize) -> Self {
        let unread = Moment::new(Timestamp::UNIX_EPOCH, &TimeZone::UTC).expect("1970 is in range");
        Self {
            cells: vec![Cell::Null; fields],
            made: String::new(),
            moments: vec![unread; clock_slots],
            readings: vec![String::new(); clock_slots],
            joined_time: String::new(),
            nulled: 0,
            base_cells: Vec::new(),
            base_made: 0,
        }
    }

    /// Makes the cells that have been [`Self::set`] the ones that [`Self::reset`] returns to.
    pub fn keep_as_base(&mut self) {
        for (field, cell) in self.cells.iter().enumerate() {
            if let Cell::Made(at) = cell {
                self.base_cells.push((field, at.clone()));
            }
        }
        self.base_made = self.made.len();
    }

    #[inline]
    pub fn reset(&mut self) {
        // Cloning a whole row would branch on the kind of each cell.
        self.cells.fill_with(Cell::default);
        for (field, at) in &self.base_cells {
            self.cells[*field] = Cell::Made(at.clone());
        }
        self.made.truncate(self.base_made);
        self.nulled = 0;
    }

    /// The value of `field` as people read it, using `scratch` if it is not text. `None` for null.
    #[inline]
    pub fn show<'a>(&'a self, field: FieldId, text: &'a str, scratch: &'a mut String) -> Option<&'a str> {
        match self.cells[field].value(text, &self.made, &self.moments) {
            Value::Null => None,
            Value::Text(value) => Some(value),
            other => {
                scratch.clear();
                other.push_to(scratch);
                Some(scratch)
            }
        }
    }

    /// Sets `field` to a part of the record.
    #[inline]
    pub fn slice(&mut self, field: FieldId, at: Range<usize>) {
        self.cells[field] = Cell::Text(at.start as u32..at.end as u32);
    }

    #[inline]
    pub fn set(&mut self, field: FieldId, value: &str) {
        self.make(field, |made| made.push_str(value));
    }

    /// Sets `field` to what `write` appends.
    #[inline]
    pub fn make(&mut self, field: FieldId, write: impl FnOnce(&mut String)) {
        let start = self.made.len() as u32;
        write(&mut self.made);
        self.cells[field] = Cell::Made(start..self.made.len() as u32);
    }
}

/// The text in `cell`, if it holds text.
#[inline(always)]
pub fn text_of<'a>(cell: &Cell, text: &'a str, made: &'a str) -> Option<&'a str> {
    match cell {
        Cell::Text(at) => Some(&text[at.start as usize..at.end as usize]),
        Cell::Made(at) => Some(&made[at.start as usize..at.end as usize]),
        _ => None,
    }
}
