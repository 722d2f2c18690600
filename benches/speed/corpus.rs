//! Seeded logs. Every dialect spells the same requests, so their costs compare.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::Result;
use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;

use crate::dialect::{self, Dialect};

pub const FIRST_DAY: &str = "2026-03-01";

const WORDS: [&str; 24] = [
    "account", "archive", "basket", "catalog", "checkout", "comments", "compare", "delivery", "garden",
    "help", "images", "kitchen", "lamps", "news", "offers", "orders", "products", "reviews", "search",
    "shoes", "static", "stores", "tools", "winter",
];

pub struct Hit {
    pub client: String,
    pub user: &'static str,
    pub time: Timestamp,
    pub method: &'static str,
    pub path: String,
    pub status: u16,
    pub size: u32,
    pub referer: String,
    pub agent: String,
    pub vhost: &'static str,
    pub millis: u32,
}

/// An endless run of requests. Clients, pages and browsers recur, some far more than others.
pub struct Hits {
    pub random: Rng,
    time: Timestamp,
    gap: SignedDuration,
}

impl Hits {
    pub fn new(gap: SignedDuration) -> Self {
        let time = format!("{FIRST_DAY}T00:00:00Z").parse().expect("a valid time");
        Self { random: Rng::with_seed(1), time, gap }
    }

    pub fn next_hit(&mut self) -> Hit {
        let (time, random) = (self.time, &mut self.random);
        self.time += self.gap;
        let mut visitor = Rng::with_seed(skewed(random, 50_000));
        let mut path = page(random);
        if random.u8(..3) == 0 {
            _ = write!(path, "?ref={}&session={:012x}", pick(random, &WORDS), random.u64(..1 << 48));
        }
        let vhost = pick(random, &["www.example.com", "shop.example.com", "m.example.org"]);
        Hit {
            client: format!(
                "{}.{}.{}.{}",
                visitor.u8(1..224),
                visitor.u8(..),
                visitor.u8(..),
                visitor.u8(..)
            ),
            user: if visitor.u8(..20) == 0 { pick(&mut visitor, &WORDS) } else { "-" },
            time,
            method: if random.u8(..10) == 0 { "POST" } else { "GET" },
            path,
            status: pick(random, &[200, 200, 200, 200, 200, 200, 304, 304, 302, 404]),
            size: skewed(random, 400_000) as u32,
            referer: if random.u8(..5) == 0 {
                "-".into()
            } else {
                format!("https://{vhost}{}", page(random))
            },
            agent: browser(&mut visitor),
            vhost,
            millis: skewed(random, 3000) as u32,
        }
    }
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub fn word(random: &mut Rng) -> &'static str {
    pick(random, &WORDS)
}

fn skewed(random: &mut Rng, count: u64) -> u64 {
    (random.f64().powi(3) * count as f64) as u64
}

fn page(random: &mut Rng) -> String {
    let number = skewed(random, 100_000);
    let own = &mut Rng::with_seed(number);
    format!("/{}/{}/{number}.{}", word(own), word(own), pick(own, &["html", "html", "png", "css", "js"]))
}

fn browser(visitor: &mut Rng) -> String {
    let system = pick(
        visitor,
        &["Windows NT 10.0; Win64; x64", "Macintosh; Intel Mac OS X 10_15_7", "Linux; Android 14; K"],
    );
    let version = visitor.u8(120..140);
    match visitor.u8(..5) {
        0 => format!("Mozilla/5.0 ({system}; rv:{version}.0) Gecko/20100101 Firefox/{version}.0"),
        _ => format!(
            "Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0 Safari/537.36"
        ),
    }
}

/// A folder in the build's own directory, which is on a disk where `/tmp` may not be.
pub fn scratch() -> Result<TempDir> {
    Ok(TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?)
}

#[derive(Clone, Copy)]
pub struct Recipe {
    pub dialect: Dialect,
    pub header: &'static str,
    pub encoding: &'static Encoding,
    pub records: u64,
    /// The records are shared out in order of time.
    pub files: u64,
    pub hours: i64,
}

pub struct Corpus {
    folder: TempDir,
    pub files: Vec<PathBuf>,
    pub records: u64,
    pub bytes: u64,
}

impl Recipe {
    /// One file of `combined` lines, over one day.
    pub fn new(records: u64) -> Self {
        Self { dialect: dialect::combined, header: "", encoding: UTF_8, records, files: 1, hours: 24 }
    }

    pub fn hits(&self) -> Hits {
        Hits::new(SignedDuration::from_hours(self.hours) / self.records.max(1) as i32)
    }

    /// The files are on disk, in the page cache, and old enough to count as finished.
    pub fn make(self) -> Result<Corpus> {
        let mut corpus = Corpus { folder: scratch()?, files: Vec::new(), records: self.records, bytes: 0 };
        let (mut hits, mut text) = (self.hits(), String::new());
        for number in 0..self.files {
            let path = corpus.folder().join(format!("site{number}.log"));
            let mut out = BufWriter::with_capacity(1 << 20, File::create(&path)?);
            self.write(self.header, &mut out)?;
            for _ in self.records * number / self.files..self.records * (number + 1) / self.files {
                text.clear();
                (self.dialect)(&hits.next_hit(), &mut hits.random, &mut text)?;
                self.write(&text, &mut out)?;
            }
            let file = out.into_inner()?;
            file.set_modified(UNIX_EPOCH + hits.time.as_duration().unsigned_abs())?;
            corpus.bytes += file.metadata()?.len();
            corpus.files.push(path);
        }
        rustix::fs::syncfs(File::open(corpus.folder())?)?;
        Ok(corpus)
    }

    fn write(&self, text: &str, out: &mut impl Write) -> std::io::Result<()> {
        if self.encoding == UTF_16LE {
            return out.write_all(&text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        }
        out.write_all(&self.encoding.encode(text).0)
    }
}

impl Corpus {
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn megabytes(&self) -> f64 {
        self.bytes as f64 / 1e6
    }

    pub fn describe(&self) -> String {
        format!("{} lines, {:.0} MB", self.records, self.megabytes())
    }
}
