//! Turns days and folders into spans of time, and says at which moments a host may end a claim.

use std::ops::RangeInclusive;

use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Timestamp, ToSpan};

use super::spans::{ALL_TIME, Span, common};
use crate::pipeline::plan::Plan;
use crate::warehouse::partition::{Partitioning, finest_unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Second,
    Minute,
    Hour,
    Day,
    Month,
}

impl Step {
    fn of(unit: &str) -> Self {
        match unit {
            "second" => Self::Second,
            "minute" => Self::Minute,
            "hour" => Self::Hour,
            "day" => Self::Day,
            _ => Self::Month,
        }
    }
}

pub struct Calendar {
    zone: TimeZone,
    partitioning: Partitioning,
    step: Step,
}

impl Calendar {
    pub fn new(plan: &Plan, partitioning: &Partitioning) -> Self {
        // Rows dated by the day all say midnight, though they are written until the next one.
        let format = plan.config.transform.time.as_ref().and_then(|time| time.format.as_deref());
        let precision =
            format.filter(|format| format.contains('%')).map(|format| Step::of(finest_unit(format)));
        let step =
            Step::of(partitioning.finest_unit()).min(Step::Hour).max(precision.unwrap_or(Step::Second));
        Self { zone: plan.transform.zone().clone(), partitioning: partitioning.clone(), step }
    }

    /// The last moment up to `time` at which a claim may end.
    pub fn floor(&self, time: Timestamp) -> Timestamp {
        let local = self.zone.to_datetime(time);
        let (day, hour, minute) = (local.date(), local.hour(), local.minute());
        let floor = match self.step {
            Step::Second => day.at(hour, minute, local.second(), 0),
            Step::Minute => day.at(hour, minute, 0, 0),
            Step::Hour => day.at(hour, 0, 0, 0),
            Step::Day => day.into(),
            Step::Month => day.first_of_month().into(),
        };
        start_of(&self.zone, floor).min(time)
    }

    pub fn day_of(&self, time: Timestamp) -> Date {
        self.zone.to_datetime(time).date()
    }

    pub fn day(&self, day: Date) -> Span {
        self.days(&(day..=day))
    }

    pub fn days(&self, days: &RangeInclusive<Date>) -> Span {
        span_of_days(&self.zone, days)
    }

    /// `None` for a folder that fixes no period.
    pub fn period(&self, folder: &str) -> Option<Span> {
        self.partitioning.period(folder).map(|period| span_of(&self.zone, period))
    }

    /// The time of all the rows in or under `folder`.
    pub fn period_under(&self, folder: &str) -> Span {
        self.partitioning.period_under(folder).map_or(ALL_TIME, |period| span_of(&self.zone, period))
    }

    /// The time of the rows of `day` in `folder`.
    pub fn slice(&self, folder: &str, day: Date) -> Span {
        common(&self.period(folder).unwrap_or(ALL_TIME), &self.day(day))
    }

    pub fn depth(&self) -> usize {
        self.partitioning.depth()
    }
}

pub fn span_of_days(zone: &TimeZone, days: &RangeInclusive<Date>) -> Span {
    span_of(zone, ((*days.start()).into(), days.end().saturating_add(1.day()).into()))
}

/// From the first moment that the clock shows a time in the period, to the end of the last.
fn span_of(zone: &TimeZone, (start, end): (DateTime, DateTime)) -> Span {
    let last_second = zone.to_ambiguous_timestamp(end.saturating_sub(1.second()));
    let end = match (last_second.offset(), last_second.later()) {
        (AmbiguousOffset::Fold { .. }, Ok(repeated)) => {
            repeated.saturating_add(1.second()).unwrap_or(repeated)
        }
        _ => start_of(zone, end),
    };
    start_of(zone, start)..end
}

fn start_of(zone: &TimeZone, local: DateTime) -> Timestamp {
    let beyond = if local.year() < 1 { ALL_TIME.start } else { ALL_TIME.end };
    zone.to_timestamp(local).unwrap_or(beyond).clamp(ALL_TIME.start, ALL_TIME.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_that_the_clock_repeats_ends_after_its_second_pass() {
        for (zone, start, end, from, to) in [
            ("America/New_York", "2026-11-01T00", "2026-11-01T01", "2026-11-01T04Z", "2026-11-01T05Z"),
            ("America/New_York", "2026-11-01T01", "2026-11-01T02", "2026-11-01T05Z", "2026-11-01T07Z"),
            (
                "America/New_York",
                "2026-11-01T01:10",
                "2026-11-01T01:11",
                "2026-11-01T05:10Z",
                "2026-11-01T06:11Z",
            ),
            ("America/New_York", "2026-03-08T01", "2026-03-08T02", "2026-03-08T06Z", "2026-03-08T07Z"),
            ("America/Santiago", "2026-04-04", "2026-04-05", "2026-04-04T03Z", "2026-04-05T04Z"),
            ("America/Santiago", "2026-09-06", "2026-09-07", "2026-09-06T04Z", "2026-09-07T03Z"),
            ("America/Havana", "2026-10-31", "2026-11-01", "2026-10-31T04Z", "2026-11-01T04Z"),
        ] {
            let period = (start.parse().unwrap(), end.parse().unwrap());
            let span = span_of(&TimeZone::get(zone).unwrap(), period);
            assert_eq!(span, from.parse().unwrap()..to.parse().unwrap(), "{zone} {start}");
        }
        assert_eq!(span_of_days(&TimeZone::UTC, &(Date::MIN..=Date::MAX)), ALL_TIME);
    }
}
