//! What the source hands to the transform, and how the transform wants it cut.

use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::position::Origin;

/// One line, or several that belong together, in the log's own encoding.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record<'a> {
    /// Every source byte, line endings included. The last line may have none.
    pub bytes: &'a [u8],
    /// The same bytes, where they are known to be UTF-8. That is cheaper to learn for a whole block.
    pub utf8: Option<&'a str>,
    pub offset: u64,
    /// The chained hash through the first line.
    pub chain: u64,
    /// A piece of a line over `max_line_bytes`. Its pieces arrive in order and add up to the line.
    pub oversize: bool,
}

/// What all the rows of one log have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stream {
    pub host: String,
    pub name: String,
    pub origin: Origin,
    pub path_fields: Vec<(String, String)>,
    /// The DATE of a backfill, for a FILE in a pipeline with no time of its own.
    pub date: Option<Date>,
}

#[derive(Clone, Default)]
pub struct Framing {
    pub newline: Newline,
    pub joining: Option<Joining>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Newline {
    #[default]
    Byte,
    Utf16Le,
    Utf16Be,
}

#[derive(Clone)]
pub struct Joining {
    pub rule: Arc<dyn JoinRule>,
    /// A record that may still grow is shipped once its file has been quiet this long.
    pub timeout: Duration,
    /// A line that would take a record past this size begins a new one.
    pub max_bytes: usize,
}

pub trait JoinRule: Send + Sync {
    /// Whether `line`, given without its ending, begins a record. `open` is false before a log's
    /// first line; the rule leaves in it whether the next line could continue this record.
    fn begins_record(&self, line: &[u8], open: &mut bool) -> bool;
}
