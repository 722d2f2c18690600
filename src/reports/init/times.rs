//! The ways in which logs spell a time.

use regex::Regex;

use super::{Time, quote};

pub struct Spelling {
    pub pattern: &'static str,
    pub format: &'static str,
    time: Time,
}

macro_rules! spellings {
    ($($time:ident $format:literal $($part:expr),+;)*) => {
        &[$(Spelling { pattern: concat!($($part),+), format: $format, time: Time::$time }),*]
    };
}

macro_rules! clock {
    () => {
        r"\d\d?:\d\d:\d\d(?:\.\d+)?"
    };
}

/// One that begins with another comes before it.
pub const SPELLINGS: &[Spelling] = spellings! {
    Absolute "rfc3339" r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d(?::?\d\d)?)";
    Absolute "%Y-%m-%d %H:%M:%S%.f %z" r"\d{4}-\d\d-\d\d ", clock!(), r" [+-]\d{4}";
    Absolute "%Y-%m-%d %H:%M:%S%.f %:z" r"\d{4}-\d\d-\d\d ", clock!(), r" [+-]\d\d:\d\d";
    Local "rfc3339" r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?";
    Local "%Y/%m/%d %H:%M:%S%.f" r"\d{4}/\d\d?/\d\d? ", clock!();
    Absolute "%d/%b/%Y:%H:%M:%S %z" r"\d\d/[A-Z][a-z]{2}/\d{4}:\d\d:\d\d:\d\d [+-]\d{4}";
    Local "%d/%b/%Y %H:%M:%S%.f" r"\d\d/[A-Z][a-z]{2}/\d{4} ", clock!();
    Local "%d-%b-%Y %H:%M:%S%.f" r"\d\d-[A-Z][a-z]{2}-\d{4} ", clock!();
    Local "%d %b %Y %H:%M:%S%.f" r"\d\d? [A-Z][a-z]{2} \d{4} ", clock!();
    Local "%a %b %e %H:%M:%S%.f %Y" r"[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d ", clock!(), r" \d{4}";
    Local "%d.%m.%Y %H:%M:%S%.f" r"\d\d?\.\d\d?\.\d{4} ", clock!();
    Local "%m/%d/%Y %I:%M:%S%.f %p" r"(?:0?[1-9]|1[0-2])/\d\d?/\d{4} ", clock!(), " [AP]M";
    Local "%d/%m/%Y %I:%M:%S%.f %p" r"\d\d?/(?:0?[1-9]|1[0-2])/\d{4} ", clock!(), " [AP]M";
    Local "%m/%d/%Y %H:%M:%S%.f" r"(?:0?[1-9]|1[0-2])/\d\d?/\d{4} ", clock!();
    Local "%d/%m/%Y %H:%M:%S%.f" r"\d\d?/(?:0?[1-9]|1[0-2])/\d{4} ", clock!();
    Local "%Y/%m/%d %H:%M" r"\d{4}/\d\d?/\d\d? \d\d?:\d\d";
    Local "%d.%m.%Y %H:%M" r"\d\d?\.\d\d?\.\d{4} \d\d?:\d\d";
    Local "%m/%d/%Y %H:%M" r"(?:0?[1-9]|1[0-2])/\d\d?/\d{4} \d\d?:\d\d";
    Local "%d/%m/%Y %H:%M" r"\d\d?/(?:0?[1-9]|1[0-2])/\d{4} \d\d?:\d\d";
    Local "rfc3339" r"\d{4}-\d\d-\d\d";
    Local "%Y/%m/%d" r"\d{4}/\d\d?/\d\d?";
    Local "%d.%m.%Y" r"\d\d?\.\d\d?\.\d{4}";
    Local "%m/%d/%Y" r"(?:0?[1-9]|1[0-2])/\d\d?/\d{4}";
    Local "%d/%m/%Y" r"\d\d?/(?:0?[1-9]|1[0-2])/\d{4}";
    Absolute "epoch_micros" r"1\d{15}";
    Absolute "epoch_millis" r"1\d{12}";
    Absolute "epoch_seconds" r"1\d{9}(?:\.\d+)?";
};

/// Syslog's, which has no year.
pub const YEARLESS: &str = r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d";

/// The spelling that most of some texts have.
pub struct Finding {
    pub spelling: &'static Spelling,
    pub count: usize,
    /// Another reading of the same texts: days and months could be either way round.
    rival: Option<&'static Spelling>,
}

/// `frame` makes a whole pattern of a spelling's.
pub fn commonest(texts: &[&str], frame: impl Fn(&str) -> String) -> Option<Finding> {
    let count = |spelling: &Spelling| matching(texts, &frame(spelling.pattern));
    let counts: Vec<_> = SPELLINGS.iter().map(|spelling| (spelling, count(spelling))).collect();
    let most = counts.iter().map(|(_, count)| *count).max().filter(|most| *most > 0)?;
    // A garbled line or two must not make the date alone win over the date with its time.
    let (spelling, count) = *counts.iter().find(|(_, count)| *count * 10 >= most * 9)?;
    let swapped = |other: &&(&Spelling, usize)| {
        spelling.format.starts_with("%m/%d") && other.0.format == spelling.format.replace("%m/%d", "%d/%m")
    };
    Some(match counts.iter().find(swapped) {
        Some(&(other, more)) if more > count => Finding { spelling: other, count: more, rival: None },
        other => {
            Finding { spelling, count, rival: other.filter(|other| other.1 == count).map(|other| other.0) }
        }
    })
}

pub fn matching(texts: &[&str], pattern: &str) -> usize {
    // With ASCII digits alone, it compiles many times faster.
    let pattern = Regex::new(&pattern.replace(r"\d", "[0-9]")).expect("made of fixed patterns");
    texts.iter().filter(|text| pattern.is_match(text)).count()
}

impl Finding {
    pub fn is_epoch(&self) -> bool {
        self.spelling.format.starts_with("epoch")
    }

    pub fn has_clock(&self) -> bool {
        self.is_epoch() || self.spelling.pattern.contains(':')
    }

    /// Makes `field` the guess's time, or says why not.
    pub fn give_to(&self, guess: &mut super::Guess, field: &str) {
        let key = |spelling: &Spelling| match spelling.format {
            "rfc3339" => format!("time = {{ field = {} }}", quote(field)),
            format => format!("time = {{ field = {}, format = {} }}", quote(field), quote(format)),
        };
        match self.rival {
            Some(rival) => guess.notes.push(format!(
                "the dates could have the month or the day first; add `timezone` and either {} or {}",
                key(self.spelling),
                key(rival)
            )),
            None => {
                guess.keys.push(key(self.spelling));
                guess.time = Some(self.spelling.time);
            }
        }
    }
}
