//! Lengths of time as people type them: `90m`, `1h30m`, `1.5h`, `2 days`.

use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, SpanRelativeTo, Timestamp};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "Value")]
pub struct Span(SignedDuration);

impl Span {
    pub const fn seconds(seconds: i64) -> Self {
        Span(SignedDuration::from_secs(seconds))
    }

    pub const fn minutes(minutes: i64) -> Self {
        Span::seconds(minutes * 60)
    }

    pub const fn hours(hours: i64) -> Self {
        Span::minutes(hours * 60)
    }

    /// Zero if `to` is the earlier.
    pub fn between(from: Timestamp, to: Timestamp) -> Self {
        Span(to.duration_since(from).max(SignedDuration::ZERO))
    }

    pub fn after(self, time: Timestamp) -> Timestamp {
        time.checked_add(self.0).unwrap_or(Timestamp::MAX)
    }

    pub fn before(self, time: Timestamp) -> Timestamp {
        time.checked_sub(self.0).unwrap_or(Timestamp::MIN)
    }

    pub fn as_seconds(self) -> i64 {
        self.0.as_secs()
    }

    pub fn as_std(self) -> std::time::Duration {
        self.0.unsigned_abs()
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let span = if lower == "0" { Ok(jiff::Span::new()) } else { lower.parse() };
        match span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
            Ok(duration) if !duration.is_negative() => Ok(Span(duration)),
            _ if lower.parse::<u64>().is_ok() => Err(format!("{text:?} has no unit; write {lower}m or {lower}h")),
            _ => Err(format!("{text:?} is no length of time; write it like 90m, 1h30m or 2d")),
        }
    }
}

/// People leave the quotes off a zero.
impl TryFrom<Value> for Span {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

/// The two largest units: `3d 4h`, `12m 5s`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.as_seconds();
        let units = [(total / 86_400, 'd'), (total / 3600 % 24, 'h'), (total / 60 % 60, 'm'), (total % 60, 's')];
        let largest = units.iter().skip_while(|(count, _)| *count == 0).take(2).filter(|(count, _)| *count > 0);
        let parts: Vec<_> = largest.map(|(count, unit)| format!("{count}{unit}")).collect();
        f.write_str(&if parts.is_empty() { "0s".into() } else { parts.join(" ") })
    }
}

/// A length of time, or `never`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Limit {
    After(Span),
    Never,
}

impl Limit {
    pub fn reached_at(self, start: Timestamp) -> Option<Timestamp> {
        match self {
            Limit::After(span) => Some(span.after(start)),
            Limit::Never => None,
        }
    }
}

impl TryFrom<Value> for Limit {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let never = value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case("never"));
        if never { Ok(Limit::Never) } else { value.try_into().map(Limit::After) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_ninety_minutes_agree() {
        for text in ["90m", "1h30m", "1H 30M", " 1.5h ", "90 minutes", "5400s", "PT90M"] {
            assert_eq!(text.parse(), Ok(Span::minutes(90)), "{text}");
        }
        assert_eq!("2d".parse::<Span>().unwrap().to_string(), "2d");
    }

    #[test]
    fn an_ambiguous_time_is_refused() {
        assert!("90".parse::<Span>().unwrap_err().contains("no unit"));
        assert!(["-1h", "1mo", "", "soon"].iter().all(|text| text.parse::<Span>().is_err()));
    }
}
