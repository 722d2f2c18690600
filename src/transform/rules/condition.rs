//! The conditions of `filter` and `route`. Null passes only the tests `null` and `empty`.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use regex::Regex;

use crate::config::problem::Problems;
use crate::config::transform::rules::ConditionSettings;
use crate::config::transform::shapes::{OneOrMany, Scalar};
use crate::row::FieldId;
use crate::transform::draft::Draft;
use crate::transform::fields::Fields;

pub struct Condition {
    field: FieldId,
    tests: Vec<Test>,
}

enum Test {
    Null(bool),
    Empty(bool),
    Equals(HashSet<String>),
    Prefix(Vec<String>),
    Suffix(Vec<String>),
    Contains(Vec<String>),
    Within(RangeInclusive<f64>),
    Matches(Regex),
}

impl Condition {
    pub fn compile_all(
        listed: &OneOrMany<ConditionSettings>,
        key: &str,
        fields: &Fields,
        problems: &mut Problems,
    ) -> Vec<Self> {
        let compile = |(key, settings): (String, &ConditionSettings)| {
            let tests = tests(settings, &key, problems);
            Some(Self { field: fields.find(&settings.field, &format!("{key}.field"), problems)?, tests })
        };
        listed.keyed(key).filter_map(compile).collect()
    }

    pub fn holds(&self, text: &str, draft: &Draft, shown: &mut String) -> bool {
        let value = draft.show(self.field, text, shown);
        self.tests.iter().all(|test| match (test, value) {
            (Test::Null(wanted), _) => value.is_none() == *wanted,
            (Test::Empty(wanted), _) => value.is_none_or(str::is_empty) == *wanted,
            (_, None) => false,
            (Test::Equals(any), Some(value)) => any.contains(value),
            (Test::Prefix(any), Some(value)) => any.iter().any(|part| value.starts_with(part)),
            (Test::Suffix(any), Some(value)) => any.iter().any(|part| value.ends_with(part)),
            (Test::Contains(any), Some(value)) => any.iter().any(|part| value.contains(part)),
            (Test::Within(range), Some(value)) => {
                value.trim_ascii().parse().is_ok_and(|n| range.contains(&n))
            }
            (Test::Matches(pattern), Some(value)) => pattern.is_match(value),
        })
    }
}

fn tests(settings: &ConditionSettings, key: &str, problems: &mut Problems) -> Vec<Test> {
    fn texts<C: FromIterator<String>>(list: &Option<OneOrMany<Scalar>>) -> Option<C> {
        list.as_ref().map(|list| list.iter().map(|item| item.0.clone()).collect())
    }
    let range = settings.min.unwrap_or(f64::MIN)..=settings.max.unwrap_or(f64::MAX);
    if range.is_empty() {
        problems.add(format!("{key}.min"), "no number is at least `min` and at most `max`");
    }
    let pattern = settings.matches.as_deref().map(Regex::new).transpose();
    let tests = [
        settings.null.map(Test::Null),
        settings.empty.map(Test::Empty),
        texts(&settings.equals).map(Test::Equals),
        texts(&settings.prefix).map(Test::Prefix),
        texts(&settings.suffix).map(Test::Suffix),
        texts(&settings.contains).map(Test::Contains),
        settings.min.or(settings.max).map(|_| Test::Within(range)),
        problems.check(format!("{key}.matches"), pattern).flatten().map(Test::Matches),
    ];
    if settings.matches.is_none() && tests.iter().all(Option::is_none) {
        problems.add(key, "give a test: equals, prefix, suffix, contains, matches, min, max, null or empty");
    }
    tests.into_iter().flatten().collect()
}
