//! A shortcut for the patterns that most logs need: literals, groups and greedy runs of a class.
//!
//! It takes the longest run each time and never goes back. A regex tries that same way first, so where
//! it fits, it is the regex's own match. Where it does not, nothing is known, and the regex must be asked.

use std::ops::Range;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};

use crate::scan::{Literal, count_special, find};

pub struct Greedy(Vec<Step>);

enum Step {
    Literal(Literal),
    Run(Run),
    Group(usize, Greedy),
    Start,
    End,
}

struct Run {
    reach: Reach,
    least: usize,
}

enum Reach {
    Rest,
    Until(u8),
    /// Only ASCII is judged, so that bytes count as characters.
    While {
        takes: Box<[bool; 256]>,
        most: usize,
    },
}

impl Greedy {
    /// `None` if the pattern has anything else, such as a choice or a lazy run.
    pub fn compile(pattern: &Hir) -> Option<Self> {
        let parts = match pattern.kind() {
            HirKind::Concat(parts) => parts,
            _ => std::slice::from_ref(pattern),
        };
        parts.iter().map(Step::compile).collect::<Option<_>>().map(Self)
    }

    /// What `count_special` finds in the literals that are in no group.
    pub fn special_outside_groups(&self) -> usize {
        self.0.iter().map(|step| if let Step::Literal(text) = step { count_special(text) } else { 0 }).sum()
    }

    /// Matches from `at`, and returns where the match ends. `found` may be called before a failure.
    pub fn walk(
        &self,
        bytes: &[u8],
        mut at: usize,
        found: &mut impl FnMut(usize, Range<usize>),
    ) -> Option<usize> {
        for step in &self.0 {
            at = match step {
                Step::Literal(literal) => literal.is_at(bytes, at).then_some(at + literal.len())?,
                Step::Run(run) => run.end(bytes, at)?,
                Step::Group(group, inner) => {
                    let end = match &inner.0[..] {
                        [Step::Run(run)] => run.end(bytes, at)?,
                        _ => inner.walk(bytes, at, found)?,
                    };
                    found(*group, at..end);
                    end
                }
                Step::Start => (at == 0).then_some(at)?,
                Step::End => (at == bytes.len()).then_some(at)?,
            };
        }
        Some(at)
    }
}

impl Step {
    fn compile(part: &Hir) -> Option<Self> {
        Some(match part.kind() {
            HirKind::Literal(literal) => Self::Literal(Literal::new(str::from_utf8(&literal.0).ok()?)),
            HirKind::Class(_) => Self::Run(Run::compile(part, 1, Some(1))?),
            HirKind::Repetition(run) if run.greedy => Self::Run(Run::compile(&run.sub, run.min, run.max)?),
            HirKind::Capture(group) => Self::Group(group.index as usize, Greedy::compile(&group.sub)?),
            HirKind::Look(Look::Start) => Self::Start,
            HirKind::Look(Look::End) => Self::End,
            _ => return None,
        })
    }
}

impl Run {
    fn compile(letter: &Hir, least: u32, most: Option<u32>) -> Option<Self> {
        let mut refused = match letter.kind() {
            HirKind::Class(Class::Unicode(class)) => class.clone(),
            HirKind::Literal(literal) if literal.0.len() == 1 => {
                ClassUnicode::new([ClassUnicodeRange::new(literal.0[0].into(), literal.0[0].into())])
            }
            _ => return None,
        };
        refused.negate();
        let is_uncounted = least <= 1 && most.is_none();
        let reach = match refused.literal().as_deref() {
            _ if is_uncounted && refused.ranges().is_empty() => Reach::Rest,
            Some(&[stop]) if is_uncounted => Reach::Until(stop),
            _ => {
                let is_refused = |letter: char| {
                    refused.iter().any(|range| (range.start()..=range.end()).contains(&letter))
                };
                let takes = std::array::from_fn(|byte| byte < 0x80 && !is_refused(char::from(byte as u8)));
                Reach::While { takes: Box::new(takes), most: most.map_or(usize::MAX, |most| most as usize) }
            }
        };
        Some(Self { reach, least: least as usize })
    }

    #[inline(always)]
    fn end(&self, bytes: &[u8], start: usize) -> Option<usize> {
        let end = match &self.reach {
            Reach::Rest => bytes.len(),
            Reach::Until(stop) => find(*stop, bytes, start).unwrap_or(bytes.len()),
            Reach::While { takes, most } => {
                let taken = bytes[start..].iter().take(*most).take_while(|byte| takes[usize::from(**byte)]);
                Some(start + taken.count()).filter(|end| bytes.get(*end).is_none_or(u8::is_ascii))?
            }
        };
        (end - start >= self.least).then_some(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_it_matches_the_regex_matches_alike() {
        const PIECES: [&str; 18] = [
            "a", " ", "é", "a*", " +", "[^ ]*", "[^ ]+", "[^a]{2,}", r"\S+", r"\w", r"\d{1,2}", "[^é]+", ".",
            ".{2}", "(?s:.*)", "(?i:a)?", "^", "$",
        ];
        let (mut random, mut matched) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..150 {
            let mut piece = || PIECES[random.usize(..PIECES.len())];
            let pattern = format!("{}({}({})){}", piece(), piece(), piece(), piece());
            let greedy = Greedy::compile(&regex_syntax::parse(&pattern).unwrap()).unwrap();
            let regex = regex::Regex::new(&pattern).unwrap();
            for _ in 0..100 {
                let letters = ['a', 'A', ' ', '7', 'é', '中', '\n'];
                let text: String =
                    (0..random.usize(..7)).map(|_| letters[random.usize(..letters.len())]).collect();
                let mut groups = [0..0, 0..0, 0..0];
                if let Some(end) = greedy.walk(text.as_bytes(), 0, &mut |group, at| groups[group] = at) {
                    (groups[0], matched) = (0..end, matched + 1);
                    let found = regex.captures(&text).unwrap();
                    assert_eq!(
                        groups,
                        [0, 1, 2].map(|group| found.get(group).unwrap().range()),
                        "{pattern} {text:?}"
                    );
                }
            }
        }
        assert!(matched > 100, "only {matched} matched");
    }
}
