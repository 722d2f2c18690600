//! `regex`: each named group is a field, and a group that takes no part in the match is null.

use regex::{CaptureLocations, Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Capture, Dot, Hir, HirKind, Look, Repetition};

use super::greedy::Greedy;
use super::{Mismatch, Parsed};
use crate::config::problem::Problems;
use crate::config::transform::ParseSettings;
use crate::row::{FieldId, Kind};
use crate::transform::compile::with_named_groups;
use crate::transform::draft::Draft;
use crate::transform::fields::Fields;

pub struct Pattern {
    regex: Regex,
    /// The field of each group that has a name.
    fields: Vec<Option<FieldId>>,
    /// With the special bytes that it leaves outside the groups.
    shortcut: Option<(Greedy, usize)>,
    /// The group of which `regex` finds only the start, since it runs to the end of the record.
    rest: Option<usize>,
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
        let names = regex.capture_names();
        let fields = names.map(|name| problems.check(&key, fields.add(name?, Kind::String))).collect();
        let whole = ParserBuilder::new().dot_matches_new_line(true).build().parse(pattern).ok();
        let shortcut = whole.as_ref().and_then(Greedy::compile).map(|greedy| {
            let special = greedy.special_outside_groups();
            (greedy, special)
        });
        let (regex, rest) =
            whole.and_then(without_rest).map_or((regex, None), |(head, rest)| (head, Some(rest)));
        Some(Self { regex, fields, shortcut, rest })
    }

    pub fn parse(
        &self,
        text: &str,
        found: &mut Option<CaptureLocations>,
        draft: &mut Draft,
    ) -> Result<Parsed, Mismatch<'_>> {
        if let Some((greedy, special)) = &self.shortcut {
            let mut store = |group: usize, at| {
                if let Some(field) = self.fields[group] {
                    draft.slice(field, at);
                }
            };
            if greedy.walk(text.as_bytes(), 0, &mut store).is_some() {
                return Ok(Parsed::row(text, *special));
            }
        }
        // Such a pattern has no optional group, so a match replaces all that the shortcut left.
        let found = found.get_or_insert_with(|| self.regex.capture_locations());
        self.regex
            .captures_read(found, text)
            .ok_or(Mismatch { reason: "the pattern does not match", at: None })?;
        for (group, field) in self.fields.iter().enumerate() {
            if let Some((field, (start, end))) = field.zip(found.get(group)) {
                draft.slice(field, start..if self.rest == Some(group) { text.len() } else { end });
            }
        }
        Ok(Parsed::row(text, 0))
    }
}

/// A `pattern` that ends in `(?<name>.*)` with that group left empty, and the group's number.
/// Finding groups can cost ten times what matching does, and this one is mostly the bulk of the record.
fn without_rest(pattern: Hir) -> Option<(Regex, usize)> {
    let HirKind::Concat(mut parts) = pattern.into_kind() else { return None };
    parts.pop_if(|last| *last == Hir::look(Look::End));
    let HirKind::Capture(last) = parts.pop()?.into_kind() else { return None };
    let anything = Repetition { min: 0, max: None, greedy: true, sub: Box::new(Hir::dot(Dot::AnyChar)) };
    let group = (*last.sub == Hir::repetition(anything)).then_some(last.index as usize)?;
    parts.push(Hir::capture(Capture { sub: Box::new(Hir::empty()), ..last }));
    let head = Regex::new(&Hir::concat(parts).to_string()).ok()?;
    // Printing renumbers the groups if one, such as `(a){0}`, was simplified away.
    (head.captures_len() == group + 1).then_some((head, group))
}
