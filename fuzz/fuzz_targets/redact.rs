//! The readers of addresses and queries in `redact`.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use logferry_fuzz::Pipelines;

static PIPELINES: LazyLock<Pipelines> = LazyLock::new(|| {
    Pipelines::new(&[
        "redact = { field = 'line', method = 'mask_address' }",
        "redact = { field = 'line', method = 'drop_query' }",
        "redact = { field = 'line', method = 'drop_query', parameters = ['token', 'b'] }",
        r"redact = { field = 'line', method = 'replace', pattern = '(a=)?\d*', with = '${1}x' }",
    ])
});

fuzz_target!(|input: &[u8]| PIPELINES.check(input));
