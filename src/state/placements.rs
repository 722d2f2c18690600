//! The templates and time settings under which each day's rows went out. Under other ones the
//! outputs would not recognise those rows, and a backfill would double them.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use jiff::civil::Date;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{StateDir, open_shared};
use crate::source::progress::Output;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Placement {
    pub output: Output,
    /// The warehouse's URL, or nothing.
    pub target: String,
    /// The host of followed streams, or the origin of a FILE that is a stream of its own.
    pub shipper: String,
    pub day: Option<Date>,
    /// The partition or index template.
    pub template: String,
    /// `time` and `timezone`.
    pub settings: String,
    /// Whatever else decides where a row goes: `id_field`, and how the template's fields are made.
    #[serde(default)]
    pub fields: String,
    /// A hash of all that makes rows of lines. It decides what they hold, and not where they go.
    #[serde(default)]
    pub transform: u64,
}

impl Placement {
    /// Whether rows that went out so would not be found by `other`.
    pub fn is_elsewhere_than(&self, other: &Placement) -> bool {
        (&self.template, &self.settings, &self.fields) != (&other.template, &other.settings, &other.fields)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Entry {
    Used(Placement),
    Cleared(Placement),
}

/// An append-only file of JSON lines, which the service and backfills share.
pub struct Placements {
    path: PathBuf,
    /// As it is for a backfill by a user other than the service's.
    pub is_unreadable: bool,
    used: Mutex<BTreeSet<Placement>>,
}

impl Placements {
    pub fn load(state: &StateDir, pipeline: &str) -> Self {
        let path = state.file(pipeline, "placements");
        let mut used = BTreeSet::new();
        let text = std::fs::read(&path);
        let is_unreadable = text.as_ref().is_err_and(|error| error.kind() != std::io::ErrorKind::NotFound);
        for line in text.unwrap_or_default().split(|byte| *byte == b'\n') {
            match serde_json::from_slice(line) {
                Ok(Entry::Used(placement)) => drop(used.insert(placement)),
                Ok(Entry::Cleared(placement)) => drop(used.remove(&placement)),
                Err(_) => {}
            }
        }
        Self { path, is_unreadable, used: Mutex::new(used) }
    }

    /// Call before the rows go out.
    pub fn note(&self, placement: Placement) {
        if self.used.lock().insert(placement.clone()) {
            self.append(&Entry::Used(placement));
        }
    }

    /// Call once the rows are deleted.
    pub fn clear(&self, placement: &Placement) {
        self.used.lock().remove(placement);
        self.append(&Entry::Cleared(placement.clone()));
    }

    /// The other ways in which the rows that `present` describes went out, on any day.
    pub fn others_than(&self, present: &Placement) -> Vec<Placement> {
        let differs = |used: &&Placement| {
            (used.output, &used.target, &used.shipper) == (present.output, &present.target, &present.shipper)
                && (used.is_elsewhere_than(present) || used.transform != present.transform)
        };
        self.used.lock().iter().filter(differs).cloned().collect()
    }

    fn append(&self, entry: &Entry) {
        // The leading newline ends whatever a full disk or a crash left torn.
        let line = format!("\n{}", serde_json::json!(entry));
        if let Err(error) = open_shared(&self.path).and_then(|mut file| file.write_all(line.as_bytes())) {
            tracing::warn!(path = ?self.path, %error, "cannot record the templates in use; after changing them, backfill with --overwrite");
        }
    }
}
