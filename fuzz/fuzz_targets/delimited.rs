//! `delimited`, and what comes before any parser: encodings, joining and rewriting.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use logferry_fuzz::Pipelines;

static PIPELINES: LazyLock<Pipelines> = LazyLock::new(|| {
    Pipelines::new(&[
        "strip_thread_marker = true
        replace = { pattern = '( +)-', with = '$1$1', all = true }
        parse = { format = 'delimited', columns = ['a', 'b', 'c'], min_columns = 2, null = '-' }",
        "encoding = 'gb18030'
        parse = { format = 'delimited', delimiter = '|', columns = ['a', 'b', 'c', 'd'] }
        types = { a = 'int', b = 'float', c = 'bool', d = 'ip' }",
        r#"encoding = 'utf-16le'
        multiline.start = '^a'
        parse = { format = 'delimited', delimiter = '→"', columns = ['a', 'b'] }"#,
        r"encoding = 'shift_jis'
        parse = { format = 'regex', pattern = '^(?<a>\S+?)(?<b>7)? (?<c>.*)' }",
    ])
});

fuzz_target!(|input: &[u8]| PIPELINES.check(input));
