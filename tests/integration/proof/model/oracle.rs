//! What must be true of the outputs, whatever has happened.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use logferry::warehouse::segment::Segment;

use super::outputs::Servers;
use super::writer::{HEADER, Line, numbers_in};
use crate::support::site::all_files;

type Counts = BTreeMap<u64, usize>;

pub struct Oracle {
    warehouse: PathBuf,
    /// Published files never change, so each is read once.
    files: HashMap<String, Vec<u64>>,
    /// Generations whose rows the documented limit lets the warehouse have again.
    pub may_double: BTreeSet<usize>,
}

fn count(numbers: impl IntoIterator<Item = u64>) -> Counts {
    let mut counts = Counts::new();
    numbers
        .into_iter()
        .filter(|number| *number != HEADER)
        .for_each(|number| *counts.entry(number).or_default() += 1);
    counts
}

impl Oracle {
    pub fn new(warehouse: PathBuf) -> Self {
        Self { warehouse, files: HashMap::new(), may_double: BTreeSet::new() }
    }

    /// Every visible file is whole, and no line is in an output more often than it was written.
    pub fn check_whole_and_once(&mut self, lines: &[Line], servers: &Servers) {
        for path in all_files(&self.warehouse) {
            let name = path.rsplit('/').next().unwrap();
            if !name.starts_with('.') && !path.starts_with("_logferry") && !self.files.contains_key(&path) {
                let text = std::fs::read_to_string(self.warehouse.join(&path)).unwrap();
                assert_eq!(
                    Some(text.len() as u64),
                    Segment::parse(name).map(|segment| segment.size),
                    "{path}"
                );
                assert!(text.ends_with('\n'), "{path} is not whole");
                self.files.insert(path, numbers_in(&text));
            }
        }
        let written = count(lines.iter().map(|line| line.number));
        let excused = count(
            lines.iter().filter(|line| self.may_double.contains(&line.generation)).map(|line| line.number),
        );
        for (number, times) in self.in_warehouse() {
            assert!(
                times <= written[&number] || excused.contains_key(&number),
                "line {number} is in the warehouse {times} times"
            );
        }
        for (number, times) in count(servers.documents.values().flatten().copied()) {
            assert!(times <= written[&number], "line {number} is in the index {times} times");
        }
    }

    /// The first of `lines` that an output lacks, or whose partition is not registered.
    pub fn first_lacking(&self, lines: &[Line], servers: &Servers) -> Option<String> {
        let lines = || lines.iter().filter(|line| !line.is_doomed);
        let (warehouse, index) = (self.in_warehouse(), count(servers.documents.values().flatten().copied()));
        let is_registered = |path: &str| {
            path.starts_with("_rejected")
                || servers.registered.contains(&servers.store.url(path.rsplit_once('/').unwrap().0))
        };
        let visible = count(
            self.files
                .iter()
                .filter(|(path, _)| is_registered(path))
                .flat_map(|(_, numbers)| numbers.clone()),
        );
        let all = count(lines().map(|line| line.number));
        let rows = count(lines().filter(|line| line.day.is_some()).map(|line| line.number));
        [
            (&all, &warehouse, "the warehouse"),
            (&all, &visible, "the registered partitions"),
            (&rows, &index, "the index"),
        ]
        .into_iter()
        .find_map(|(wanted, held, place)| {
            let (number, _) = wanted.iter().find(|(number, times)| held.get(number).unwrap_or(&0) < times)?;
            Some(format!("line {number} is missing from {place}"))
        })
    }

    fn in_warehouse(&self) -> Counts {
        count(self.files.values().flatten().copied())
    }
}
