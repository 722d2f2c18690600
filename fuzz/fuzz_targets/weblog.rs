//! Access logs, in the presets and in pasted formats.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use logferry_fuzz::Pipelines;

static PIPELINES: LazyLock<Pipelines> = LazyLock::new(|| {
    Pipelines::new(&[
        "parse = 'combined'",
        "parse = ['vhost_combined', 'combined', 'common']
        timezone = 'Europe/Berlin'",
        r"parse = { format = 'nginx', log_format = '«$request»$status\t$msec $upstream_addr $a' }",
        "parse = { format = 'apache', log_format = '%a|%{%F %T}t %r %D' }
        timezone = 'UTC'",
    ])
});

fuzz_target!(|input: &[u8]| PIPELINES.check(input));
