//! Which findings travel together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Change, Finding, Globs, Kind, Location, Severity, Status, counted};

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
/// From this many states that are read for the first time, what they bring is one digest.
const NEWCOMERS: usize = 5;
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

/// Whether a finding is news, or only what a first look has turned up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Novelty {
    #[default]
    Usual,
    /// Its state had never been read, perhaps for want of a role.
    NewState,
    NewBucket,
}

/// What the findings of one alert have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Digest,
    Cause(String),
    State(String),
}

/// The group of each finding of one run.
pub fn groups(news: &[(&Finding, Novelty)]) -> Vec<Group> {
    let new_states = news.iter().filter(|(_, novelty)| *novelty == Novelty::NewState);
    let many_are_new = new_states.map(|(finding, _)| &finding.state).collect::<BTreeSet<_>>().len() >= NEWCOMERS;
    let causes: Vec<_> = news.iter().map(|(finding, _)| cause(finding)).collect();
    let mut spread = BTreeMap::<&String, BTreeSet<&String>>::new();
    for ((finding, _), cause) in news.iter().zip(&causes) {
        cause.iter().for_each(|cause| _ = spread.entry(cause).or_default().insert(&finding.state));
    }
    let widespread = |cause: &String| spread.get(cause).is_some_and(|states| states.len() >= WIDESPREAD);
    let group = |((finding, novelty), cause): (&(&Finding, Novelty), &Option<String>)| match (novelty, cause) {
        (Novelty::NewBucket, _) => Group::Digest,
        (Novelty::NewState, _) if many_are_new => Group::Digest,
        (_, Some(cause)) if widespread(cause) => Group::Cause(cause.clone()),
        _ => Group::State(finding.state.clone()),
    };
    news.iter().zip(&causes).map(group).collect()
}

fn cause(finding: &Finding) -> Option<String> {
    // A tagging robot writes one key everywhere, with a value of its own for each resource.
    let change = |change: &Change| match change.path.starts_with("tags.") {
        true => change.path.clone(),
        false => format!("{}={}", change.path, change.after),
    };
    let what = match finding.kind {
        Kind::Unchecked => finding.cause.clone()?,
        Kind::DriftChanged => finding.changes.iter().map(change).collect(),
        // One killed `terragrunt run --all` leaves a lock in each of its units.
        Kind::LockStale | Kind::LockReaped => Some(finding.lock.as_ref()?.who.clone()).filter(|who| !who.is_empty())?,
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
    use crate::LockFacts;

    fn drift(state: &str, path: &str) -> Finding {
        let changes =
            vec![Change { path: path.into(), before: serde_json::Value::Null, after: "x".repeat(900).into() }];
        Finding { kind: Kind::DriftChanged, state: state.into(), changes, ..Finding::default() }
    }

    fn sizes(findings: &[Finding], novelty: Novelty) -> Vec<usize> {
        let mut sizes = BTreeMap::<Group, usize>::new();
        let news: Vec<_> = findings.iter().map(|finding| (finding, novelty)).collect();
        groups(&news).into_iter().for_each(|group| *sizes.entry(group).or_default() += 1);
        sizes.into_values().collect()
    }

    #[test]
    fn one_cause_in_many_states_is_one_group_and_the_rest_go_by_state() {
        let mut findings =
            [drift("a", "tags.x"), drift("b", "tags.x"), drift("c", "tags.x"), drift("a", "size"), drift("a", "name")];
        findings[1].changes[0].after = "another value".into();
        assert_eq!(sizes(&findings, Novelty::Usual), [3, 2]);
    }

    #[test]
    fn the_stale_locks_of_one_holder_are_one_group() {
        let lock = |(state, who): (&str, &str)| Finding {
            kind: Kind::LockStale,
            state: state.into(),
            lock: Some(LockFacts { who: who.into(), ..LockFacts::default() }),
            ..Finding::default()
        };
        let findings = [("a", "ci@1"), ("b", "ci@1"), ("c", "ci@1"), ("d", "ci@2")].map(lock);
        assert_eq!(sizes(&findings, Novelty::Usual), [3, 1]);
    }

    #[test]
    fn many_states_read_for_the_first_time_are_one_digest() {
        let findings = ["a", "b", "c", "d", "e"].map(|state| drift(state, state));
        assert_eq!(sizes(&findings, Novelty::Usual), [1; 5]);
        assert_eq!(sizes(&findings, Novelty::NewState), [5]);
        assert_eq!(sizes(&findings[..4], Novelty::NewState), [1; 4]);
        assert_eq!(sizes(&findings[..2], Novelty::NewBucket), [2]);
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
