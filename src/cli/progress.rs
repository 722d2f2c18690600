//! How far a long run has come, on standard error: a bar on a terminal, and plain lines elsewhere.

use std::cell::Cell;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanDuration, ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::forms::voyage::Headway;

/// A run that is over sooner shows nothing.
const FIRST_BAR: Duration = Duration::from_millis(500);
const FIRST_LINE: Duration = Duration::from_secs(5);
const BETWEEN_LINES: Duration = Duration::from_secs(30);

/// The bar that is on the screen.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Takes the bar off the screen while `print` runs.
pub fn around<T>(print: impl FnOnce() -> T) -> T {
    match &*BAR.lock() {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// Clears the bar when it is dropped.
pub struct Progress {
    /// Such as "shipping".
    verb: &'static str,
    has_terminal: bool,
    /// When the run was first shown, and what an earlier one had done by then.
    start: Cell<Option<(Instant, u64)>>,
    next_line: Cell<Duration>,
}

impl Progress {
    pub fn new(verb: &'static str) -> Self {
        let has_terminal = !indicatif::ProgressDrawTarget::stderr().is_hidden();
        Self { verb, has_terminal, start: Cell::new(None), next_line: Cell::new(FIRST_LINE) }
    }

    pub fn show(&self, Headway { done, left }: Headway) {
        let (started, done_before) = self.start.get().unwrap_or((Instant::now(), done));
        self.start.set(Some((started, done_before)));
        let (elapsed, done) = (started.elapsed(), done.saturating_sub(done_before));
        if self.has_terminal && elapsed >= FIRST_BAR {
            let mut bar = BAR.lock();
            let bar = bar.get_or_insert_with(|| {
                let style = ProgressStyle::with_template("{prefix} [{wide_bar}] {msg}");
                let style = style.expect("a fixed template").progress_chars("=> ");
                ProgressBar::no_length().with_style(style).with_prefix(self.verb)
            });
            bar.update(|state| {
                state.set_len(done + left);
                state.set_pos(done);
            });
            bar.set_message(describe(done, left, elapsed));
        } else if !self.has_terminal && elapsed >= self.next_line.get() {
            self.next_line.set(elapsed + BETWEEN_LINES);
            tracing::info!(target: TARGET, "{}: {}", self.verb, describe(done, left, elapsed));
        }
    }
}

/// Of the plain lines, which go through the log so as to take its format.
pub const TARGET: &str = "progress";

impl Drop for Progress {
    fn drop(&mut self) {
        BAR.lock().take().iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn describe(done: u64, left: u64, elapsed: Duration) -> String {
    let rate = done as f64 / elapsed.as_secs_f64();
    let rest = match Duration::try_from_secs_f64(left as f64 / rate) {
        _ if done + left == 0 => return "starting".to_owned(),
        _ if left == 0 => "finishing".to_owned(),
        Ok(time) => format!("{} left", HumanDuration(time)),
        Err(_) => "waiting".to_owned(),
    };
    let (share, total) = (100 * done / (done + left), HumanBytes(done + left));
    format!("{share}% of {total}, {}/s, {rest}", HumanBytes(rate as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_from_the_rate_so_far() {
        let after_ten_seconds = |done, left| describe(done, left, Duration::from_secs(10));
        assert_eq!(after_ten_seconds(10 << 20, 30 << 20), "25% of 40.00 MiB, 1.00 MiB/s, 30 seconds left");
        assert_eq!(after_ten_seconds(0, 1024), "0% of 1.00 KiB, 0 B/s, waiting");
        assert_eq!(after_ten_seconds(0, 0), "starting");
    }
}
