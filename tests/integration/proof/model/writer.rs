//! The web server and its log rotation, with a record of every line written.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::support::site::{gzip, hit};

/// Lines are all one length, so that generations often end ranges at the same offsets.
const FIRST_NUMBER: u64 = 10_002;
/// Every generation may begin with this line. Generations count once for as long as they are the same.
pub const HEADER: u64 = 10_000;
/// This line recurs byte for byte, and every one counts.
const HEARTBEAT: u64 = 10_001;

#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub number: u64,
    /// Days after 14 March 2026. `None` for a line that is no row.
    pub day: Option<i64>,
    pub generation: usize,
    /// Written between a copy and its truncation, so nobody has to deliver it.
    pub is_doomed: bool,
    /// It belongs to the record of the line before, and has its day.
    continues: bool,
}

pub struct Writer {
    folder: PathBuf,
    file: File,
    /// The name of each generation's file, while it has one.
    pub names: Vec<Option<String>>,
    /// The generation that `file` is, which after a rename is not the last.
    pub writing: usize,
    pub lines: Vec<Line>,
    /// A line that is half written, and the rest of it.
    unfinished: Option<(Line, String)>,
    /// The live file has been copied, and is about to be truncated.
    is_copied: bool,
    has_header: bool,
    is_multiline: bool,
}

pub fn numbers_in(text: &str) -> Vec<u64> {
    text.split("/n/").skip(1).map(|rest| rest[..5].parse().unwrap()).collect()
}

impl Writer {
    pub fn new(folder: PathBuf, has_header: bool, is_multiline: bool) -> Self {
        fs::create_dir(&folder).unwrap();
        let file = File::options().append(true).create(true).open(folder.join("access.log")).unwrap();
        let names = vec![Some("access.log".to_owned())];
        Self {
            folder,
            file,
            names,
            writing: 0,
            lines: Vec::new(),
            unfinished: None,
            is_copied: false,
            has_header,
            is_multiline,
        }
    }

    /// The lines that a one-shot run must take: it may leave a record that can still grow.
    pub fn settled_lines(&self) -> &[Line] {
        let last_record = self.lines.iter().rposition(|line| !line.continues).unwrap_or(0);
        if self.is_multiline { &self.lines[..last_record] } else { &self.lines }
    }

    pub fn exists(&self, generation: usize) -> bool {
        self.names[generation].as_ref().is_some_and(|name| self.folder.join(name).exists())
    }

    pub fn append(&mut self, rng: &mut fastrand::Rng, now: SystemTime) {
        self.finish_line(now);
        for _ in 0..rng.usize(1..4) {
            let (line, text) = self.next_line(rng, now);
            self.write(&text, now);
            self.lines.push(line);
        }
        if rng.u8(..5) == 0 && !self.is_copied {
            let (line, mut text) = self.next_line(rng, now);
            let rest = text.split_off(rng.usize(1..text.len()));
            self.write(&text, now);
            self.unfinished = Some((line, rest));
        }
    }

    pub fn finish_line(&mut self, now: SystemTime) {
        if let Some((line, rest)) = self.unfinished.take() {
            self.write(&rest, now);
            self.lines.push(line);
        }
    }

    /// Takes the next step of the rotation that is under way, or begins one.
    pub fn rotate(&mut self, may_copy: bool, rng: &mut fastrand::Rng, now: SystemTime) {
        self.finish_line(now);
        let live = self.folder.join("access.log");
        if self.is_copied {
            self.file.set_len(0).unwrap();
            self.file.set_modified(now).unwrap();
            self.names.push(Some("access.log".to_owned()));
            (self.is_copied, self.writing) = (false, self.writing + 1);
        } else if self.writing + 1 < self.names.len() {
            self.file = File::options().append(true).create(true).open(live).unwrap();
            self.writing += 1;
        } else if may_copy && rng.bool() {
            let copy = self.make_room();
            fs::copy(&live, &copy).unwrap();
            File::open(copy).unwrap().set_modified(now).unwrap();
            self.is_copied = true;
        } else {
            fs::rename(&live, self.make_room()).unwrap();
            File::create(live).unwrap().set_modified(now).unwrap();
            self.names.push(Some("access.log".to_owned()));
        }
    }

    pub fn is_between_copy_and_truncation(&self) -> bool {
        self.is_copied
    }

    pub fn compress(&mut self, rng: &mut fastrand::Rng) {
        let generation = rng.usize(..=self.writing);
        let is_ready = generation < self.writing && self.exists(generation);
        let Some(name) = self.names[generation].as_mut().filter(|name| is_ready && !name.ends_with(".gz"))
        else {
            return;
        };
        let plain = self.folder.join(&*name);
        name.push_str(".gz");
        let mut packed = File::create(self.folder.join(name)).unwrap();
        packed.write_all(&gzip(fs::read(&plain).unwrap())).unwrap();
        packed.set_modified(plain.metadata().unwrap().modified().unwrap()).unwrap();
        fs::remove_file(plain).unwrap();
    }

    /// Moves each rotated file up by one, and gives the path for the live one's contents.
    fn make_room(&mut self) -> PathBuf {
        let count = self.names.len();
        for generation in 0..count - 1 {
            let old = self.names[generation].take().filter(|name| self.folder.join(name).exists());
            self.names[generation] = old.map(|old| {
                let new = format!(
                    "access.log.{}{}",
                    count - generation,
                    if old.ends_with(".gz") { ".gz" } else { "" }
                );
                fs::rename(self.folder.join(old), self.folder.join(&new)).unwrap();
                new
            });
        }
        self.folder.join(self.names[count - 1].insert("access.log.1".to_owned()))
    }

    fn next_line(&mut self, rng: &mut fastrand::Rng, now: SystemTime) -> (Line, String) {
        let is_first = !self.lines.iter().any(|line| line.generation == self.writing);
        if is_first && self.has_header {
            self.write(&hit(HEADER, 0), now);
        }
        let (number, day) = (FIRST_NUMBER + self.lines.len() as u64, rng.i64(0..2));
        let line = Line {
            number,
            day: Some(day),
            generation: self.writing,
            is_doomed: self.is_copied,
            continues: false,
        };
        match rng.u8(..10) {
            0 => (Line { day: None, ..line }, hit(number, 0).replace('[', "(")),
            1..4 if !is_first => (Line { number: HEARTBEAT, day: Some(0), ..line }, hit(HEARTBEAT, 0)),
            4..7 if self.is_multiline && !is_first => {
                let day = self.lines.last().and_then(|last| last.day);
                let blank = if rng.bool() { "\n" } else { "" };
                (Line { day, continues: true, ..line }, format!("{blank}\tat /n/{number}\n"))
            }
            _ => (line, hit(number, day * 86_400 + rng.i64(0..2) * 3600)),
        }
    }

    fn write(&mut self, text: &str, now: SystemTime) {
        self.file.write_all(text.as_bytes()).unwrap();
        self.file.set_modified(now).unwrap();
    }
}
