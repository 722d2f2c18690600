//! What can happen to a log's file, and to the state, with the real binary and both outputs.

mod choice;
mod compressed;
mod content;
mod identity;
mod logrotate;
mod loss;
mod obstacles;
mod records;
mod rig;
mod rotation;
mod state;
mod stored;
