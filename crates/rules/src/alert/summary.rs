//! What a scan of everything covered. It is sent even when all is well, so that a quiet channel is known to work.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::drift::coverage::{LastScan, current_shards};
use crate::log::Trends;
use crate::overview::{Counts, Open};
use crate::{Cause, Location, Span, Summary, counted, shortened};

const BUCKETS_NAMED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    FirstScan,
    Weekly,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScanSummary {
    pub occasion: Occasion,
    /// The first ten.
    pub buckets: Vec<String>,
    pub bucket_count: usize,
    pub states: usize,
    pub resources: Summary,
    pub not_checked: Vec<NotChecked>,
    /// Apart from the acknowledged, and from what could not be checked.
    pub open_findings: usize,
    #[serde(default)]
    pub acknowledged_findings: usize,
    /// In a weekly summary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trends: Option<Trends>,
}

/// All that went unread for one cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotChecked {
    pub cause: Cause,
    pub states: usize,
    /// One of those states, and what was said of it.
    pub example: String,
    pub cure: String,
}

impl ScanSummary {
    pub fn of(occasion: Occasion, config: &Config, scans: Vec<LastScan>, open: &[Open]) -> Self {
        let mut by_state = BTreeMap::<Location, Vec<LastScan>>::new();
        scans.into_iter().for_each(|scan| by_state.entry(scan.state.clone()).or_default().push(scan));
        let mut resources = Summary::default();
        let mut unread = Vec::new();
        for (state, scans) in &by_state {
            for scan in current_shards(scans).0 {
                resources += scan.summary;
                unread.extend(scan.unread.iter().map(|one| one.finding(state)));
            }
        }
        let findings = || open.iter().map(|open| &open.finding);
        unread.extend(findings().filter(|one| matches!(one.cause, Some(Cause::Unlisted | Cause::Busy))).cloned());
        let causes: BTreeSet<_> = unread.iter().filter_map(|finding| finding.cause).collect();
        let not_checked = |cause: Cause| {
            let theirs = || unread.iter().filter(|finding| finding.cause == Some(cause));
            let example = theirs().next().map(|first| format!("{}: {}", first.state, first.message));
            NotChecked {
                cause,
                states: theirs().map(|finding| &finding.state).collect::<BTreeSet<_>>().len(),
                example: shortened(&example.unwrap_or_default(), 300),
                cure: cause.advice().into(),
            }
        };
        let counts = Counts::of(open);
        ScanSummary {
            occasion,
            buckets: config.buckets().take(BUCKETS_NAMED).map(Location::to_string).collect(),
            bucket_count: config.backends.len(),
            states: by_state.len(),
            resources,
            not_checked: causes.into_iter().map(not_checked).collect(),
            open_findings: counts.open.total(),
            acknowledged_findings: counts.acknowledged.total(),
            trends: None,
        }
    }

    pub fn title(&self) -> String {
        let states = counted(self.states, "state");
        let result = match (self.open_findings, self.not_checked.is_empty()) {
            (0, true) if self.states == 0 => "no states yet".into(),
            (0, true) if self.acknowledged_findings > 0 => {
                format!("{} in {states}", counted(self.acknowledged_findings, "acknowledged finding"))
            }
            (0, true) => format!("nothing found in {states}"),
            (0, false) => "not everything could be checked".into(),
            (open, _) => format!("{} in {states}", counted(open, "open finding")),
        };
        format!("{}: {result}", if self.occasion == Occasion::Weekly { "Weekly summary" } else { "First scan" })
    }
}

/// Half an interval early, or each summary would come one scan later than the last.
pub fn is_weekly_summary_due(last: Timestamp, scan_interval: Span, now: Timestamp) -> bool {
    Span::hours(7 * 24).after(last) <= Span::seconds(scan_interval.as_seconds() / 2).after(now)
}
