//! Tells the source which lines belong to one record. The answer depends on the lines alone.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::Encoding;
use regex::Regex;

use super::decode::decode;
use crate::config::problem::Problems;
use crate::config::transform::TransformSettings;
use crate::record::{JoinRule, Joining};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;

struct Rule {
    encoding: &'static Encoding,
    start: Regex,
}

pub fn joining(
    settings: &TransformSettings,
    encoding: &'static Encoding,
    problems: &mut Problems,
) -> Option<Joining> {
    let multiline = settings.multiline.as_ref()?;
    let start = problems.check("multiline.start", Regex::new(&multiline.start))?;
    Some(Joining {
        rule: Arc::new(Rule { encoding, start }),
        timeout: multiline.timeout.map_or(TIMEOUT, |timeout| timeout.0),
        max_bytes: multiline.max_bytes.map_or(MAX_BYTES, |size| size.0 as usize),
    })
}

impl JoinRule for Rule {
    fn begins_record(&self, line: &[u8], open: &mut bool) -> bool {
        thread_local!(static DECODED: RefCell<String> = const { RefCell::new(String::new()) });
        DECODED.with_borrow_mut(|scratch| {
            let line = decode(line, self.encoding, scratch);
            !std::mem::replace(open, true) || self.start.is_match(line)
        })
    }
}
