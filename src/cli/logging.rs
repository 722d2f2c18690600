//! The log, on standard error.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use super::progress;
use super::terminal::complain;
use crate::config::agent::{LogFormat, LogLevel};

pub fn start(format: LogFormat, level: LogLevel) {
    let (ours, libraries) = match level {
        LogLevel::Error => (LevelFilter::ERROR, LevelFilter::OFF),
        LogLevel::Warn => (LevelFilter::WARN, LevelFilter::OFF),
        LogLevel::Info => (LevelFilter::INFO, LevelFilter::OFF),
        // Below info, libraries log requests whole, with their tokens and keys.
        LogLevel::Debug => (LevelFilter::DEBUG, LevelFilter::INFO),
    };
    // What a library has to say of a failure is in our error, once; in its own log it is there at every retry.
    let filter = Targets::new().with_default(libraries).with_target("logferry", ours);
    let filter =
        filter.with_target(progress::TARGET, if level == LogLevel::Error { ours } else { LevelFilter::INFO });
    let layer = fmt::layer().with_writer(|| OneLine).with_ansi(false).with_target(false);
    let layer = match format {
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
        // The journal stamps each line itself.
        LogFormat::Text if std::env::var_os("JOURNAL_STREAM").is_some() => layer.without_time().boxed(),
        LogFormat::Text => layer.boxed(),
    };
    tracing_subscriber::registry().with(filter).with(layer).init();
}

/// Is given one event at a time, and keeps it to one harmless line.
struct OneLine;

impl Write for OneLine {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        complain(String::from_utf8_lossy(event).trim_end());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
