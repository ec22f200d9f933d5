//! An alert, and the silences that keep one from being sent.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Finding, Globs, Kind, Location, Severity, Status, counted};

/// The message on the JSON topic. `docs/alert.schema.json` describes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Alert {
    pub schema: u32,
    /// A repeated alert has the same id.
    pub id: String,
    pub time: Timestamp,
    pub title: String,
    pub severity: Severity,
    pub states: Vec<String>,
    pub owners: Vec<String>,
    pub findings: Vec<Finding>,
    /// Findings that did not fit. `tfwarden status` lists them.
    pub omitted: usize,
}

/// SNS takes 256 KB, attributes included.
const MAX_FINDING_BYTES: usize = 180_000;
const MAX_NAMED: usize = 40;
const DIGEST: &str = "First scan: ";

impl Alert {
    pub fn new(id: String, time: Timestamp, digest: bool, mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(urgency);
        let states: BTreeSet<_> = findings.iter().map(|finding| finding.state.clone()).collect();
        let owners: BTreeSet<_> = findings.iter().filter_map(|finding| finding.owner.clone()).collect();
        let title = format!("{}{}", if digest { DIGEST } else { "" }, title(&findings, &states));
        let severity = findings.iter().map(|finding| finding.severity).max().unwrap_or(Severity::Info);
        let total = findings.len();
        let findings = those_that_fit(findings);
        let named = |names: BTreeSet<String>| names.into_iter().take(MAX_NAMED).collect();
        let omitted = total - findings.len();
        Alert { schema: 1, id, time, title, severity, states: named(states), owners: named(owners), findings, omitted }
    }

    /// The same alert, for someone who wants only some of its findings. `None` if they want none.
    pub fn narrowed(&self, wanted: impl Fn(&Finding) -> bool) -> Option<Alert> {
        let findings: Vec<_> = self.findings.iter().filter(|finding| wanted(finding)).cloned().collect();
        match findings.len() {
            0 => None,
            all if all == self.findings.len() => Some(self.clone()),
            _ => Some(Alert {
                omitted: self.omitted,
                ..Alert::new(self.id.clone(), self.time, self.title.starts_with(DIGEST), findings)
            }),
        }
    }
}

/// Among findings of one severity the states take turns, so that one with thousands crowds out no other team's.
fn those_that_fit(findings: Vec<Finding>) -> Vec<Finding> {
    let mut turns = BTreeMap::<String, usize>::new();
    let mut ranked: Vec<_> = findings.into_iter().enumerate().collect();
    ranked.sort_by_cached_key(|(_, finding)| {
        let turn = turns.entry(finding.state.clone()).or_default();
        *turn += 1;
        (urgency(finding), *turn)
    });
    let mut bytes = 0;
    ranked.retain(|(_, finding)| {
        bytes += serde_json::to_string(finding).map_or(0, |json| json.len());
        bytes <= MAX_FINDING_BYTES
    });
    ranked.sort_by_key(|(position, _)| *position);
    ranked.into_iter().map(|(_, finding)| finding).collect()
}

fn urgency(finding: &Finding) -> (bool, Reverse<Severity>) {
    (finding.status == Status::Resolved, Reverse(finding.severity))
}

fn title(findings: &[Finding], states: &BTreeSet<String>) -> String {
    let headlines: BTreeSet<_> = findings.iter().map(headline).collect();
    let what = match headlines.first() {
        Some(only) if headlines.len() == 1 => (*only).into(),
        _ => counted(findings.len(), "finding"),
    };
    match states.first().filter(|_| states.len() == 1) {
        Some(state) => {
            format!("{what} in {}", state.parse::<Location>().as_ref().map_or(state.as_str(), Location::short))
        }
        None => format!("{what} in {}", counted(states.len(), "state")),
    }
}

pub fn headline(finding: &Finding) -> &'static str {
    match (finding.kind, finding.status) {
        (_, Status::Resolved) => "Resolved",
        (_, Status::Absorbed) => "Drift absorbed into the state",
        (Kind::DriftChanged | Kind::DriftDeleted, _) => "Drift",
        (Kind::Unchecked, _) => "Could not check",
        (Kind::Unmanaged, _) => "Unmanaged resource",
        (Kind::Misconfigured, _) => "Set-up problem",
        (Kind::TestAlert, _) => "Test alert",
        (Kind::LockStale, _) => "Stale lock",
        (Kind::LockReaped, _) => "Lock released",
        (Kind::LockUnreadable, _) => "Unreadable lock",
        _ if finding.severity == Severity::Info => "Expected state change",
        (Kind::StateCorrupt, _) => "State corrupt",
        (Kind::StateEmptied, _) => "State emptied",
        (Kind::StateDeleted, _) => "State deleted",
        (Kind::SerialRegressed, _) => "State rolled back",
        (Kind::SerialReused, _) => "State overwritten",
        (Kind::LineageChanged, _) => "State replaced",
        (Kind::MassRemoval, _) => "Mass removal",
        (Kind::VersionDowngraded, _) => "Older Terraform",
        (Kind::EncryptionRemoved, _) => "Encryption removed",
        (Kind::DigestMismatch, _) => "Digest mismatch",
    }
}

/// A person's decision to keep a finding or some states quiet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Silence {
    /// A finding's id for an acknowledgement, and a state glob for a mute.
    pub subject: String,
    pub reason: String,
    pub by: String,
    pub until: Option<Timestamp>,
}

impl Silence {
    pub fn is_active(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    pub fn covers(&self, state: &str) -> bool {
        let globs = Globs::new([self.subject.as_str()]);
        matches!((globs, state.parse()), (Ok(globs), Ok(state)) if globs.matches_state(&state))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Change;

    fn drift(state: &str, path: &str) -> Finding {
        let changes =
            vec![Change { path: path.into(), before: serde_json::Value::Null, after: "x".repeat(900).into() }];
        Finding { kind: Kind::DriftChanged, state: state.into(), changes, ..Finding::default() }
    }

    #[test]
    fn a_crowded_digest_still_reaches_the_team_with_one_finding() {
        let mut findings = vec![drift("s3://b/loud", "p"); 1000];
        findings.push(drift("s3://b/quiet", "p"));
        let alert = Alert::new("id".into(), Timestamp::UNIX_EPOCH, true, findings);
        let theirs = alert.narrowed(|finding| finding.state.ends_with("quiet")).unwrap();
        assert_eq!((theirs.title.as_str(), theirs.findings.len()), ("First scan: Drift in quiet", 1));
        assert_eq!(alert.narrowed(|_| false), None);
    }

    #[test]
    fn a_huge_alert_fits_sns_and_keeps_the_worst_finding() {
        let mut findings: Vec<_> = (0..2000).map(|n| drift(&format!("s3://b/{n}"), "p")).collect();
        findings[1999].severity = Severity::Critical;
        let alert = Alert::new("id".into(), Timestamp::UNIX_EPOCH, true, findings);
        assert!(serde_json::to_string(&alert).unwrap().len() < 250_000);
        assert_eq!((alert.findings[0].severity, alert.findings.len() + alert.omitted), (Severity::Critical, 2000));
        assert_eq!(alert.title, "First scan: Drift in 2000 states");
    }
}
