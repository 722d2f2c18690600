//! Reads times. Neither the clock, `TZ`, the locale nor the machine's zone files have any say.
//!
//! In the hour that a clock change repeats, a time with no offset is the earlier of its two instants.
//! In the hour that one skips, it is read with the offset from before the change: 02:30 becomes 03:30.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

use crate::row::{FieldId, Moment};
use crate::scan::is_same;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    /// `14/Mar/2026:18:05:00 +0000`.
    CommonLog,
    Rfc3339,
    /// A count since 1970 of units of this many nanoseconds.
    Epoch(i64),
    Strftime(String),
}

pub const COMMON_LOG_LENGTH: usize = 26;
const COMMON_LOG: &str = "%d/%b/%Y:%H:%M:%S %z";
const EPOCH_UNITS: [(&str, i64); 3] =
    [("epoch_seconds", 1_000_000_000), ("epoch_millis", 1_000_000), ("epoch_micros", 1_000)];

impl TimeFormat {
    pub fn parse(format: &str) -> Result<Self, String> {
        if let Some((_, unit)) = EPOCH_UNITS.iter().find(|(name, _)| *name == format) {
            return Ok(Self::Epoch(*unit));
        }
        match format {
            "rfc3339" => Ok(Self::Rfc3339),
            COMMON_LOG => Ok(Self::CommonLog),
            _ if format.contains('%') => try_out(format).map(|_| Self::Strftime(format.to_owned())),
            _ => Err(format!(
                "{format:?} is not rfc3339, epoch_seconds, epoch_millis, epoch_micros \
                 or a strftime format such as \"%Y-%m-%d %H:%M:%S\""
            )),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::CommonLog => COMMON_LOG,
            Self::Rfc3339 => "rfc3339",
            Self::Epoch(unit) => {
                EPOCH_UNITS.iter().find(|known| known.1 == *unit).map_or("", |known| known.0)
            }
            Self::Strftime(format) => format,
        }
    }

    fn needs_zone(&self) -> bool {
        matches!(self, Self::Strftime(format)
            if try_out(format).is_ok_and(|time| time.offset().is_none() && time.timestamp().is_none()))
    }

    /// The time in `text`, if that differs only in its seconds from `known`, which gave `moment`.
    #[inline]
    fn in_same_minute(&self, text: &[u8], known: &[u8], moment: &Moment) -> Option<Moment> {
        // Since 1973, every zone has changed its offset only on the minute.
        const YEAR_1973: i64 = 94_694_400;
        let ((rest, second, nanosecond), (known_rest, known_second, _)) =
            (self.seconds(text)?, self.seconds(known)?);
        let instant = moment.instant.as_second();
        if rest != known_rest || known_second != moment.local.second() || instant < YEAR_1973 {
            return None;
        }
        let time = Time::new(moment.local.hour(), moment.local.minute(), second, nanosecond).ok()?;
        let mut near = Moment { local: moment.day().to_datetime(time), ..*moment };
        near.instant = Timestamp::new(instant + i64::from(second - known_second), nanosecond).ok()?;
        near.text[17..].copy_from_slice(&[b'0' + second as u8 / 10, b'0' + second as u8 % 10]);
        Some(near)
    }

