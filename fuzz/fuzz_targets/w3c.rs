//! `w3c`, whose `#Fields:` may change at any line.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use logferry_fuzz::Pipelines;

static PIPELINES: LazyLock<Pipelines> = LazyLock::new(|| {
    Pipelines::new(&[
        "parse = 'w3c'",
        "parse = { format = 'w3c', columns = ['a', 'cs(b)'] }
        time = { field = 'a', format = 'epoch_seconds' }",
    ])
});

fuzz_target!(|input: &[u8]| PIPELINES.check(input));
