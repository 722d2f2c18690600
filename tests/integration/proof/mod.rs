//! The evidence for exactly-once that needs no server. `tests/mutants` shows that it can fail.

mod crashes;
mod model;
