//! Numbers the places that a log's rows go to: one for each folder and event day, and its rejects.

use std::collections::HashMap;

use jiff::civil::Date;

use crate::record::Stream;
use crate::row::{Moment, Row};
use crate::warehouse::partition::Partitioning;
use crate::warehouse::segment::rejects_folder;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub folder: String,
    /// Without it, a backfill of one day would claim its neighbours' rows in a shared folder.
    pub day: Option<Date>,
    pub is_rejects: bool,
}

pub struct Router {
    partitioning: Partitioning,
    pub places: Vec<Place>,
    by_folder: HashMap<String, Vec<usize>>,
    last: Option<usize>,
    rejects: Option<usize>,
}

impl Router {
    pub fn new(partitioning: &Partitioning) -> Self {
        Self {
            partitioning: partitioning.clone(),
            places: Vec::new(),
            by_folder: HashMap::new(),
            last: None,
            rejects: None,
        }
    }

    /// An index into `places`.
    #[inline(always)]
    pub fn route(&mut self, row: &Row) -> usize {
        let has_moved = self.partitioning.update(row);
        let day = row.time.map(Moment::day);
        match self.last {
            Some(last) if !has_moved && self.places[last].day == day => last,
            _ => self.look_up(day),
        }
    }

    pub fn route_reject(&mut self, stream: &Stream) -> usize {
        *self.rejects.get_or_insert_with(|| {
            self.places.push(Place { folder: rejects_folder(stream), day: None, is_rejects: true });
            self.places.len() - 1
        })
    }

    #[inline(never)]
    fn look_up(&mut self, day: Option<Date>) -> usize {
        let folder = self.partitioning.folder();
        let known = self
            .by_folder
            .get(folder)
            .and_then(|days| days.iter().rfind(|index| self.places[**index].day == day));
        let index = known.copied().unwrap_or_else(|| {
            self.by_folder.entry(folder.to_owned()).or_default().push(self.places.len());
            self.places.push(Place { folder: folder.to_owned(), day, is_rejects: false });
            self.places.len() - 1
        });
        *self.last.insert(index)
    }
}
