//! The overview's shape, and whether it is grounds for calm.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::timeline::Event;
use crate::finding::{Check, Silence};
use crate::{Finding, LockFacts, Outcome, Report, Span, Summary, counted};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Overview {
    pub time: Timestamp,
    pub summary: Summary,
    pub findings: Vec<Open>,
    pub states: Vec<StateRow>,
    /// Why having no finding would not mean that all is well, in sentences.
    pub doubts: Vec<String>,
    pub mutes: Vec<Silence>,
    /// When each function last finished a scheduled run.
    pub last_runs: BTreeMap<String, Timestamp>,
    /// CloudTrail records that named nothing in any state.
    pub unmatched_records: u64,
    /// The routes that have not got all their alerts.
    pub undelivered: Vec<Undelivered>,
    pub timeline: Vec<Event>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Undelivered {
    pub route: String,
    /// These are tried again.
    pub waiting: usize,
    /// The route takes other alerts and refuses these. They are in the dead-letter queue.
    pub refused: usize,
    /// What the last attempt ran into.
    pub problem: Option<String>,
}

impl Undelivered {
    pub fn in_words(&self) -> String {
        let mut parts = Vec::new();
        if self.waiting > 0 {
            parts.push(format!("{} waiting", counted(self.waiting, "alert")));
        }
        if self.refused > 0 {
            parts.push(format!("{} refused, and kept in the dead-letter queue", counted(self.refused, "alert")));
        }
        let problem = self.problem.as_ref().map(|problem| format!(" Last error: {problem}.")).unwrap_or_default();
        format!("Not delivered to {}: {}.{problem}", self.route, parts.join("; "))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Open {
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(skip)]
    pub check: Check,
    pub since: Timestamp,
    pub acknowledged: Option<Silence>,
    pub deferred: Option<Silence>,
    pub deferred_until: Option<Timestamp>,
}

impl Open {
    /// A deferred finding is counted, since nobody has decided on it.
    pub fn is_counted(&self) -> bool {
        self.finding.is_counted() && self.acknowledged.is_none()
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct StateRow {
    pub state: String,
    pub owner: Option<String>,
    pub serial: Option<u64>,
    pub last_check: Option<Timestamp>,
    pub last_scan: Option<Timestamp>,
    /// `None` where there is only a lock, and no state yet.
    pub scanned: Option<Scanned>,
    pub coverage: Summary,
    /// Findings that nobody has acknowledged, apart from what could not be checked.
    pub open: usize,
    pub lock: Option<LockFacts>,
    pub muted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scanned {
    OnTime,
    Never,
    /// Some of its shards have no scan.
    Partly,
    Overdue,
}

impl Overview {
    /// What still needs someone's attention.
    pub fn unacknowledged(&self) -> Report {
        let open = self.findings.iter().filter(|open| open.acknowledged.is_none());
        Report {
            summary: Summary { unchecked: 0, ..self.summary },
            findings: open.map(|open| open.finding.clone()).collect(),
        }
    }

    /// Clean only if nothing is open, and everything has been looked at lately.
    pub fn outcome(&self) -> Outcome {
        match self.unacknowledged().outcome() {
            Outcome::Clean if !self.doubts.is_empty() => Outcome::Unchecked,
            outcome => outcome,
        }
    }

    pub fn ago(&self, time: Option<Timestamp>) -> String {
        time.map_or("never".into(), |time| format!("{} ago", Span::between(time, self.time)))
    }

    /// What share was read, and when. `None` if no state has been scanned.
    pub fn coverage(&self) -> Option<String> {
        let oldest = self.states.iter().filter_map(|row| row.last_scan).min()?;
        let scanned = self.states.iter().filter(|row| row.last_scan.is_some()).count();
        let states = counted(self.states.iter().filter(|row| row.scanned.is_some()).count(), "state");
        let checked = self.summary.checked;
        let all = self.summary.checked + self.summary.unchecked;
        let share = (checked * 100).checked_div(all).map(|percent| format!(" ({percent}%)")).unwrap_or_default();
        Some(format!(
            "Scanned {scanned} of {states}, and read {checked} of their {}{share}. The oldest scan was {}.",
            counted(all, "resource"),
            self.ago(Some(oldest))
        ))
    }
}

impl StateRow {
    /// When it was last scanned, and what is wrong with that.
    pub fn scan_text(&self, overview: &Overview) -> String {
        let ago = overview.ago(self.last_scan);
        match self.scanned {
            Some(Scanned::Overdue) => format!("{ago} (overdue)"),
            Some(Scanned::Partly) => format!("{ago} (in part)"),
            Some(Scanned::OnTime | Scanned::Never) => ago,
            None => "-".into(),
        }
    }
}
