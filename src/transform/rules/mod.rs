//! `filter`, `lookup`, `route` and `redact`, in that order. Each sees the fields of those before it.

mod condition;
mod lookup;
mod redact;

use std::io::Read;
use std::path::Path;

use regex::CaptureLocations;

use self::condition::Condition;
use self::lookup::Lookup;
use self::redact::Redaction;
use super::draft::Draft;
use super::fields::Fields;
use crate::config::problem::Problems;
use crate::config::transform::TransformSettings;
use crate::config::transform::rules::RouteSettings;
use crate::row::{FieldId, Kind};

pub struct Rules {
    keep: Vec<Condition>,
    drop: Vec<Condition>,
    lookups: Vec<Lookup>,
    routes: Vec<Route>,
    redactions: Vec<Redaction>,
}

/// The buffers of one stream's rules.
pub struct Scratch {
    shown: String,
    redacted: String,
    /// One for each redaction; only a regex uses its own.
    groups: Vec<Option<CaptureLocations>>,
}

impl Rules {
    /// Adds the fields that `lookup` and `route` set.
    pub fn compile(settings: &TransformSettings, fields: &mut Fields, problems: &mut Problems) -> Self {
        let keep = Condition::compile_all(&settings.filter.keep, "filter.keep", fields, problems);
        let drop = Condition::compile_all(&settings.filter.drop, "filter.drop", fields, problems);
        let lookups = settings.lookup.keyed("lookup");
        let lookups =
            lookups.filter_map(|(key, lookup)| Lookup::compile(lookup, &key, fields, problems)).collect();
        let routes = settings.route.keyed("route");
        let routes =
            routes.filter_map(|(key, route)| Route::compile(route, &key, fields, problems)).collect();
        Self { keep, drop, lookups, routes, redactions: Vec::new() }
    }

    /// Comes after typing, since a hashed number or address is a string.
    pub fn add_redactions(
        &mut self,
        settings: &TransformSettings,
        fields: &mut Fields,
        problems: &mut Problems,
    ) {
        let listed = settings.redact.keyed("redact");
        self.redactions
            .extend(listed.filter_map(|(key, redact)| Redaction::compile(redact, &key, fields, problems)));
    }

    /// In a record that did not parse, nobody knows where the secrets are.
    pub fn hides_text(&self) -> bool {
        !self.redactions.is_empty()
    }

    pub fn scratch(&self) -> Scratch {
        Scratch { shown: String::new(), redacted: String::new(), groups: vec![None; self.redactions.len()] }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        let Self { keep, drop, lookups, routes, redactions } = self;
        keep.len() | drop.len() | lookups.len() | routes.len() | redactions.len() == 0
    }

    /// Returns whether the row stays. `retype` gives new text cells their field's type.
    #[inline(never)]
    pub fn apply(
        &self,
        text: &str,
        draft: &mut Draft,
        scratch: &mut Scratch,
        retype: impl Fn(&mut Draft),
    ) -> bool {
        let mut holds = |condition: &Condition| condition.holds(text, draft, &mut scratch.shown);
        if !self.keep.iter().all(&mut holds) || self.drop.iter().any(holds) {
            return false;
        }
        for lookup in &self.lookups {
            if !lookup.apply(text, draft, &mut scratch.shown) {
                return false;
            }
            retype(draft);
        }
        for route in &self.routes {
            route.apply(text, draft, &mut scratch.shown);
            retype(draft);
        }
        for (redaction, groups) in self.redactions.iter().zip(&mut scratch.groups) {
            redaction.apply(text, draft, groups, [&mut scratch.shown, &mut scratch.redacted]);
        }
        true
    }
}

struct Route {
    field: FieldId,
    cases: Vec<(Vec<Condition>, String)>,
    default: Option<String>,
}

impl Route {
    fn compile(
        settings: &RouteSettings,
        key: &str,
        fields: &mut Fields,
        problems: &mut Problems,
    ) -> Option<Self> {
        let cases = settings.cases.iter().enumerate().map(|(index, case)| {
            let when =
                Condition::compile_all(&case.when, &format!("{key}.cases.{index}.when"), fields, problems);
            (when, case.to.0.clone())
        });
        Some(Self {
            cases: cases.collect(),
            field: problems.check(format!("{key}.set"), fields.add(&settings.set, Kind::String))?,
            default: settings.default.as_ref().map(|default| default.0.clone()),
        })
    }

    fn apply(&self, text: &str, draft: &mut Draft, shown: &mut String) {
        let met = self
            .cases
            .iter()
            .find(|(when, _)| when.iter().all(|condition| condition.holds(text, draft, shown)));
        if let Some(value) = met.map(|(_, value)| value).or(self.default.as_ref()) {
            draft.set(self.field, value);
        }
    }
}

/// Reads a regular file of at most `limit` bytes.
fn read_small(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let failed = |error: std::io::Error| format!("cannot read {path:?}: {error}");
    // Opening a FIFO would wait for ever.
    if !path.metadata().map_err(failed)?.is_file() {
        return Err(format!("{path:?} is not a regular file"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(failed)?;
    if bytes.len() as u64 > limit {
        return Err(format!("{path:?} is over the limit of {} KiB", limit >> 10));
    }
    Ok(bytes)
}
