//! Runs a program and measures it: CPU time of all its threads, wall time and peak resident memory.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

const POLL: Duration = Duration::from_millis(4);
/// Longer than a wait for the disk.
const REST: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(900);

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub cpu: f64,
    pub wall: f64,
    /// `None` for a process that ended before it could be looked at.
    pub mib: Option<f64>,
}

impl Cost {
    pub fn median(costs: &[Cost]) -> Self {
        let median = |figure: fn(&Cost) -> Option<f64>| {
            let mut values: Vec<_> = costs.iter().filter_map(figure).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied()
        };
        Self {
            cpu: median(|cost| Some(cost.cpu)).unwrap_or_default(),
            wall: median(|cost| Some(cost.wall)).unwrap_or_default(),
            mib: median(|cost| cost.mib),
        }
    }

    pub fn percent_of_a_core(&self) -> f64 {
        100.0 * self.cpu / self.wall
    }

    pub fn peak(&self) -> Result<f64> {
        self.mib.context("the run was too short to show its memory; raise --scale")
    }
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    started: Instant,
    output: NamedTempFile,
    /// Sampled, because the peak that `wait4` reports includes ours from before the `exec`.
    mib: Option<f64>,
}

impl Process {
    pub fn start(command: &mut Command) -> Result<Self> {
        let output = NamedTempFile::new()?;
        let file = File::options().append(true).open(&output)?;
        let started = Instant::now();
        let child = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn();
        let child = child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Self { child, started, output, mib: None })
    }

    /// Waits for a successful end. The CPU time includes that of the children that it waited for.
    pub fn finish(mut self) -> Result<Cost> {
        let before = cpu_of_ended_children();
        let status = loop {
            std::thread::sleep(POLL);
            self.sample_memory();
            if let Some(status) = self.child.try_wait()? {
                break status;
            }
        };
        let wall = self.started.elapsed().as_secs_f64();
        ensure!(status.success(), "{status}: {}", self.last_words());
        Ok(Cost { cpu: cpu_of_ended_children() - before, wall, mib: self.mib })
    }

    /// What it has cost by the time that `is_done` holds.
    pub fn run_until(&mut self, mut is_done: impl FnMut() -> Result<bool>) -> Result<Cost> {
        while !is_done()? {
            if self.child.try_wait()?.is_some() || self.started.elapsed() > PATIENCE {
                bail!("it did not deliver everything: {}", self.last_words());
            }
            // Often enough for a short run's wall time, and seldom enough not to disturb a long one.
            std::thread::sleep((self.started.elapsed() / 50).clamp(POLL, Duration::from_millis(200)));
        }
        self.so_far()
    }

    /// As [`Self::run_until`], but asks only once the process has rested, and each second. Reading its output back
    /// from the disk would add a tenth to its CPU time.
    pub fn run_until_counted(&mut self, mut is_done: impl FnMut() -> Result<bool>) -> Result<Cost> {
        let clock = self.clock()?;
        let (mut cpu, mut worked, mut asked) = (0.0, Instant::now(), Instant::now());
        self.run_until(|| {
            if read_clock(clock) > cpu + REST.as_secs_f64() / 10.0 {
                (cpu, worked) = (read_clock(clock), Instant::now());
            }
            if worked.elapsed() < REST && asked.elapsed() < Duration::from_secs(1) {
                return Ok(false);
            }
            asked = Instant::now();
            is_done()
        })
    }

    /// What it costs while `work` goes on.
    pub fn cost_during(&mut self, work: impl FnOnce() -> Result<()>) -> Result<Cost> {
        let before = self.so_far()?;
        work()?;
        let after = self.so_far()?;
        Ok(Cost { cpu: after.cpu - before.cpu, wall: after.wall - before.wall, mib: after.mib })
    }

    pub fn stop(self) -> Result<Cost> {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&self.child), Signal::TERM)?;
        self.finish()
    }

    /// A line of the process's status, such as `VmRSS`, in MiB.
    pub fn memory(&self, key: &str) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let line = status.lines().find(|line| line.starts_with(key))?;
        Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
    }

    fn sample_memory(&mut self) {
        self.mib = self.memory("VmHWM").or(self.mib);
    }

    fn so_far(&mut self) -> Result<Cost> {
        self.sample_memory();
        Ok(Cost { cpu: read_clock(self.clock()?), wall: self.started.elapsed().as_secs_f64(), mib: self.mib })
    }

    fn clock(&self) -> Result<libc::clockid_t> {
        let mut clock = 0;
        // SAFETY: the call writes one clock id through a pointer to one.
        let failure = unsafe { libc::clock_getcpuclockid(self.child.id() as libc::pid_t, &mut clock) };
        ensure!(failure == 0, "it has ended: {}", self.last_words());
        Ok(clock)
    }

    fn last_words(&self) -> String {
        let output = fs::read(&self.output).unwrap_or_default();
        String::from_utf8_lossy(&output[output.len().saturating_sub(2000)..]).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn run(command: &mut Command) -> Result<Cost> {
    Process::start(command)?.finish()
}

/// The standard output of a command that must succeed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// What `work` costs on this thread.
pub fn cost_here(work: impl FnOnce() -> Result<()>) -> Result<Cost> {
    let (started, before) = (Instant::now(), read_clock(libc::CLOCK_THREAD_CPUTIME_ID));
    work()?;
    let cpu = read_clock(libc::CLOCK_THREAD_CPUTIME_ID) - before;
    Ok(Cost { cpu, wall: started.elapsed().as_secs_f64(), mib: None })
}

fn read_clock(clock: libc::clockid_t) -> f64 {
    let mut time = libc::timespec::default();
    // SAFETY: the call writes one `timespec` through a pointer to one.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn cpu_of_ended_children() -> f64 {
    let mut usage = libc::rusage::default();
    // SAFETY: the call writes one `rusage` through a pointer to one.
    unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}
