//! What a one-shot run leaves for node_exporter's textfile collector: its series, and how it ended.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::{Metrics, PREFIX, render};

pub fn write(path: &Path, metrics: &Metrics, exit_status: u8) -> io::Result<()> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let mut run = Registry::with_prefix(PREFIX);
    run.register(
        "run_exit_status",
        "The exit status of the last run",
        ConstGauge::new(i64::from(exit_status)),
    );
    run.register("run_timestamp_seconds", "When the last run ended", ConstGauge::new(now));

    // The collector is another user, and must never see half a file.
    let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.with_file_name(""))?;
    file.as_file().set_permissions(PermissionsExt::from_mode(0o644))?;
    file.write_all((metrics.render() + &render(&run)).as_bytes())?;
    Ok(file.persist(path).map(drop)?)
}
