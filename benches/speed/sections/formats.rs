//! Each parser, encoding, transform and encoder, in CPU time for each byte read, against `combined`.

use std::fs;

use anyhow::Result;
use encoding_rs::{GBK, UTF_16LE};

use super::LINES;
use crate::Bench;
use crate::corpus::{Recipe, scratch};
use crate::dialect::{self, Dialect};
use crate::far_end::Folder;
use crate::site::{COMBINED, EACH_FORM, PLAIN, Settings, Site, in_each_form};
use crate::table::{Figure, Target};

pub const CRAWLER: &str = r#"strip_thread_marker = true
    replace = { pattern = '  INFO  -', with = "\t" }
    parse = { format = 'delimited', columns = ['url', 'html'] }"#;
const TIMELESS: &str = "compression = 'none'\npartition = 'host={host}'";
const TYPED: &str = "types = { status = 'int', size = 'int' }\ntime = { field = 'stamp' }";
const COLUMNS: &str =
    "['client', 'user', 'stamp', 'method', 'path', 'protocol', 'status', 'size', 'referer', 'agent']";
const NGINX: &str = r#"parse = { format = 'nginx', log_format = '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" $host $request_time' }"#;
const APACHE: &str = r#"parse = { format = 'apache', log_format = '%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i" %v %D' }"#;
const REGEX: &str = r#"parse = { format = 'regex', pattern = '^(?<client>[^ ]+) (?<ident>[^ ]+) (?<user>[^ ]+) \[(?<stamp>[^\]]+)\] "(?<method>[^ ]+) (?<path>[^ ]+) (?<protocol>[^"]+)" (?<status>[0-9]+) (?<size>[0-9]+) "(?<referer>[^"]*)" "(?<agent>[^"]*)"' }
    types = { status = 'int', size = 'int' }
    time = { field = 'stamp', format = '%d/%b/%Y:%H:%M:%S %z' }"#;
const JSON: &str = "parse = { format = 'json', columns = ['client', 'user', 'stamp', 'request.method', \
                    'request.path', 'request.protocol', 'status', 'size', 'referer', 'agent'] }";
const W3C: &str = "parse = { format = 'w3c', columns = ['c-ip', 'cs-username', 'cs-method', 'cs-uri-stem', \
                   'cs-version', 'sc-status', 'sc-bytes', 'cs(Referer)', 'cs(User-Agent)'] }";
const MULTILINE: &str = r"multiline = { start = '^\d{4}-' }
    parse = { format = 'regex', pattern = '^(?<stamp>\S+ \S+) (?<level>\w+) (?<message>.*)' }
    time = { field = 'stamp', format = '%Y-%m-%d %H:%M:%S,%3f' }";
/// No row meets these, so each takes every test and all can be counted.
const FILTER: &str =
    "filter.drop = [{ field = 'path', suffix = ['.gif', '.ico'] }, { field = 'agent', matches = '(?i)bot' }]";
const ROUTE: &str = "route = { set = 'section', default = 'site', cases = [\
                     { when = { field = 'path', prefix = '/search/' }, to = 'search' },\
                     { when = { field = 'path', matches = '\\.(js|css)$' }, to = 'static' }] }";

struct Case {
    name: &'static str,
    recipe: Recipe,
    pipeline: String,
    warehouse: &'static str,
    target: Target,
}

impl Case {
    fn new(name: &'static str, recipe: Recipe, pipeline: impl Into<String>) -> Self {
        Self { name, recipe, pipeline: pipeline.into(), warehouse: PLAIN, target: Target::AtMost(2.0) }
    }

    fn with(self, warehouse: &'static str) -> Self {
        Self { warehouse, ..self }
    }

    fn within(self, most: f64) -> Self {
        Self { target: Target::AtMost(most), ..self }
    }
}

