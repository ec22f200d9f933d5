//! Whether a schedule runs, and whether a CloudTrail feed is alive.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Span;
use crate::plan::cache::HEARTBEAT_GAP;

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub enabled: bool,
    pub changed: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScheduleFault {
    Missing,
    Disabled,
    /// No run has finished for this long.
    Overdue(Span),
}

/// As with the alarms, three runs in a row must be missing.
pub fn schedule_fault(
    schedule: Option<Schedule>,
    every: Span,
    last_run: Option<Timestamp>,
    now: Timestamp,
) -> Option<ScheduleFault> {
    let Some(Schedule { enabled, changed }) = schedule else { return Some(ScheduleFault::Missing) };
    let quiet = Span::between(last_run.map_or(changed, |last| last.max(changed)), now);
    match enabled {
        false => Some(ScheduleFault::Disabled),
        true => {
            (quiet.as_seconds() > 3 * every.max(Span::minutes(5)).as_seconds()).then_some(ScheduleFault::Overdue(quiet))
        }
    }
}

/// Records from one account and region have kept coming since `from`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FeedHealth {
    pub account: String,
    pub region: String,
    pub from: Timestamp,
    pub last: Timestamp,
}

impl FeedHealth {
    pub fn is_alive(&self, now: Timestamp) -> bool {
        HEARTBEAT_GAP.after(self.last) >= now
    }

    /// A feed that has been quiet for a week is taken to have been removed.
    pub fn is_forgotten(&self, now: Timestamp) -> bool {
        Span::hours(7 * 24).after(self.last) < now
    }
}

/// Names each feed that has stopped, and each account in `expected` that has none.
pub fn silent_feeds(feeds: &[FeedHealth], expected: &[String], now: Timestamp) -> Vec<String> {
    let known = || feeds.iter().filter(|feed| !feed.is_forgotten(now));
    let stopped = known()
        .filter(|feed| !feed.is_alive(now))
        .map(|feed| format!("{} in {}, for {}", feed.account, feed.region, Span::between(feed.last, now)));
    let unheard = expected.iter().filter(|account| !known().any(|feed| feed.account == **account));
    stopped.chain(unheard.cloned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minutes: i64) -> Timestamp {
        Span::minutes(minutes).after(Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn a_schedule_is_overdue_after_three_runs_counted_from_its_last_run_or_change() {
        let schedule = |enabled| Some(Schedule { enabled, changed: at(100) });
        let fault =
            |schedule, last: Option<i64>, now| schedule_fault(schedule, Span::minutes(15), last.map(at), at(now));
        assert_eq!([fault(schedule(true), None, 145), fault(schedule(true), Some(0), 145)], [None, None]);
        assert_eq!(fault(schedule(true), Some(200), 246), Some(ScheduleFault::Overdue(Span::minutes(46))));
        assert_eq!(fault(schedule(false), Some(200), 200), Some(ScheduleFault::Disabled));
        assert_eq!(fault(None, Some(200), 200), Some(ScheduleFault::Missing));
    }

    #[test]
    fn a_feed_is_silent_if_it_stopped_lately_or_its_account_was_never_heard() {
        let feed = |account: &str, last| FeedHealth {
            account: account.into(),
            region: "r".into(),
            from: at(0),
            last: at(last),
        };
        let feeds = [feed("alive", 19_990), feed("stopped", 19_940), feed("removed", 0)];
        assert_eq!(silent_feeds(&feeds, &["alive".into(), "new".into()], at(20_000)), ["stopped in r, for 1h", "new"]);
    }
}
