//! Rows through the encoders, the packers and the readers, and into partition folders.

mod damage;
mod layout;
mod partition;
mod round_trip;
pub mod table;
mod text;
