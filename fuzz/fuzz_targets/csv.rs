//! `csv`, with a header and without.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use logferry_fuzz::Pipelines;

static PIPELINES: LazyLock<Pipelines> = LazyLock::new(|| {
    Pipelines::new(&[
        "parse = { format = 'csv', columns = ['a', 'B c', { name = 'd', from = '中' }] }",
        r"parse = { format = 'csv', header = false, delimiter = '\t', columns = ['a', 'b'], null = '', min_columns = 2 }",
    ])
});

fuzz_target!(|input: &[u8]| PIPELINES.check(input));
