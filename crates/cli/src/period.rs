//! The ends of a period as people type them: a length of time ago, a date, or a time. With no offset, that is UTC.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use rules::Span;

pub fn start(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    let ago = || text.parse::<Span>().ok().map(|span| span.before(Timestamp::now()));
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let time = text.parse().ok().or_else(in_utc).or_else(ago);
    time.ok_or_else(|| "write it like 7d, 2026-01-31 or 2026-01-31T14:00:00Z".into())
}

/// A date takes in the whole of that day.
pub fn end(text: &str) -> Result<Timestamp, String> {
    let is_a_date = text.trim().parse::<DateTime>().is_ok() && !text.trim().contains([' ', 'T', 't']);
    start(text).map(|time| if is_a_date { Span::hours(24).after(time) } else { time })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_is_read_as_people_type_it() {
        let read = |text| [start(text), end(text)].map(|time| time.unwrap().to_string());
        assert_eq!(read(" 2026-01-31 "), ["2026-01-31T00:00:00Z", "2026-02-01T00:00:00Z"]);
        assert_eq!(read("2026-01-31 14:00"), ["2026-01-31T14:00:00Z"; 2]);
        assert_eq!(read("2026-01-31t14:00:00+02:00"), ["2026-01-31T12:00:00Z"; 2]);
        assert_eq!(Span::between(start("1H30M").unwrap(), Timestamp::now()).as_seconds() / 60, 90);
        assert!(start("01/02/2026").is_err() && start("7").is_err());
    }
}
