//! Finds the partitions of a span of time, and gives them `_SUCCESS`.

use anyhow::Result;

use super::desk::Desk;
use super::spans::Spans;
use crate::warehouse::listing::{is_visible, path_in};

pub const MARKER: &str = "_SUCCESS";

/// The partitions that may have rows of `spans`. Only the folders above them are listed.
pub fn partitions(desk: &Desk, spans: &Spans) -> Result<Vec<String>> {
    let mut folders = Vec::from_iter(spans.end().map(|_| String::new()));
    for _ in 0..desk.calendar.depth() {
        for outer in std::mem::take(&mut folders) {
            let inner = desk.store.list(&outer, &is_visible)?.into_iter().filter(|entry| entry.is_folder);
            let inner = inner.map(|entry| path_in(&outer, &entry.name));
            folders.extend(inner.filter(|folder| spans.meets(&desk.calendar.period_under(folder))));
        }
    }
    Ok(folders)
}

/// A partition that has been dropped or emptied is left so.
pub fn mark(desk: &Desk, folder: &str) -> Result<()> {
    let turn = desk.turn()?;
    let entries = turn.fence(folder)?;
    if entries.iter().any(|entry| is_visible(&entry.name)) && entries.iter().all(|entry| entry.name != MARKER)
    {
        turn.touch(folder, MARKER)?;
    }
    Ok(())
}
