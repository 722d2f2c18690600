//! Index names. Whatever a row holds, its index has a valid name that is not hidden, needs no
//! escaping in JSON, and is no wildcard, list, date expression or remote index.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::Offset;

use crate::position::hash;
use crate::row::{FieldId, Row, Schema};
use crate::template::{Part, Template};

const LONGEST_NAME: usize = 255;
const MOST_REMEMBERED: usize = 1024;

#[derive(Clone)]
pub(super) struct IndexNames {
    template: Template,
    current: Arc<str>,
    /// By rendering, so that rows which alternate between indices allocate nothing.
    remembered: HashMap<String, Arc<str>>,
}

impl IndexNames {
    pub fn parse(source: &str, schema: &Schema) -> Result<Self, String> {
        if source.is_empty() {
            return Err("an index is required, such as \"access-{time:%Y.%m.%d}\"".to_owned());
        }
        let template = Template::parse(source, schema)?;
        let mut literal_bytes = 0;
        for (at, part) in template.parts().iter().enumerate() {
            let Part::Literal(text) = part else { continue };
            if let Some(letter) = text.chars().find(|letter| !is_allowed(*letter)) {
                return Err(format!("an index name cannot hold {letter:?}; use letters, digits, - _ and ."));
            }
            if at == 0 && !text.starts_with(char::is_alphanumeric) {
                return Err("an index name begins with a letter or a digit".to_owned());
            }
            literal_bytes += text.len();
        }
        if literal_bytes > LONGEST_NAME {
            return Err(format!("an index name has at most {LONGEST_NAME} bytes"));
        }
        let mut names = Self { template, current: "".into(), remembered: HashMap::new() };
        names.current = names.sample().into();
        Ok(names)
    }

    pub fn needs_time(&self) -> bool {
        self.template.needs_time()
    }

    pub fn uses(&self, field: FieldId) -> bool {
        self.template.uses(field)
    }

    pub fn current(&self) -> &Arc<str> {
        &self.current
    }

    /// Makes the index of `row` the current one. Returns false only if it already was.
    #[inline]
    pub fn update(&mut self, row: &Row) -> bool {
        let changed = self.template.update(row);
        if changed {
            self.look_up();
        }
        changed
    }

    fn look_up(&mut self) {
        let rendered = self.template.rendered();
        if let Some(name) = self.remembered.get(rendered) {
            self.current = name.clone();
            return;
        }
        self.current = valid_name(rendered).into();
        if self.remembered.len() == MOST_REMEMBERED {
            self.remembered.clear();
        }
        if rendered.len() <= LONGEST_NAME {
            self.remembered.insert(rendered.to_owned(), self.current.clone());
        }
    }

    /// The wildcard that covers every name, such as `access-*`.
    pub fn pattern(&self) -> String {
        let mut pattern = String::new();
        for part in self.template.parts() {
            match part {
                Part::Literal(text) => pattern.extend(lower_case(text)),
                _ if pattern.ends_with('*') => {}
                _ => pattern.push('*'),
            }
        }
        pattern
    }

    /// A name like today's, for asking the cluster what it would do with one.
    pub fn sample(&self) -> String {
        let now = Offset::UTC.to_datetime(Timestamp::now());
        let parts = self.template.parts().iter().map(|part| match part {
            Part::Literal(text) => text.clone(),
            Part::Field(_) => "sample".to_owned(),
            Part::Time { format, .. } => now.strftime(format).to_string(),
        });
        valid_name(&parts.collect::<String>())
    }
}

/// Whether a wildcard, in which only `*` is special, covers `name`.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    name.strip_circumfix(head, tail)
        .and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1)))
        .is_some()
}

fn is_allowed(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '-' | '_' | '.')
}

/// Letter by letter, so that a literal comes out the same whatever follows it.
fn lower_case(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase).map(|letter| if is_allowed(letter) { letter } else { '_' })
}

fn valid_name(rendered: &str) -> String {
    let mut name: String = lower_case(rendered).collect();
    if !name.starts_with(char::is_alphanumeric) {
        name.insert(0, 'x');
    }
    if name.len() > LONGEST_NAME {
        // Both ends stay, since they hold the prefix and the date.
        let digest = format!("{:016x}", hash(name.as_bytes()));
        let kept = (LONGEST_NAME - digest.len()) / 2;
        let middle = name.floor_char_boundary(kept)..name.ceil_char_boundary(name.len() - kept);
        name.replace_range(middle, &digest);
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_makes_a_plain_visible_name() {
        for (rendered, name) in [
            ("Web-Example.COM", "web-example.com"),
            (".security", "x.security"),
            ("_all", "x_all"),
            ("", "x"),
            ("..", "x.."),
            ("a,*b/<c>:\"d\"\n\\#?%+ ", "a__b__c___d________"),
            ("日志-Ä", "日志-ä"),
        ] {
            assert_eq!(valid_name(rendered), name);
        }
    }

    #[test]
    fn long_names_keep_their_ends_and_stay_distinct() {
        let long = |middle| valid_name(&format!("web-{0}{middle}{0}-2026.03.14", "志".repeat(100)));
        assert!(long('a').len() <= LONGEST_NAME);
        assert!(matches("web-*-2026.03.14", &long('a')));
        assert_ne!(long('a'), long('b'));
    }

    #[test]
    fn wildcards_match_as_the_server_matches_them() {
        for (pattern, name, expected) in [
            ("logs-*-*", "logs-web-2026", true),
            ("logs-*-*", "logs-2026.03.14", false),
            ("*", "web", true),
            ("web", "web", true),
            ("web", "webs", false),
            ("ab*ba", "aba", false),
            ("*a*b*", "ba", false),
        ] {
            assert_eq!(matches(pattern, name), expected, "{pattern} {name}");
        }
    }
}
