//! When a page opens and closes. An alert opens it. It closes by its finding's record, since many findings end with no
//! alert: a lock goes away, a state is torn down, someone acknowledges.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::finding::{FindingRecord, Silences};
use crate::{Finding, Kind, Severity};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Page {
    /// What the paging service knows it by.
    pub key: String,
    /// The finding that it now stands for.
    pub finding: Finding,
    /// When it was last alerted.
    pub at: Timestamp,
    pub sent: bool,
    /// The last alert told of its end.
    pub ended: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PageStep {
    Open,
    /// Nothing that we see will end it, so a person resolves it.
    OpenAndForget,
    Keep,
    /// Its finding goes on under another id, with no alert of its own.
    Follow(Box<Finding>),
    /// Also for one that seems unsent: the reply to its opening may have been lost.
    Close,
}

impl Page {
    /// `None` for what `drift-revert` says, since the drift itself has the page.
    pub fn of(deployment: &str, finding: &Finding, at: Timestamp) -> Option<Self> {
        // An alarm has a name and no id.
        let name = finding.address.as_ref().filter(|_| finding.id.is_empty()).unwrap_or(&finding.id);
        let key = format!("tfwarden/{deployment}/{name}");
        let ended = finding.is_good_news() || finding.alerted_as.is_some();
        let pages = finding.revert.is_none() && finding.kind != Kind::TestAlert;
        pages.then(|| Page { key, finding: finding.clone(), at, sent: false, ended })
    }

    /// `open` has every open finding. `least` is the lowest severity that the destination takes.
    pub fn next(
        &self,
        record: Option<&FindingRecord>,
        open: &[FindingRecord],
        silences: &Silences,
        least: Severity,
        now: Timestamp,
    ) -> PageStep {
        let needs_someone = |record: &FindingRecord| {
            record.is_open() && record.finding.severity >= least && silences.keeping_quiet(record, now).is_none()
        };
        let open_once = if self.sent { PageStep::Keep } else { PageStep::Open };
        let is_notice = matches!(self.finding.kind, Kind::DriftUndone | Kind::LockReaped | Kind::ResourcesMoved);
        match record {
            _ if (is_notice || self.finding.id.is_empty()) && !self.ended => PageStep::OpenAndForget,
            Some(record) if needs_someone(record) => open_once,
            Some(record) => match open.iter().find(|other| carries_on(record, other) && needs_someone(other)) {
                Some(successor) => PageStep::Follow(Box::new(successor.finding.clone())),
                None => PageStep::Close,
            },
            None if self.ended || self.is_past_keeping(now) => PageStep::Close,
            None => open_once,
        }
    }

    /// The table drops a finding about a version after 30 days.
    fn is_past_keeping(&self, now: Timestamp) -> bool {
        crate::Span::hours(24 * 29).after(self.at) < now
    }
}

/// Part of the drift was undone, or its resource moved to another state.
fn carries_on(closed: &FindingRecord, other: &FindingRecord) -> bool {
    let was_alerted_itself =
        other.finding.state == closed.finding.state && other.alerts.is_some_and(|alerts| alerts.count > 0);
    !closed.is_open()
        && closed.object.is_some()
        && other.object == closed.object
        && other.finding.is_drift()
        && !was_alerted_itself
}