fn parsers(usual: Recipe) -> Vec<Case> {
    let spelled = |dialect: Dialect| Recipe { dialect, ..usual };
    let columns = |format| format!("parse = {{ format = '{format}', columns = {COLUMNS} }}\n{TYPED}");
    let chinese = |encoding| Recipe { encoding, ..spelled(dialect::chinese) };
    let pages = Recipe { records: usual.records.div_ceil(70), ..spelled(dialect::crawler) };
    vec![
        Case::new("`common` (short lines)", spelled(dialect::common), "parse = 'common'"),
        Case::new("`vhost_combined`", spelled(dialect::vhost_combined), "parse = 'vhost_combined'"),
        Case::new("`nginx`", spelled(dialect::timed), NGINX),
        Case::new("`apache`", spelled(dialect::timed), APACHE),
        Case::new("the second of a list of formats", usual, "parse = ['vhost_combined', 'combined']"),
        Case::new("`raw` parser", usual, "").with(TIMELESS),
        Case::new("`delimited`", spelled(dialect::tabs), columns("delimited")),
        Case::new("`csv`", Recipe { header: dialect::COLUMNS, ..spelled(dialect::csv) }, columns("csv")),
        Case::new("`json` parser", spelled(dialect::json), format!("{JSON}\n{TYPED}")),
        Case::new("`w3c`", Recipe { header: dialect::W3C_HEADER, ..spelled(dialect::w3c) }, W3C),
        Case::new("`regex`", usual, REGEX).within(4.0),
        Case::new("`multiline` and `regex`", spelled(dialect::application), MULTILINE).within(4.0),
        Case::new("crawler pages (long lines, `replace`)", pages, CRAWLER).with(TIMELESS),
        Case::new("Chinese in UTF-8", spelled(dialect::chinese), COMBINED),
        Case::new("Chinese in GBK", chinese(GBK), format!("{COMBINED}\nencoding = 'gbk'")),
        Case::new("Chinese in UTF-16", chinese(UTF_16LE), format!("{COMBINED}\nencoding = 'utf-16le'")),
    ]
}

/// `aids` is a folder with a lookup table and a key.
fn rules_and_encoders(usual: Recipe, aids: &str) -> Vec<Case> {
    let rule = |name, keys: &str| Case::new(name, usual, format!("{COMBINED}\n{keys}"));
    let masks = "redact = [{ field = 'client', method = 'mask_address' }, \
                 { field = ['path', 'referer'], method = 'drop_query', parameters = ['session'] }]";
    vec![
        rule("`filter`", FILTER),
        rule("`lookup`", &format!("lookup = {{ file = '{aids}/meanings.csv', field = 'status' }}")),
        rule("`route`", ROUTE),
        rule("`redact`: mask and drop", masks),
        rule(
            "`redact`: hash",
            &format!("redact = {{ field = 'client', method = 'hash', key_file = '{aids}/key' }}"),
        ),
        rule("`json` encoder", "").with("format = 'json'\ncompression = 'none'"),
        rule("`raw` encoder", "").with("format = 'raw'\ncompression = 'none'"),
        rule("`parquet` encoder, with snappy", "").with("format = 'parquet'").within(4.0),
        // No format's cost, but that of a segment to sync and rename for each file.
        Case {
            target: Target::None,
            ..Case::new("1,000 small files", Recipe { files: 1000, ..usual }, COMBINED)
        },
    ]
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let (usual, aids) = (Recipe::new(bench.scaled(LINES / 2)), scratch()?);
    fs::write(
        aids.path().join("meanings.csv"),
        "status,meaning\n200,ok\n302,moved\n304,cached\n404,missing\n",
    )?;
    fs::write(aids.path().join("key"), "a key that hides nothing")?;
    let reference = usual.make()?;
    bench.table.begin(&format!("Parsers, encodings, transforms and encoders ({EACH_FORM})"));
    for case in parsers(usual).into_iter().chain(rules_and_encoders(usual, &aids.path().to_string_lossy())) {
        if !bench.wants(case.name) {
            continue;
        }
        let corpus = case.recipe.make()?;
        let (pipeline, warehouse) = (&case.pipeline, Some(case.warehouse));
        let settings =
            Settings { pipeline, warehouse, names_files: case.warehouse == TIMELESS, ..Settings::FILES };
        let runners = [
            (&reference, Settings { names_files: settings.names_files, ..Settings::FILES }),
            (&corpus, settings),
        ];
        let [usual, own @ [_, once, _]] = in_each_form(bench, |runner, form| {
            let (corpus, settings) = runners[runner];
            Site::new(bench, corpus, settings)?.ship(form, corpus.records, Folder::rows)
        })?;
        let sizes = reference.megabytes() / corpus.megabytes();
        let ratios = own.iter().zip(usual).map(|(own, usual)| own.cpu / usual.cpu * sizes);
        let speed = Figure::new(corpus.megabytes() / once.cpu, " MB/s", Target::None);
        bench.table.row(case.name, once, &[speed, Figure::each(ratios, "x `combined`", case.target)]);
    }
    Ok(())
}
