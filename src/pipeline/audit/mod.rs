//! Reads a log again and sets its rows against what an output holds now. It changes nothing, and
//! takes nothing from the cursors.

pub mod index;
pub mod warehouse;

use std::sync::Arc;

use anyhow::Result;
use jiff::civil::Date;

use super::feed::Feed;
use super::run::{Now, Run};
use super::sieve::{Taker, Tally};
use crate::row::FieldId;
use crate::source::log::{Log, LogState};
use crate::source::progress::{Bookmark, Keep, Output};

/// What a log holds, under the present settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contents {
    pub tally: Tally,
    /// The first and last days of its rows, those that the run leaves alone included.
    pub days: Option<(Date, Date)>,
    pub keep: Option<Keep>,
}

/// A copy of `log` that can be read from its start without disturbing whoever ships it.
pub fn detach(log: &Log, is_finished: bool) -> Arc<Log> {
    let LogState { mut holder, marks, original, .. } = log.state().clone();
    holder.is_finished |= is_finished;
    Log::new(log.stream.clone(), LogState { holder, marks, original, ..LogState::default() })
}

/// Offers `taker` all of a detached `log` that `run`, which comes from [`Run::aside`], would ship.
pub fn read_through(
    run: &Arc<Run>,
    log: &Arc<Log>,
    output: Output,
    is_used: impl Fn(FieldId) -> bool,
    taker: &mut impl Taker,
) -> Result<Contents> {
    let mut feed = Feed::new(run, log, output, Bookmark::default(), is_used);
    feed.refresh(Now::real())?;
    while feed.next_block(taker)?.is_some() {}
    let mut state = log.state();
    let progress = state.progress(output);
    Ok(Contents { tally: feed.seen, days: progress.days, keep: progress.keep })
}
