//! A cheap likeness of a log's bytes, to tell growth from replacement without reading them all.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};

use super::content::Content;
use crate::position::hash;

const WINDOW: usize = 4096;
/// How far back through trailing NULs to look for text.
const NUL_SEARCH: u64 = 1 << 20;

/// Hashes of the first and last bytes before `anchor`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sketch {
    /// The end of the last byte that is not NUL. Trailing NULs may yet turn into text, as on NFS.
    pub anchor: u64,
    pub head: u64,
    pub tail: u64,
    /// Of the start of the first line: the same for a log and for any copy of its beginning.
    pub opening: u64,
    pub ends_in_newline: bool,
}

/// What one whole read of a compressed or remote file shows.
pub struct Survey {
    pub length: u64,
    pub sketch: Sketch,
    /// Why reading stopped after `length` bytes, if not at a proper end.
    pub failure: Option<anyhow::Error>,
}

impl Sketch {
    fn new(anchor: u64, head: &[u8], tail: &[u8]) -> Self {
        let opening = head[..head.len().min(256)].split(|byte| *byte == b'\n').next().unwrap_or(head);
        let ends_in_newline = tail.last() == Some(&b'\n');
        Self { anchor, head: hash(head), tail: hash(tail), opening: hash(opening), ends_in_newline }
    }

    pub fn of_plain(file: &File, length: u64) -> io::Result<Self> {
        let mut buffer = [0; WINDOW];
        let mut anchor = length;
        while anchor > 0 {
            let window = window_before(file, anchor, &mut buffer)?;
            let nuls = window.iter().rev().take_while(|byte| **byte == 0).count();
            anchor -= nuls as u64;
            if nuls < window.len() {
                break;
            } else if length - anchor >= NUL_SEARCH {
                anchor = first_nul_window(file, anchor)?;
            }
        }
        let mut head = [0; WINDOW];
        let head = window_before(file, anchor.min(WINDOW as u64), &mut head)?;
        Ok(Self::new(anchor, head, window_before(file, anchor, &mut buffer)?))
    }

    pub fn survey(content: &Content) -> Survey {
        let (mut length, mut head, mut tail) = (0, Vec::new(), Vec::new());
        let mut read_all = || {
            let mut input = content.open(0)?;
            let mut buffer = vec![0; 128 << 10];
            while let count @ 1.. = input.read(&mut buffer)? {
                length += count as u64;
                head.extend_from_slice(&buffer[..count.min(WINDOW - head.len())]);
                tail.extend_from_slice(&buffer[count.saturating_sub(WINDOW)..count]);
                tail.drain(..tail.len().saturating_sub(WINDOW));
            }
            Ok(())
        };
        let failure = read_all().err();
        Survey { length, sketch: Self::new(length, &head, &tail), failure }
    }

    /// Whether the plain `file` has these same bytes at these same places.
    pub fn fits(&self, file: &File) -> io::Result<bool> {
        let mut buffer = [0; WINDOW];
        let mut same = |end, expected| match window_before(file, end, &mut buffer) {
            Ok(window) => Ok(hash(window) == expected),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            Err(error) => Err(error),
        };
        Ok(same(self.anchor, self.tail)? && same(self.anchor.min(WINDOW as u64), self.head)?)
    }

    /// Whether one log could be the beginning of the other.
    pub fn begins_like(&self, other: &Sketch) -> bool {
        let comparable = self.anchor == other.anchor || self.anchor.min(other.anchor) >= WINDOW as u64;
        self.opening == other.opening && (!comparable || self.head == other.head)
    }
}

fn window_before<'a>(file: &File, end: u64, buffer: &'a mut [u8; WINDOW]) -> io::Result<&'a [u8]> {
    let window = &mut buffer[..end.min(WINDOW as u64) as usize];
    file.read_exact_at(window, end - window.len() as u64)?;
    Ok(window)
}

/// Bisects a long run of trailing NULs, as a preallocated log has, for a place near its start.
fn first_nul_window(file: &File, mut nuls: u64) -> io::Result<u64> {
    let mut buffer = [0; WINDOW];
    let mut text = 0;
    while nuls - text > WINDOW as u64 {
        let middle = text + (nuls - text) / 2;
        let is_nul = window_before(file, middle, &mut buffer)?.last() == Some(&0);
        *(if is_nul { &mut nuls } else { &mut text }) = middle;
    }
    Ok(nuls)
}
