//! Any nginx or Apache format, then any log through the scanner that it compiles to.
#![no_main]

use libfuzzer_sys::fuzz_target;
use logferry_fuzz::check_setting;

fuzz_target!(|input: &[u8]| {
    let server = if input.contains(&b'$') { "nginx" } else { "apache" };
    check_setting(input, |format| {
        format!("timezone = 'UTC'\nparse = {{ format = '{server}', log_format = {format} }}")
    });
});
