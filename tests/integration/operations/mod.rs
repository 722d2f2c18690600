//! What an operator gets beside the binary: the demo, units, packages, monitoring and the manual.

mod first_steps;

use std::path::{Path, PathBuf};

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(project(path)).expect(path)
}
