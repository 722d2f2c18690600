//! The readers of times, and their reuse of the time before.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use logferry_fuzz::Pipelines;

static PIPELINES: LazyLock<Pipelines> = LazyLock::new(|| {
    Pipelines::new(&[
        "time = { field = 'line', format = 'rfc3339' }
        timezone = 'Europe/Berlin'",
        "time = { field = 'line', format = '%d/%b/%Y:%H:%M:%S %z' }
        timezone = 'Africa/Monrovia'",
        "time = { field = 'line', format = 'epoch_seconds' }
        timezone = 'Pacific/Kiritimati'",
        "time = { field = 'line', format = 'epoch_micros' }
        timezone = '-12:00'",
        "time = { field = 'line', format = '%Y-%m-%d %H:%M:%S,%3f' }
        timezone = 'Australia/Lord_Howe'",
    ])
});

fuzz_target!(|input: &[u8]| PIPELINES.check(input));
