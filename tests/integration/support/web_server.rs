//! Writes numbered hits as a web server does: steadily, through descriptors that it reopens only when told.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::site::hit;

const PAUSE: Duration = Duration::from_millis(25);
const LINES_PER_PAUSE: u64 = 5;

/// It stops when dropped.
pub struct WebServer {
    alive: Sender<()>,
    thread: JoinHandle<u64>,
}

impl WebServer {
    /// Takes turns between `logs`, and numbers its lines from `first`. When `NAME.reopen` appears beside
    /// `NAME.log`, it opens that log anew and removes the request.
    pub fn start(logs: Vec<PathBuf>, first: u64) -> Self {
        let (alive, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut files: Vec<_> = logs.iter().map(|log| open(log)).collect();
            let mut next = first;
            loop {
                for number in next..next + LINES_PER_PAUSE {
                    write_hit(&mut files[number as usize % logs.len()], number);
                }
                next += LINES_PER_PAUSE;
                for (log, file) in logs.iter().zip(&mut files) {
                    if let request = log.with_extension("reopen")
                        && request.exists()
                    {
                        *file = open(log);
                        fs::remove_file(request).unwrap();
                    }
                }
                if stopped.recv_timeout(PAUSE) != Err(RecvTimeoutError::Timeout) {
                    return next;
                }
            }
        });
        Self { alive, thread }
    }

    /// Gives the number after the last line's.
    pub fn stop(self) -> u64 {
        drop(self.alive);
        self.thread.join().unwrap()
    }
}

fn open(log: &Path) -> File {
    File::options().append(true).create(true).open(log).unwrap()
}

/// A line is a second after the last, but some are an hour late, and some are written in two pieces.
fn write_hit(file: &mut File, number: u64) {
    let lateness = if number.is_multiple_of(101) { 3600 } else { 0 };
    let line = hit(number, (number as i64 - lateness).max(0));
    let (head, tail) = line.split_at(if number.is_multiple_of(7) { 40 } else { 0 });
    file.write_all(head.as_bytes()).and_then(|()| file.write_all(tail.as_bytes())).unwrap();
}
