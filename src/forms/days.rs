//! DATE and DATE..DATE as the command line spells them.

use std::ops::RangeInclusive;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::refuse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Days(Day, Day);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Day {
    Fixed(Date),
    Today,
    Yesterday,
}

impl std::str::FromStr for Days {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        Ok(Self(Day::parse(first)?, Day::parse(last)?))
    }
}

impl Days {
    pub fn in_zone(self, zone: &TimeZone, now: Timestamp) -> Result<RangeInclusive<Date>> {
        let today = zone.to_datetime(now).date();
        let date = |day| match day {
            Day::Fixed(date) => Ok(date),
            Day::Today => Ok(today),
            Day::Yesterday => today.yesterday(),
        };
        let (first, last) = (date(self.0)?, date(self.1)?);
        if first > last {
            refuse!("{first}..{last} ends before it begins");
        }
        Ok(first..=last)
    }
}

/// As the command line takes them.
pub fn spell(days: &RangeInclusive<Date>) -> String {
    if days.start() == days.end() {
        days.start().to_string()
    } else {
        format!("{}..{}", days.start(), days.end())
    }
}

impl Day {
    fn parse(text: &str) -> Result<Self, String> {
        // The year comes first and in full, so that no spelling can be read in two ways.
        let has_year = text.bytes().take_while(u8::is_ascii_digit).count();
        let format = match (text.to_ascii_lowercase().as_str(), has_year) {
            ("today", _) => return Ok(Day::Today),
            ("yesterday", _) => return Ok(Day::Yesterday),
            (_, 8) => "%Y%m%d",
            (_, 4) if text.contains('/') => "%Y/%m/%d",
            (_, 4) => "%Y-%m-%d",
            _ => "",
        };
        let date = Date::strptime(format, text).map(Day::Fixed);
        date.map_err(|_| {
            format!("{text:?} is not a day such as 2026-03-14, 20260314, 2026/03/14, today or yesterday")
        })
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    fn resolve(text: &str, zone: &str) -> Result<RangeInclusive<Date>> {
        let days: Days = text.parse().map_err(anyhow::Error::msg)?;
        days.in_zone(&TimeZone::get(zone)?, "2026-03-14T20:00:00Z".parse()?)
    }

    #[test]
    fn every_spelling_names_the_same_day_in_the_pipelines_zone() {
        let day = date(2026, 3, 14);
        for text in ["2026-03-14", "20260314", "2026/03/14", "2026-3-14", "today", "Today"] {
            assert_eq!(resolve(text, "UTC").unwrap(), day..=day, "{text}");
        }
        assert_eq!(resolve("yesterday", "Asia/Shanghai").unwrap(), day..=day);
        assert_eq!(resolve("20260301..today", "UTC").unwrap(), date(2026, 3, 1)..=day);
    }

    #[test]
    fn doubtful_days_are_refused() {
        for text in
            ["01/02/2026", "26-03-14", "2026-02-30", "2026031", "", "2026-03-14..", "today..yesterday"]
        {
            assert!(resolve(text, "UTC").is_err(), "{text}");
        }
    }
}
