//! Tells the source which lines belong to one record. The answer depends on the lines alone.

use std::cell::RefCell;
use std::mem::replace;
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use regex::Regex;

use super::convert::Typing;
use super::decode::decode;
use super::parse::{Parser, csv};
use crate::config::problem::Problems;
use crate::config::transform::TransformSettings;
use crate::record::{JoinRule, Joining, Record};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;

struct Rule {
    encoding: &'static Encoding,
    boundary: Boundary,
}

enum Boundary {
    /// `multiline.start`.
    Start(Regex),
    /// A CSV record goes on while a quote is open. Holds the delimiter.
    Quotes(u8),
}

pub fn joining(
    settings: &TransformSettings,
    encoding: &'static Encoding,
    formats: &[(Parser, Typing)],
    problems: &mut Problems,
) -> Option<Joining> {
    let multiline = settings.multiline.as_ref();
    let boundary = match (multiline, formats) {
        (Some(multiline), _) => {
            Boundary::Start(problems.check("multiline.start", Regex::new(&multiline.start))?)
        }
        (None, [(Parser::Csv(csv), _)]) => Boundary::Quotes(csv.delimiter),
        (None, _) => return None,
    };
    Some(Joining {
        rule: Arc::new(Rule { encoding, boundary }),
        timeout: multiline.and_then(|multiline| multiline.timeout).map_or(TIMEOUT, |timeout| timeout.0),
        max_bytes: multiline
            .and_then(|multiline| multiline.max_bytes)
            .map_or(MAX_BYTES, |size| size.0 as usize),
    })
}

impl JoinRule for Rule {
    fn begins_record(&self, line: &[u8], open: &mut bool) -> bool {
        thread_local!(static DECODED: RefCell<String> = const { RefCell::new(String::new()) });
        DECODED.with_borrow_mut(|scratch| {
            let utf8 = (self.encoding == UTF_8).then(|| simdutf8::basic::from_utf8(line).ok()).flatten();
            let record = Record { bytes: line, utf8, ..Record::default() };
            let line = decode(&record, self.encoding, scratch);
            match &self.boundary {
                Boundary::Start(start) => !replace(open, true) || start.is_match(line),
                Boundary::Quotes(delimiter) => {
                    !replace(open, csv::ends_in_quotes(line.as_bytes(), *delimiter, *open))
                }
            }
        })
    }
}
