//! The days whose documents an `--overwrite` has deleted and may not have replaced. While a day is
//! marked, pruning takes no cursor's word for the index. Each mark is an empty file.

use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use jiff::civil::Date;

use super::{StateDir, open_shared};

fn path(state: &StateDir, pipeline: &str, days: &RangeInclusive<Date>) -> PathBuf {
    state.file(pipeline, &format!("overwrite.{}..{}", days.start(), days.end()))
}

pub fn mark(state: &StateDir, pipeline: &str, days: &RangeInclusive<Date>) -> io::Result<()> {
    open_shared(&path(state, pipeline, days))?.sync_all()
}

pub fn marked(state: &StateDir, pipeline: &str) -> io::Result<Vec<RangeInclusive<Date>>> {
    let days_in = |name: &str| {
        let (first, last) = name.strip_prefix(pipeline)?.strip_prefix(".overwrite.")?.split_once("..")?;
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    let entries: Vec<_> = match std::fs::read_dir(state.path()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries?.collect::<io::Result<_>>()?,
    };
    Ok(entries.iter().filter_map(|entry| days_in(entry.file_name().to_str()?)).collect())
}

/// Call once the index holds all of `days`. A mark that stays only makes pruning slower.
pub fn clear(state: &StateDir, pipeline: &str, days: &RangeInclusive<Date>) {
    let is_within =
        |marked: &RangeInclusive<Date>| days.contains(marked.start()) && days.contains(marked.end());
    for marked in marked(state, pipeline).unwrap_or_default().into_iter().filter(is_within) {
        let _ = std::fs::remove_file(path(state, pipeline, &marked));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_cannot_be_listed_is_not_taken_for_one_with_no_marks() {
        let scratch = tempfile::tempdir().unwrap();
        let state = StateDir::new(scratch.path().join("state"));
        assert_eq!(marked(&state, "access").unwrap(), []);

        let days = Date::constant(2026, 3, 14)..=Date::constant(2026, 3, 15);
        mark(&state, "access", &days).unwrap();
        assert_eq!(marked(&state, "access").unwrap(), std::slice::from_ref(&days));
        assert!(marked(&StateDir::new(path(&state, "access", &days)), "access").is_err());
    }
}
