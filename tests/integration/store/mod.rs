//! The stores, as far as they need no server. `servers::store` has the rest.

pub mod contract;
mod local;
