//! `regex`: each named group is a field, and a group that takes no part in the match is null.

use regex::{CaptureLocations, Regex, RegexBuilder};

use super::{Mismatch, Parsed};
use crate::config::problem::Problems;
use crate::config::transform::ParseSettings;
use crate::row::{FieldId, Kind};
use crate::transform::compile::with_named_groups;
use crate::transform::draft::Draft;
use crate::transform::fields::Fields;

pub struct Pattern {
    regex: Regex,
    groups: Vec<(usize, FieldId)>,
}

impl Pattern {
    pub fn compile(
        settings: &ParseSettings,
        key: &str,
        fields: &mut Fields,
        problems: &mut Problems,
    ) -> Option<Self> {
        let pattern = problems.check(key, settings.pattern.as_ref().ok_or("`regex` needs a `pattern`"))?;
        let key = format!("{key}.pattern");
        // Otherwise `(?<message>.*)` would quietly drop all but the first line of a joined record.
        let regex = RegexBuilder::new(pattern).dot_matches_new_line(true).build();
        let regex = problems.check(&key, with_named_groups(regex))?;
        let names = regex.capture_names().enumerate();
        let groups = names.filter_map(|(group, name)| {
            Some((group, problems.check(&key, fields.add(name?, Kind::String))?))
        });
        Some(Self { groups: groups.collect(), regex })
    }

    pub fn parse(
        &self,
        text: &str,
        found: &mut Option<CaptureLocations>,
        draft: &mut Draft,
    ) -> Result<Parsed, Mismatch<'_>> {
        let found = found.get_or_insert_with(|| self.regex.capture_locations());
        self.regex
            .captures_read(found, text)
            .ok_or(Mismatch { reason: "the pattern does not match", at: None })?;
        for &(group, field) in &self.groups {
            if let Some((start, end)) = found.get(group) {
                draft.slice(field, start..end);
            }
        }
        Ok(Parsed::Row { special_outside_cells: 0 })
    }
}
