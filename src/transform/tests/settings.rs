use crate::config::transform::KEYS;
use crate::transform::testing::{assert_faults, compile, describe, faults, records, stream, try_compile};
use crate::transform::{Context, Mode};

#[test]
fn set_adds_to_and_overrides_the_constants() {
    let toml = "fields = { site = { required = true }, tier = 1, zone = 'a' }";
    assert_eq!(compile(toml).missing_required(), ["site"]);

    let set = [("SITE", "x"), ("zone", "b"), ("extra", "y")]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
    let transform = try_compile(toml, &Context { set: &set, has_backfill_date: false }).unwrap();
    assert!(transform.missing_required().is_empty());
    assert_eq!(transform.default_columns(), [0]);
    let mut rows = transform.rows(&stream(), Mode::Parsed);
    assert_eq!(describe(&rows.apply(records(b"text").next().unwrap()), transform.schema()), "text|y|x|1|b");

    let set = [("status".to_owned(), "200".to_owned())];
    let clash = try_compile("parse = 'combined'", &Context { set: &set, has_backfill_date: false });
    assert_eq!(clash.err().unwrap(), ["fields: --set: there is already a field `status`"]);
}

#[test]
fn every_fault_is_reported_once_with_its_key() {
    let toml = "encoding = 'klingon'
        multiline = { start = '[' }
        replace = [{ pattern = 'a', with = '' }, { pattern = 'a', with = '$1' }]
        parse = { format = 'regex', pattern = '(?<a>' }
        path_fields = 'x'
        fields = { 'a b' = 'c' }
        types = { a = 'int' }";
    let problems = try_compile(toml, &Context::default()).err().unwrap();
    let keys: Vec<_> = problems.iter().map(|problem| problem.split_once(':').unwrap().0).collect();
    assert_eq!(
        keys,
        ["encoding", "replace.1.with", "parse.pattern", "path_fields", "fields.a b", "multiline.start"]
    );
}

#[test]
fn a_value_of_the_wrong_shape_is_named() {
    assert_faults(&[
        ("encoding = 'iso-2022-jp'", "cannot be read from the middle of a file"),
        ("fields.a = ['b']", "expected a string, a number or a boolean, or { required = true }"),
        ("fields.host = 'b'", "fields.host: `host` is a built-in field"),
        ("fields.n = 'x'\ntypes.n = 'int'", "types.n: `n` is \"x\", which does not fit its type"),
        ("types.line = 'integer'", "unknown variant `integer`"),
        ("types.line = { type = 'int', format = '%F' }", "only a timestamp takes a format"),
        ("parse = [{ format = 'raw', colums = [] }]", "unknown field `colums`"),
    ]);
}

#[test]
fn the_list_of_keys_is_that_of_the_settings() {
    let listed: Vec<_> = KEYS.iter().map(|key| format!("`{key}`")).collect();
    assert!(faults("nonsense = 1").trim_end().ends_with(&format!("expected one of {}", listed.join(", "))));
}

#[test]
fn the_manual_names_every_key_and_its_examples_compile() {
    let manual = include_str!("../../../docs/parsing.md");
    for key in KEYS {
        assert!(manual.contains(&format!("`{key}`")), "{key}");
    }
    for block in manual.split("```toml\n").skip(1) {
        let example = block.split_once("```").unwrap().0.replace("[pipeline.", "[");
        let mut faults = try_compile(&example, &Context::default()).err().unwrap_or_default();
        faults.retain(|fault| !fault.contains("cannot read \"/etc/logferry/"));
        assert!(faults.is_empty(), "{example}{faults:#?}");
    }
}

#[test]
fn keys_that_change_content_are_listed() {
    let toml = "strip_thread_marker = true
        replace = { pattern = 'a', with = 'b' }
        filter.drop = { field = 'line', empty = true }
        redact = { field = 'line', method = 'remove' }";
    assert_eq!(compile(toml).content_changing_keys(), ["strip_thread_marker", "replace", "filter", "redact"]);
    assert!(compile("encoding = 'gbk'\nparse = 'combined'").content_changing_keys().is_empty());
}
