//! What shipping leaves for `complete`: where it has landed rows, and when it has lost some.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use jiff::civil::Date;
use parking_lot::Mutex;

use super::landing::router::Place;
use super::worker::Flag;
use crate::metrics::{Health, Metrics};
use crate::record::Stream;
use crate::warehouse::segment::{Segment, host_label};

/// The name of the records among the outputs.
pub const COMPLETE: &str = "complete";

pub struct Journal {
    pub health: Arc<Health>,
    /// This run has deleted rows in order to replace them.
    pub is_replacing: Flag,
    /// A one-shot run has recorded all that it will.
    pub is_closed: Flag,
    /// Each is noted before any cursor passes its rows.
    arrivals: Mutex<Vec<Arrival>>,
    lost_at: Mutex<Option<Timestamp>>,
    steps: AtomicU64,
}

/// A folder has rows of a host and a day.
pub struct Arrival {
    /// A label.
    pub host: String,
    pub folder: String,
    pub day: Date,
    /// The name and the rows of the segment, if this run published it.
    pub published: Option<(String, u64)>,
}

impl Journal {
    pub fn new(metrics: &Metrics, pipeline: &str) -> Self {
        let (is_replacing, is_closed, arrivals, lost_at, steps) = Default::default();
        Self { health: metrics.health(pipeline, COMPLETE), is_replacing, is_closed, arrivals, lost_at, steps }
    }

    pub fn note_published(&self, folder: &str, segment: &Segment, rows: u64) {
        self.note(segment.host.clone(), folder, segment.day, Some((segment.name(), rows)));
    }

    pub fn note_found(&self, stream: &Stream, place: &Place) {
        self.note(host_label(&stream.host), &place.folder, place.day, None);
    }

    /// Rejects have no day, and belong to no period.
    fn note(&self, host: String, folder: &str, day: Option<Date>, published: Option<(String, u64)>) {
        self.arrivals.lock().extend(day.map(|day| Arrival {
            host,
            folder: folder.to_owned(),
            day,
            published,
        }));
    }

    pub fn take_arrivals(&self) -> Vec<Arrival> {
        std::mem::take(&mut self.arrivals.lock())
    }

    pub fn note_loss(&self, time: Timestamp) {
        let mut lost_at = self.lost_at.lock();
        *lost_at = Some(time).max(*lost_at);
    }

    /// When bytes that the warehouse lacked were last destroyed.
    pub fn lost_at(&self) -> Option<Timestamp> {
        *self.lost_at.lock()
    }

    pub fn note_step(&self) {
        self.steps.fetch_add(1, Ordering::Relaxed);
    }

    /// Rises as records and markers are written.
    pub fn steps(&self) -> u64 {
        self.steps.load(Ordering::Relaxed)
    }
}
