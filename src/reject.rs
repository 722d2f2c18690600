//! A reject as one line of JSON, the same in the warehouse and under `state_dir`.

use std::fmt::NumBuffer;

use crate::json::push_string;
use crate::record::Stream;

const OPENING: &[u8] = b"{\"id\":\"";

pub struct Reject<'a> {
    /// The `_id` that its row would have had.
    pub id: &'a str,
    pub reason: &'a str,
    pub stream: &'a Stream,
    pub offset: u64,
    pub text: &'a str,
}

impl Reject<'_> {
    pub fn append_to(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(OPENING);
        out.extend_from_slice(self.id.as_bytes());
        out.extend_from_slice(b"\",\"reason\":");
        push_string(out, self.reason);
        out.extend_from_slice(b",\"host\":");
        push_string(out, &self.stream.host);
        out.extend_from_slice(b",\"stream\":");
        push_string(out, &self.stream.name);
        out.extend_from_slice(b",\"offset\":");
        out.extend_from_slice(self.offset.format_into(&mut NumBuffer::new()).as_bytes());
        out.extend_from_slice(b",\"text\":");
        push_string(out, self.text);
        out.extend_from_slice(b"}\n");
    }
}

pub fn id_of(line: &[u8]) -> Option<&[u8]> {
    line.strip_prefix(OPENING)?.split(|byte| *byte == b'"').next()
}
