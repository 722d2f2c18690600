//! The commands beside the three forms, as users run them, with a `file://` warehouse.

mod check;
mod terminal;
