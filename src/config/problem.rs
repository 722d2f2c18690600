//! Faults in a configuration, gathered so that one run reports them all.

use crate::row::{FieldId, Schema};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// A dotted path below the table being checked, such as `warehouse.partition` or `replace.0.pattern`.
    pub key: String,
    pub message: String,
}

#[derive(Debug, Default)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn add(&mut self, key: impl Into<String>, message: impl ToString) {
        self.0.push(Problem { key: key.into(), message: message.to_string() });
    }

    /// Records a failure under `key`, so that checking can go on.
    pub fn check<T, E: ToString>(&mut self, key: impl Into<String>, result: Result<T, E>) -> Option<T> {
        result.map_err(|error| self.add(key, error)).ok()
    }
}

/// ` (did you mean `x`?)` when one of `known` is close to `word`, else nothing.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    known
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| format!(" (did you mean `{candidate}`?)"))
        .unwrap_or_default()
}

pub fn find_field(schema: &Schema, name: &str) -> Result<FieldId, String> {
    schema.find(name).ok_or_else(|| {
        let known = schema.fields.iter().map(|field| field.name.as_str());
        format!("no field is named `{name}`{}", suggestion(name, known))
    })
}
