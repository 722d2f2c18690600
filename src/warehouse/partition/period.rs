//! What the strftime directives in a folder's name say about time.
//!
//! A period may be longer than the folder's rows need, never shorter: a marker may be late, not early.

use jiff::civil::{Date, DateTime, ISOWeekDate, Weekday, datetime};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::{Span, ToSpan};

/// A Monday whose every number is as short as it can be.
const EARLY: DateTime = datetime(2001, 1, 1, 1, 0, 0, 0);
/// A time whose every number is as long as it can be.
const LATE: DateTime = datetime(2026, 12, 23, 23, 59, 59, 0);

fn print(format: &str, time: DateTime) -> String {
    BrokenDownTime::from(time).to_string(format).unwrap_or_default()
}

/// The shortest unit of time whose passing changes what `format` prints.
pub fn finest_unit(format: &str) -> &'static str {
    let steps = [
        ("second", 1.second()),
        ("minute", 1.minute()),
        ("hour", 12.hours()),
        ("day", 1.day()),
        ("week", 1.week()),
        ("month", 6.months()),
    ];
    let changes = |step: &Span| print(format, EARLY.saturating_add(*step)) != print(format, EARLY);
    steps.iter().find(|(_, step)| changes(step)).map_or("year", |(unit, _)| unit)
}

/// A regular expression, with no groups, for what one directive prints.
pub fn pattern(directive: &str) -> String {
    let (early, late) = (print(directive, EARLY), print(directive, LATE));
    if late.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        "[A-Za-z]+".to_owned()
    } else if late.bytes().all(|byte| byte.is_ascii_digit()) {
        format!("[ 0-9]{{{},{}}}", early.len().min(late.len()), late.len())
    } else {
        format!(".{{{},{}}}", early.len().min(late.len()), early.len().max(late.len()))
    }
}

/// The period that `readings`, each a directive with what it printed, fix together.
pub fn fixed_by<'a>(readings: impl Iterator<Item = (&'a str, &'a str)>) -> Option<(DateTime, DateTime)> {
    let (directives, texts): (Vec<_>, Vec<_>) = readings.unzip();
    let time = BrokenDownTime::parse(directives.join("|"), texts.join("|")).ok()?;
    let on_twelve_hour_clock = directives.iter().any(|directive| directive.ends_with(['I', 'l']));
    let hour = time.hour().filter(|_| !on_twelve_hour_clock || time.meridiem().is_some());
    let (start, length) = match (time.to_date(), hour, time.minute(), time.second()) {
        (Ok(day), Some(hour), Some(minute), Some(second)) => (day.at(hour, minute, second, 0), 1.second()),
        (Ok(day), Some(hour), Some(minute), None) => (day.at(hour, minute, 0, 0), 1.minute()),
        (Ok(day), Some(hour), None, _) => (day.at(hour, 0, 0, 0), 1.hour()),
        (Ok(day), None, ..) => (day.into(), 1.day()),
        (Err(_), ..) => longer_than_a_day(&time).map(|(day, length)| (day.into(), length))?,
    };
    Some((start, start.checked_add(length).ok()?))
}

fn longer_than_a_day(time: &BrokenDownTime) -> Option<(Date, Span)> {
    if let (Some(year), Some(week)) = (time.iso_week_year(), time.iso_week()) {
        return Some((ISOWeekDate::new(year, week, Weekday::Monday).ok()?.date(), 1.week()));
    }
    match (time.year()?, time.month(), time.day()) {
        // A whole date that does not exist.
        (_, Some(_), Some(_)) => None,
        (year, Some(month), None) => Some((Date::new(year, month, 1).ok()?, 1.month())),
        (year, None, _) => Some((Date::new(year, 1, 1).ok()?, 1.year())),
    }
}
