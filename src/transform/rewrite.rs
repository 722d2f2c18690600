//! `strip_thread_marker` and `replace`: the changes made to a record before it is parsed.

use regex::{CaptureLocations, Regex};

use crate::config::problem::Problems;
use crate::config::transform::TransformSettings;

pub struct Rewrite {
    strips_marker: bool,
    replacements: Vec<Replacement>,
}

/// The buffers of one stream's rewriting.
pub struct Scratch {
    groups: Vec<CaptureLocations>,
    current: String,
    next: String,
}

impl Rewrite {
    pub fn compile(settings: &TransformSettings, problems: &mut Problems) -> Self {
        let replacements = settings.replace.keyed("replace").filter_map(|(key, replace)| {
            let limit = if replace.all { usize::MAX } else { 1 };
            Replacement::compile(&replace.pattern, &replace.with, limit, &key, problems)
        });
        Self { strips_marker: settings.strip_thread_marker, replacements: replacements.collect() }
    }

    pub fn has_replacements(&self) -> bool {
        !self.replacements.is_empty()
    }

    pub fn scratch(&self) -> Scratch {
        let groups = self.replacements.iter().map(Replacement::groups).collect();
        Scratch { groups, current: String::new(), next: String::new() }
    }

    /// The new text and, if it is just the tail of `text`, where that begins.
    #[inline]
    pub fn apply<'a>(&self, text: &'a str, scratch: &'a mut Scratch) -> (&'a str, Option<usize>) {
        let start = if self.strips_marker { marker_length(text.as_bytes()).unwrap_or(0) } else { 0 };
        let text = &text[start..];
        let mut is_changed = false;
        for (replacement, groups) in self.replacements.iter().zip(&mut scratch.groups) {
            scratch.next.clear();
            if replacement.apply(if is_changed { &scratch.current } else { text }, groups, &mut scratch.next)
            {
                std::mem::swap(&mut scratch.current, &mut scratch.next);
                is_changed = true;
            }
        }
        if is_changed { (&scratch.current, None) } else { (text, Some(start)) }
    }
}

/// The length of a leading `[...] `.
fn marker_length(text: &[u8]) -> Option<usize> {
    text.strip_prefix(b"[")?;
    let mut depth = 0_usize;
    let close = memchr::memchr2_iter(b'[', b']', text).find(|at| {
        depth = if text[*at] == b'[' { depth + 1 } else { depth - 1 };
        depth == 0
    })?;
    (text.get(close + 1) == Some(&b' ')).then_some(close + 2)
}

/// A regex and its replacement. `Regex::replace` would allocate for every line.
pub struct Replacement {
    pattern: Regex,
    /// Each literal, and the group that follows it.
    pieces: Vec<(String, Option<usize>)>,
    limit: usize,
}

impl Replacement {
    /// Replaces the first `limit` matches.
    pub fn compile(
        pattern: &str,
        with: &str,
        limit: usize,
        key: &str,
        problems: &mut Problems,
    ) -> Option<Self> {
        let pattern = problems.check(format!("{key}.pattern"), Regex::new(pattern))?;
        let pieces = problems.check(format!("{key}.with"), pieces(with, &pattern))?;
        Some(Self { pattern, pieces, limit })
    }

    pub fn groups(&self) -> CaptureLocations {
        self.pattern.capture_locations()
    }

    /// Appends the changed text to `out`. Returns false, having appended nothing, if nothing matches.
    pub fn apply(&self, text: &str, groups: &mut CaptureLocations, out: &mut String) -> bool {
        let mut copied = None;
        for found in self.pattern.find_iter(text).take(self.limit) {
            out.push_str(&text[copied.unwrap_or(0)..found.start()]);
            if self.pieces.iter().any(|(_, group)| group.is_some()) {
                self.pattern.captures_read_at(groups, text, found.start());
            }
            for (literal, group) in &self.pieces {
                out.push_str(literal);
                out.extend(group.and_then(|group| groups.get(group)).map(|(start, end)| &text[start..end]));
            }
            copied = Some(found.end());
        }
        out.extend(copied.map(|end| &text[end..]));
        copied.is_some()
    }
}

fn pieces(with: &str, pattern: &Regex) -> Result<Vec<(String, Option<usize>)>, String> {
    let reference = Regex::new(r"\$(?:\$|\{(\w+)\}|([0-9]+|\w+))").expect("the pattern is valid");
    let mut pieces = Vec::new();
    let mut copied = 0;
    for found in reference.captures_iter(with) {
        let whole = found.get_match();
        let literal = &with[copied..whole.start()];
        copied = whole.end();
        let Some(name) = found.get(1).or(found.get(2)).map(|name| name.as_str()) else {
            pieces.push((format!("{literal}$"), None));
            continue;
        };
        let numbered = name.parse().ok().filter(|group| *group < pattern.captures_len());
        let group = numbered.or_else(|| pattern.capture_names().position(|known| known == Some(name)));
        let group =
            group.ok_or_else(|| format!("the pattern has no group `{name}`; a dollar sign is `$$`"))?;
        pieces.push((literal.to_owned(), Some(group)));
    }
    pieces.push((with[copied..].to_owned(), None));
    Ok(pieces)
}
