//! One output's present error. An outage is logged when it starts, now and then with a count, and
//! when it ends.

use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::HealthMetrics;
use crate::error::is_refusal;

const REMINDER: Duration = Duration::from_secs(15 * 60);
/// Messages hold temporary names, so "a different error" alone must not be enough to log again.
const CHANGED_REMINDER: Duration = Duration::from_secs(60);

pub struct Health {
    pipeline: String,
    pub output: &'static str,
    pub metrics: HealthMetrics,
    trouble: Mutex<Option<Trouble>>,
}

struct Trouble {
    message: String,
    is_refusal: bool,
    count: u64,
    logged: (String, Instant),
}

impl Health {
    pub(super) fn new(pipeline: &str, output: &'static str, metrics: HealthMetrics) -> Self {
        metrics.is_failing.set(0);
        Self { pipeline: pipeline.to_owned(), output, metrics, trouble: Mutex::default() }
    }

    pub fn failed(&self, error: &anyhow::Error) {
        self.metrics.retries.inc();
        self.metrics.is_failing.set(1);
        let message = format!("{error:#}");
        let mut trouble = self.trouble.lock();
        let (count, logged) =
            trouble.take().map_or((1, None), |earlier| (earlier.count + 1, Some(earlier.logged)));
        let recent = logged
            .filter(|(text, at)| at.elapsed() < if *text == message { REMINDER } else { CHANGED_REMINDER });
        let logged = recent.unwrap_or_else(|| {
            tracing::warn!(
                pipeline = self.pipeline,
                output = self.output,
                failures = count,
                error = message,
                "delivery failed; the data waits"
            );
            (message.clone(), Instant::now())
        });
        *trouble = Some(Trouble { message, is_refusal: is_refusal(error), count, logged });
    }

    /// The output took something. Other work may still be failing.
    pub fn succeeded(&self) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.metrics.last_success.set(now.as_secs_f64());
    }

    /// Nothing is failing any more.
    pub fn recovered(&self) {
        if let Some(trouble) = self.trouble.lock().take() {
            self.metrics.is_failing.set(0);
            tracing::info!(
                pipeline = self.pipeline,
                output = self.output,
                failures = trouble.count,
                "recovered"
            );
        }
    }

    pub fn error(&self) -> Option<String> {
        self.trouble.lock().as_ref().map(|trouble| trouble.message.clone())
    }

    /// Whether the present error is one that waiting cannot cure.
    pub fn is_refused(&self) -> bool {
        self.trouble.lock().as_ref().is_some_and(|trouble| trouble.is_refusal)
    }
}
