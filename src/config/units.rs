//! Durations and sizes as a configuration spells them.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

/// `"90s"`, `"5m"`, `"7d"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval(pub Duration);

/// Longer than anything meant, and short enough to add to any clock.
const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);

impl std::str::FromStr for Interval {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(text) {
            Ok(duration) if duration <= LONGEST => Ok(Self(duration)),
            Ok(_) => Err(format!("{text:?} is over 100 years")),
            Err(_) if text.starts_with('-') => Err(format!("{text:?} is below zero")),
            Err(error) => Err(format!("{text:?} is not a duration such as \"5m\" or \"7d\": {error}")),
        }
    }
}

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(input)? {
            toml::Value::String(text) => text.parse().map_err(de::Error::custom),
            other => {
                Err(de::Error::custom(format!("{other} needs a unit and quotes, as in \"5m\" or \"7d\"")))
            }
        }
    }
}

/// A number of bytes above zero: `4096`, `"16MiB"`, `"50 MB"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(input)?;
        let bytes = match &value {
            toml::Value::Integer(bytes) => u64::try_from(*bytes).ok(),
            toml::Value::String(text) => parse_size(text),
            _ => None,
        };
        bytes.filter(|bytes| *bytes > 0).map(Self).ok_or_else(|| {
            de::Error::custom(format!(
                "{value} is not a size above zero and under 16 EiB, such as 4096 or \"16MiB\""
            ))
        })
    }
}

fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let scale = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        _ => return None,
    };
    number.parse::<u64>().ok()?.checked_mul(scale)
}
