//! Named points at which a test can kill the process. Release builds have none.

/// Dies as under `kill -9` when `LOGFERRY_CRASH_AT` is `name`, or `name:N` and this is the Nth visit.
#[cfg(debug_assertions)]
pub fn point(name: &str) {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicU32, Ordering};

    static WANTED: LazyLock<String> =
        LazyLock::new(|| std::env::var("LOGFERRY_CRASH_AT").unwrap_or_default());
    static VISITS: AtomicU32 = AtomicU32::new(0);

    let (wanted, visit) = WANTED.split_once(':').unwrap_or((&WANTED, "1"));
    if wanted == name && visit.parse() == Ok(VISITS.fetch_add(1, Ordering::SeqCst) + 1) {
        use rustix::process::{Signal, getpid, kill_process};
        let _ = kill_process(getpid(), Signal::KILL);
    }
}

#[cfg(not(debug_assertions))]
#[inline(always)]
pub fn point(_name: &str) {}
