//! Which findings travel together.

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
/// From this many states, one cause is one alert.
const WIDESPREAD: usize = 3;

impl Alert {
    pub fn new(id: String, time: Timestamp, digest: bool, mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| (finding.status == Status::Resolved, std::cmp::Reverse(finding.severity)));
        let states: BTreeSet<_> = findings.iter().map(|finding| finding.state.clone()).collect();
        let owners: BTreeSet<_> = findings.iter().filter_map(|finding| finding.owner.clone()).collect();
        let title = format!("{}{}", if digest { "First scan: " } else { "" }, title(&findings, &states));
        let severity = findings.iter().map(|finding| finding.severity).max().unwrap_or(Severity::Info);
        let (total, mut bytes) = (findings.len(), 0);
        findings.retain(|finding| {
            bytes += serde_json::to_string(finding).map_or(0, |json| json.len());
            bytes <= MAX_FINDING_BYTES
        });
        let named = |names: BTreeSet<String>| names.into_iter().take(MAX_NAMED).collect();
        let omitted = total - findings.len();
        Alert { schema: 1, id, time, title, severity, states: named(states), owners: named(owners), findings, omitted }
    }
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

/// For each finding, a name that it shares with those in the same alert: its cause if that is widespread, or else
/// its state.
pub fn groups(findings: &[&Finding]) -> Vec<String> {
    let causes: Vec<_> = findings.iter().map(|finding| cause(finding)).collect();
    let mut spread = BTreeMap::<&String, BTreeSet<&String>>::new();
    for (finding, cause) in findings.iter().zip(&causes) {
        cause.iter().for_each(|cause| _ = spread.entry(cause).or_default().insert(&finding.state));
    }
    let widespread = |cause: &&String| spread.get(cause).is_some_and(|states| states.len() >= WIDESPREAD);
    let name = |(finding, cause): (&&Finding, &Option<String>)| {
        cause.as_ref().filter(widespread).unwrap_or(&finding.state).clone()
    };
    findings.iter().zip(&causes).map(name).collect()
}

fn cause(finding: &Finding) -> Option<String> {
    let what = match finding.kind {
        Kind::Unchecked => finding.cause.clone()?,
        Kind::DriftChanged => {
            finding.changes.iter().map(|change| format!("{}={}", change.path, change.after)).collect()
        }
        _ => return None,
    };
    Some(format!("{} {} {what}", finding.kind, finding.status))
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
    fn one_cause_in_many_states_is_one_group_and_the_rest_go_by_state() {
        let findings =
            [drift("a", "tags.x"), drift("b", "tags.x"), drift("c", "tags.x"), drift("a", "size"), drift("a", "name")];
        let groups = groups(&findings.iter().collect::<Vec<_>>());
        assert!(groups[0] == groups[1] && groups[1] == groups[2] && groups[0] != "a");
        assert_eq!(groups[3..], ["a", "a"]);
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