    /// Cuts the seconds out of a time: the text on either side of them, the second and the nanosecond.
    #[inline(always)]
    fn seconds<'a>(&self, text: &'a [u8]) -> Option<([&'a [u8]; 2], i8, i32)> {
        let (before, after) = match self {
            Self::CommonLog if text.len() == COMMON_LOG_LENGTH && text[17] == b':' => text.split_at(18),
            Self::Rfc3339 if matches!(text.get(13..17)?, [b':', b'0'..=b'9', _, b':']) && text[7] == b'-' => {
                text.split_at(17)
            }
            _ => return None,
        };
        let (&[tens, ones], mut after) = after.split_first_chunk()?;
        let mut nanosecond = 0;
        if let (Self::Rfc3339, [b'.' | b',', fraction @ ..]) = (self, after) {
            let digits = fraction.iter().take(9).take_while(|byte| byte.is_ascii_digit()).count();
            let value = fraction[..digits].iter().fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0'));
            nanosecond = (digits > 0).then(|| value * 10_i32.pow(9 - digits as u32))?;
            after = &fraction[digits..];
        }
        Some(([before, after], two_digits(tens, ones)?, nanosecond))
    }

    /// `zone` is for a time with no offset.
    fn instant(&self, text: &str, zone: Option<&TimeZone>) -> Option<Timestamp> {
        let (local, offset) = match self {
            Self::CommonLog => common_log(text.as_bytes())?,
            Self::Rfc3339 => rfc3339(text)?,
            Self::Epoch(unit) => return epoch(text, *unit),
            Self::Strftime(format) => {
                let time = BrokenDownTime::parse(format, text).ok()?;
                if let Some(instant) = time.timestamp() {
                    return Some(instant);
                }
                (time.to_datetime().ok()?, time.offset())
            }
        };
        match offset {
            Some(offset) => offset.to_timestamp(local).ok(),
            None => zone?.to_ambiguous_timestamp(local).compatible().ok(),
        }
    }
}

/// Writes a time in `format` and reads it back, which shows what the format holds.
fn try_out(format: &str) -> Result<BrokenDownTime, String> {
    let sample = Timestamp::constant(1_773_511_507, 123_456_789).to_zoned_datetime(TimeZone::UTC);
    let time = BrokenDownTime::from(&sample)
        .to_string(format)
        .and_then(|text| BrokenDownTime::parse(format, text))
        .map_err(|error| format!("{format:?} is not a format that can be read: {error}"))?;
    if time.iana_time_zone().is_some() {
        return Err(format!(
            "{format:?} reads a zone's name; leave that out of the field, and set `timezone`"
        ));
    }
    match time.to_datetime() {
        Err(error) if time.timestamp().is_none() => Err(format!(
            "{format:?} does not give a whole date ({error}); if the log lacks a part, \
             take it from `path_fields` or `fields`, as in `field = [\"year\", \"stamp\"]`"
        )),
        _ => Ok(time),
    }
}

/// Reads `14/Mar/2026`.
#[inline]
pub(super) fn common_log_date(text: &[u8; 11]) -> Option<Date> {
    const MONTHS: [[u8; 3]; 12] = [
        *b"jan", *b"feb", *b"mar", *b"apr", *b"may", *b"jun", *b"jul", *b"aug", *b"sep", *b"oct", *b"nov",
        *b"dec",
    ];
    let pair = |at: usize| two_digits(text[at], text[at + 1]);
    let (day, year) = (pair(0)?, i16::from(pair(7)?) * 100 + i16::from(pair(9)?));
    let name = [text[3], text[4], text[5]].map(|letter| letter.to_ascii_lowercase());
    let month = MONTHS.iter().position(|month| *month == name).filter(|_| [text[2], text[6]] == *b"//")?;
    Date::new(year, month as i8 + 1, day).ok()
}

fn common_log(text: &[u8]) -> Option<(DateTime, Option<Offset>)> {
    let text: &[u8; COMMON_LOG_LENGTH] = text.try_into().ok()?;
    if [text[11], text[14], text[17], text[20]] != *b"::: " {
        return None;
    }
    let pair = |at: usize| two_digits(text[at], text[at + 1]);
    // A leap second is read as the second before it.
    let second = pair(18).filter(|second| *second <= 60)?.min(59);
    let local =
        common_log_date(text.first_chunk()?)?.to_datetime(Time::new(pair(12)?, pair(15)?, second, 0).ok()?);
    let east = i32::from(pair(22)?) * 3600 + i32::from(pair(24).filter(|minutes| *minutes < 60)?) * 60;
    let offset = match text[21] {
        b'+' => east,
        b'-' => -east,
        _ => return None,
    };
    Some((local, Some(Offset::from_seconds(offset).ok()?)))
}

