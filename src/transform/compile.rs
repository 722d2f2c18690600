//! Checks the settings and builds a [`Transform`], reporting every fault that it can in one pass.

use std::collections::BTreeMap;

use regex::Regex;

use super::convert::Typist;
use super::fields::Fields;
use super::parse::Parser;
use super::rewrite::Rewrite;
use super::rules::Rules;
use super::{Context, Stored, Transform, decode, multiline, stored};
use crate::config::problem::Problems;
use crate::config::transform::{ParseSettings, TransformSettings};
use crate::record::Framing;
use crate::row::{FieldId, Kind};

impl Transform {
    /// `None` if it added to `problems`.
    pub fn compile(settings: &TransformSettings, context: &Context, problems: &mut Problems) -> Option<Self> {
        Self::compile_for(None, settings, context, problems)
    }

    /// As [`Self::compile`], for a log's lines or for the rows of a `table`.
    pub fn compile_for(
        table: Option<&Stored>,
        settings: &TransformSettings,
        context: &Context,
        problems: &mut Problems,
    ) -> Option<Self> {
        let earlier_problems = problems.0.len();
        let encoding = problems.check("encoding", decode::encoding(settings.encoding.as_deref()));
        let encoding = encoding.unwrap_or(encoding_rs::UTF_8);
        let rewrite = Rewrite::compile(settings, problems);

        let mut fields = Fields::default();
        let mut parsers = if table.is_none() { parsers(settings, &mut fields, problems) } else { Vec::new() };
        table.inspect(|table| stored::add(&table.columns, &mut fields, problems));
        let parsed = 0..fields.len();
        table.inspect(|table| stored::add(&table.from_path, &mut fields, problems));
        let path_pattern = path_pattern(settings, &mut fields, problems);
        let constants = constants(settings, context, &mut fields, problems);
        let first_ruled = fields.len();
        let mut rules = Rules::compile(settings, &mut fields, problems);
        let ruled = first_ruled..fields.len();
        let mut built_ins = fields.add_built_ins(settings.redact.is_empty());
        parsers.extend(table.map(|table| table.parser(&fields.schema)));
        let stored_id = table.and_then(|table| table.built_in("row_id", &fields.schema));
        // A stored row's `line` is a column of its table, or nothing.
        built_ins.line.take_if(|_| table.is_some());

        let mut typist = Typist::new(settings, &mut fields, ruled.clone(), problems);
        let unparsed = typist.unparsed(parsed.end, &constants, problems);
        let mut formats = typist.formats(parsers, problems);
        formats.iter_mut().for_each(|(_, typing)| typing.keeps_outermost_times = table.is_some());
        let clocks = typist.finish(problems);
        rules.add_redactions(settings, &mut fields, problems);
        let joining = multiline::joining(settings, encoding, &formats, problems);

        (problems.0.len() == earlier_problems).then(|| Self {
            schema: fields.schema,
            default_columns: parsed.chain(ruled.clone()).collect(),
            ruled: (ruled, rules_fingerprint(settings)),
            built_ins,
            stored_id,
            encoding,
            framing: Framing { newline: decode::newline(encoding), joining },
            rewrite,
            formats,
            unparsed,
            path_pattern,
            constants,
            clocks,
            rules,
            has_backfill_date: context.has_backfill_date,
            time_fingerprint: time_fingerprint(settings),
            content_changing_keys: content_changing_keys(settings),
        })
    }
}

fn rules_fingerprint(settings: &TransformSettings) -> u64 {
    let tables = settings.lookup.iter().map(|lookup| std::fs::read(&lookup.file).unwrap_or_default());
    crate::position::hash_parts(
        tables.chain([format!("{:?} {:?}", settings.lookup, settings.route).into_bytes()]),
    )
}

fn parsers(settings: &TransformSettings, fields: &mut Fields, problems: &mut Problems) -> Vec<Parser> {
    let raw = ParseSettings::default();
    let listed = settings.parse.keyed("parse").map(|(key, format)| (key, &format.0));
    let formats = listed.chain(settings.parse.is_empty().then(|| ("parse".to_owned(), &raw)));
    let mut parsers = Vec::new();
    for (key, format) in formats {
        let parser = Parser::compile(format, &key, fields, problems);
        fields.end_format(parser.is_some());
        if settings.parse.len() > 1 && parser.as_ref().is_some_and(Parser::has_header) {
            problems.add(key, "a format with a header follows its own changes, and cannot be one of a list");
        }
        parsers.extend(parser);
    }
    fields.end_parsed();
    parsers
}

fn path_pattern(settings: &TransformSettings, fields: &mut Fields, problems: &mut Problems) -> Option<Regex> {
    let pattern =
        problems.check("path_fields", with_named_groups(Regex::new(settings.path_fields.as_ref()?)));
    fields.is_partial |= pattern.is_none();
    for name in pattern.as_ref()?.capture_names().flatten() {
        problems.check("path_fields", fields.add(name, Kind::String));
    }
    pattern
}

pub fn with_named_groups(pattern: Result<Regex, regex::Error>) -> Result<Regex, String> {
    let pattern = pattern.map_err(|error| error.to_string())?;
    if pattern.capture_names().flatten().next().is_none() {
        return Err("the pattern gives no field; name a group, as in `(?<name>...)`".to_owned());
    }
    Ok(pattern)
}

/// Refuses each key that is `given` in the table at `key` but not `taken` by its `kind` of format or method.
pub fn refuse_unused(given: &[(&str, bool)], taken: &[&str], kind: &str, key: &str, problems: &mut Problems) {
    for (name, _) in given.iter().filter(|(name, is_given)| *is_given && !taken.contains(name)) {
        problems.add(format!("{key}.{name}"), format!("this {kind} takes no `{name}`"));
    }
}

fn constants(
    settings: &TransformSettings,
    context: &Context,
    fields: &mut Fields,
    problems: &mut Problems,
) -> Vec<(FieldId, Option<String>)> {
    let mut values: BTreeMap<_, _> =
        settings.fields.iter().map(|(name, value)| (name, value.0.as_ref())).collect();
    for (name, value) in context.set {
        let declared = settings.fields.keys().find(|declared| declared.eq_ignore_ascii_case(name));
        values.insert(declared.unwrap_or(name), Some(value));
    }
    let mut constants = Vec::new();
    for (name, value) in values {
        let field = fields.add(name, Kind::String);
        let field = if settings.fields.contains_key(name) {
            problems.check(format!("fields.{name}"), field)
        } else {
            problems.check("fields", field.map_err(|error| format!("--set: {error}")))
        };
        constants.extend(field.map(|field| (field, value.cloned())));
    }
    constants
}

fn time_fingerprint(settings: &TransformSettings) -> String {
    let zone = settings.timezone.as_deref().unwrap_or("UTC");
    match &settings.time {
        None => format!("timezone={zone}"),
        Some(time) => {
            let format = time.format.as_deref().unwrap_or_default();
            format!("timezone={zone} field={} format={format}", time.field.join(","))
        }
    }
}

fn content_changing_keys(settings: &TransformSettings) -> Vec<&'static str> {
    let keys = [
        ("strip_thread_marker", settings.strip_thread_marker),
        ("replace", !settings.replace.is_empty()),
        ("filter", !settings.filter.keep.is_empty() || !settings.filter.drop.is_empty()),
        ("lookup", settings.lookup.iter().any(|lookup| lookup.drop_unmatched)),
        ("redact", !settings.redact.is_empty()),
    ];
    keys.into_iter().filter_map(|(key, is_used)| is_used.then_some(key)).collect()
}
