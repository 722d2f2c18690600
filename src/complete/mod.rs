//! Tells when every host has delivered a period, with no coordinator. The answer may be late, never early.
//!
//! Each host's `reporter` asks its `lookout` how far it can vouch, then makes a `round`: the `recorder`
//! lists its segments, the claim goes on the `board`, and whoever finds the board full writes the
//! `markers`. A `verdict` only reads.

mod board;
mod calendar;
mod desk;
mod lookout;
mod markers;
mod recorder;
mod reporter;
mod retraction;
mod roster;
mod round;
mod spans;
pub mod verdict;

pub use self::reporter::Reporter;
pub use self::retraction::Retraction;