#[inline]
pub(super) fn two_digits(tens: u8, ones: u8) -> Option<i8> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| ((tens - b'0') * 10 + (ones - b'0')) as i8)
}

fn rfc3339(text: &str) -> Option<(DateTime, Option<Offset>)> {
    let pieces = jiff::fmt::temporal::Pieces::parse(text).ok()?;
    Some((pieces.date().to_datetime(pieces.time().unwrap_or_default()), pieces.to_numeric_offset()))
}

fn epoch(text: &str, unit: i64) -> Option<Timestamp> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut nanoseconds = i128::from(whole.parse::<u64>().ok()?) * i128::from(unit);
    let mut place = unit;
    for digit in fraction.chars() {
        place /= 10;
        nanoseconds += i128::from(digit.to_digit(10)?) * i128::from(place);
    }
    (nanoseconds <= Timestamp::MAX.as_nanosecond()).then(|| Timestamp::from_nanosecond(nanoseconds).ok())?
}

pub fn zone(name: &str) -> Result<TimeZone, String> {
    if name.eq_ignore_ascii_case("UTC") {
        return Ok(TimeZone::UTC);
    }
    let fixed = || BrokenDownTime::parse("%:z", name).ok()?.offset().map(TimeZone::fixed);
    let named = TimeZoneDatabase::bundled().get(name).ok().filter(|zone| !zone.is_unknown());
    named
        .or_else(fixed)
        .ok_or_else(|| format!("{name:?} is not a zone such as \"UTC\", \"Asia/Shanghai\" or \"+08:00\""))
}

/// The times that a row can hold, each with a slot of its own.
pub struct Clocks {
    pub zone: TimeZone,
    /// Without `timezone` the zone is UTC, but only for writing: no time is assumed to be in it.
    pub is_zone_set: bool,
    slots: Vec<(Vec<FieldId>, TimeFormat)>,
}

impl Clocks {
    pub fn new(zone: Option<TimeZone>) -> Self {
        Self { is_zone_set: zone.is_some(), zone: zone.unwrap_or(TimeZone::UTC), slots: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// The slot for the time in `fields`. The event time and its own field share one, and one reading.
    pub fn slot(&mut self, fields: &[FieldId], format: &TimeFormat) -> usize {
        let wanted = (fields.to_vec(), format.clone());
        self.slots.iter().position(|slot| *slot == wanted).unwrap_or_else(|| {
            self.slots.push(wanted);
            self.slots.len() - 1
        })
    }

    pub fn format(&self, slot: usize) -> &TimeFormat {
        &self.slots[slot].1
    }

    /// A format that cannot be read until `timezone` is set.
    pub fn lacking_zone(&self) -> Option<&TimeFormat> {
        self.slots.iter().map(|(_, format)| format).find(|format| !self.is_zone_set && format.needs_zone())
    }

    /// Sets `moment` to the time in `text`. `reading` is the text that `moment` came from.
    #[inline(always)]
    pub fn read(&self, slot: usize, text: &str, reading: &mut String, moment: &mut Moment) -> Option<()> {
        if !text.is_empty() && is_same(text.as_bytes(), reading.as_bytes()) {
            return Some(());
        }
        self.read_anew(slot, text, reading, moment)
    }

    #[inline(never)]
    fn read_anew(&self, slot: usize, text: &str, reading: &mut String, moment: &mut Moment) -> Option<()> {
        let format = self.format(slot);
        if let Some(near) = format.in_same_minute(text.as_bytes(), reading.as_bytes(), moment) {
            *moment = near;
        } else {
            let instant = format.instant(text.trim_ascii(), self.is_zone_set.then_some(&self.zone))?;
            *moment = Moment::new(instant, &self.zone)?;
        }
        text.clone_into(reading);
        Some(())
    }
}
