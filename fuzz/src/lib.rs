//! logferry's transform, compiled from its own sources. Depending on the whole crate would instrument
//! hundreds of network libraries that no target calls.

#[path = "../../src/config"]
pub mod config {
    pub mod problem;
    pub mod transform;
    pub mod units;
}

#[path = "../../src"]
mod borrowed {
    pub mod position;
    pub mod record;
    pub mod row;
    pub mod scan;
    pub mod secret;
    pub mod transform;
}

#[path = "../../src/transform/testing.rs"]
pub mod testing;

pub use borrowed::{position, record, row, scan, secret, transform};

use std::sync::Arc;

/// Configurations, of which an input's first byte chooses one for the rest to pass through.
pub struct Pipelines(Vec<Arc<transform::Transform>>);

impl Pipelines {
    pub fn new(configurations: &[&str]) -> Self {
        Self(configurations.iter().copied().map(testing::compile).collect())
    }

    pub fn check(&self, input: &[u8]) {
        if let Some((choice, log)) = input.split_first() {
            testing::assert_invariants(&self.0[usize::from(*choice) % self.0.len()], log);
        }
    }
}

/// Takes the first line of `input` as a setting and the rest as a log. `configure` is given the setting
/// as a TOML string. The configuration may be refused, but nothing may panic.
pub fn check_setting(input: &[u8], configure: impl FnOnce(toml::Value) -> String) {
    let (setting, log) = input.split_at(memchr::memchr(b'\n', input).unwrap_or(input.len()));
    let configuration = configure(String::from_utf8_lossy(setting).as_ref().into());
    if let Ok(transform) = testing::try_compile(&configuration, &transform::Context::default()) {
        testing::assert_invariants(&transform, log);
    }
}
