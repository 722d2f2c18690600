//! What Prometheus scrapes, and what a run's summary is made of. Labels come only from the
//! configuration, and every series exists, at zero, from the start.

mod health;
pub mod server;
pub mod textfile;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;
use prometheus_client::encoding::EncodeMetric;
use prometheus_client::metrics::TypedMetric;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

pub use self::health::Health;

const PREFIX: &str = "logferry";

type Labels = Vec<(&'static str, String)>;
type Seconds = Gauge<f64, AtomicU64>;

/// Declares a group of series once: its handles, its families and their registration.
macro_rules! series {
    ($handles:ident, $families:ident { $($field:ident: $kind:ty = $name:literal, $help:literal;)* }) => {
        #[derive(Clone, Default)]
        pub struct $handles {
            $(#[doc = $help] pub $field: $kind,)*
        }

        struct $families {
            $($field: Family<Labels, $kind>,)*
        }

        impl $families {
            fn register(registry: &mut Registry) -> Self {
                Self { $($field: family(registry, $name, $help),)* }
            }

            fn handles(&self, labels: &Labels) -> $handles {
                $handles { $($field: self.$field.get_or_create(labels).clone(),)* }
            }

            fn remove(&self, labels: &Labels) {
                $(self.$field.remove(labels);)*
            }
        }
    };
}

series!(PipelineMetrics, PipelineFamilies {
    lines_read: Counter = "lines_read", "Records read from logs, each counted once";
    bytes_read: Counter = "read_bytes", "Uncompressed bytes read from logs, each counted once";
    rows_parsed: Counter = "rows_parsed", "Records that became rows for the outputs";
    rows_left_alone: Counter = "rows_left_alone", "Rows before `since`, or outside the days of a backfill";
    rows_rejected: Counter = "rows_rejected", "Records that could not become rows";
    rows_filtered: Counter = "rows_filtered", "Rows dropped by `filter`";
    values_nulled: Counter = "values_nulled", "Values that did not fit their type and became null";
    lost_bytes: Counter = "lost_bytes", "Log bytes that something else destroyed before every output had them";
    partitions_registered: Counter = "partitions_registered", "Partitions made known to the metastore";
    partitions_unregistered: Gauge = "partitions_unregistered", "Partitions whose files wait for the metastore";
    complete_through: Gauge = "complete_through_timestamp_seconds", "The end of the last period that every listed host has delivered, or 0";
    rows_late: Counter = "rows_late", "Rows that landed in a period that was complete already";
    files_pruned: Counter = "files_pruned", "Delivered files deleted";
    files_overdue: Gauge = "files_overdue", "Files old enough to prune that an output does not hold whole";
    files_followed: Gauge = "files_followed", "Logs being followed";
    files_unreadable: Gauge = "files_unreadable", "Files and folders that match but cannot be shipped";
});

series!(OutputMetrics, OutputFamilies {
    rows_delivered: Counter = "rows_delivered", "Rows that the output took";
    rows_already_there: Counter = "rows_already_delivered", "Rows that the output turned out to have";
    rows_refused: Counter = "rows_refused", "Rows that the output refused, which went to the local rejects";
    values_altered: Counter = "values_altered", "Values changed to fit an existing table";
    files_published: Counter = "files_published", "Files published in the warehouse";
    lag_bytes: Gauge = "lag_bytes", "Log bytes that the output does not hold yet";
    lag_seconds: Seconds = "lag_seconds", "How long the oldest of those bytes have waited";
});

series!(HealthMetrics, HealthFamilies {
    retries: Counter = "retries", "Failed attempts that are made again";
    last_success: Seconds = "last_success_timestamp_seconds", "When the output last took something, or 0";
    is_failing: Gauge = "output_failing", "1 while the output has an error that has not healed";
});

fn family<M>(registry: &mut Registry, name: &str, help: &str) -> Family<Labels, M>
where
    M: Default + EncodeMetric + TypedMetric + std::fmt::Debug + Send + Sync + 'static,
{
    let family = Family::default();
    registry.register(name, help, family.clone());
    family
}

/// In Prometheus's text format.
fn render(registry: &Registry) -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::prometheus_text::encode(&mut text, registry);
    text
}

pub struct Metrics {
    registry: Registry,
    pipelines: PipelineFamilies,
    outputs: OutputFamilies,
    health: HealthFamilies,
    labels_in_use: Mutex<Vec<Labels>>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        let build: Family<Labels, Gauge> =
            family(&mut registry, "build_info", "The running version, as a label");
        build.get_or_create(&vec![("version", env!("CARGO_PKG_VERSION").to_owned())]).set(1);
        Self {
            pipelines: PipelineFamilies::register(&mut registry),
            outputs: OutputFamilies::register(&mut registry),
            health: HealthFamilies::register(&mut registry),
            registry,
            labels_in_use: Mutex::default(),
        }
    }
}

impl Metrics {
    pub fn pipeline(&self, pipeline: &str) -> PipelineMetrics {
        self.pipelines.handles(&self.labels(pipeline, None))
    }

    pub fn output(&self, pipeline: &str, output: &str) -> OutputMetrics {
        self.outputs.handles(&self.labels(pipeline, Some(output)))
    }

    pub fn health(&self, pipeline: &str, output: &'static str) -> Arc<Health> {
        Arc::new(Health::new(pipeline, output, self.health.handles(&self.labels(pipeline, Some(output)))))
    }

    /// Drops those of the `earlier` series that nothing has asked for since, as after a reload.
    pub fn retire(&self, earlier: Vec<Labels>) {
        let in_use = self.labels_in_use.lock();
        for labels in earlier.iter().filter(|labels| !in_use.contains(labels)) {
            self.pipelines.remove(labels);
            self.outputs.remove(labels);
            self.health.remove(labels);
        }
    }

    pub fn take_labels_in_use(&self) -> Vec<Labels> {
        std::mem::take(&mut self.labels_in_use.lock())
    }

    pub fn render(&self) -> String {
        render(&self.registry)
    }

    fn labels(&self, pipeline: &str, output: Option<&str>) -> Labels {
        let mut labels = vec![("pipeline", pipeline.to_owned())];
        labels.extend(output.map(|output| ("output", output.to_owned())));
        self.labels_in_use.lock().push(labels.clone());
        labels
    }
}
