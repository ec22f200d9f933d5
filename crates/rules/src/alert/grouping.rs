//! Which findings travel together, and when.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::{Change, Finding, Kind};

/// From this many states, one cause is one alert.
const WIDESPREAD: usize = 3;
/// From this many states that are read for the first time, what they bring is one summary.
const NEWCOMERS: usize = 5;
/// SNS takes 256 KB, with the attributes, and the text form is a little longer than the JSON.
const MAX_BYTES: usize = 180_000;
/// An alert's findings are claimed in one DynamoDB transaction, which takes this many items.
pub const MAX_FINDINGS: usize = 100;

/// Whether a finding has just happened, or is only what a first scan has turned up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum FirstScan {
    #[default]
    #[serde(rename = "usual")]
    No,
    /// Its state had never been read, perhaps for want of a role.
    #[serde(rename = "new_state")]
    OfState,
    #[serde(rename = "new_bucket")]
    OfBucket,
}

/// What the findings of one alert have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    FirstScan,
    Cause(String),
    State(String),
    /// Good news has an alert of its own, so that it never hides in a red one.
    Resolved(String),
}

/// A finding in the outbox.
#[derive(Clone, Debug)]
pub struct Waiting<'a> {
    /// Its row.
    pub key: &'a str,
    pub finding: &'a Finding,
    pub channel: Option<String>,
    pub first_scan: FirstScan,
    pub overdue: bool,
}

/// The group of each finding of one run, and whether it should go out now. New findings go once any of them is
/// overdue. A first-scan summary holds nothing that has just happened, so it waits while the run keeps adding to it.
pub fn due(run: &[Waiting], run_has_ended: bool) -> Vec<(Group, bool)> {
    let groups = groups(run);
    let overdue = |summary: bool| {
        let members = run.iter().zip(&groups).filter(move |(_, group)| (**group == Group::FirstScan) == summary);
        members.map(|(one, _)| one.overdue)
    };
    let summary_is_due = overdue(true).all(|overdue| overdue);
    let rest_is_due = overdue(false).any(|overdue| overdue);
    let with_verdict = |group: Group| {
        let is_due = run_has_ended || if group == Group::FirstScan { summary_is_due } else { rest_is_due };
        (group, is_due)
    };
    groups.into_iter().map(with_verdict).collect()
}

/// Takes the waiting findings, oldest first, each with whether it is due, and says which go out now.
///
/// What is said about one thing must arrive in order, or "resolved" could be the last word on something that stands. So
/// a finding that is due takes the earlier ones about that thing with it, and good news and bad take turns.
pub fn in_turn(queue: &[(&Finding, bool)]) -> Vec<bool> {
    fn subject(finding: &Finding) -> (&str, &str) {
        let within = if finding.is_about_a_version() { "" } else { finding.address.as_ref().unwrap_or(&finding.id) };
        (&finding.state, within)
    }
    let wanted: HashSet<_> = queue.iter().filter(|(_, is_due)| *is_due).map(|(finding, _)| subject(finding)).collect();
    let mut turn = HashMap::new();
    let goes_now = queue.iter().map(|(finding, _)| {
        let good = Some(finding.is_good_news());
        let current = turn.entry(subject(finding)).or_insert(good);
        if *current != good {
            *current = None;
        }
        current.is_some() && wanted.contains(&subject(finding))
    });
    goes_now.collect()
}

/// Puts each finding into exactly one alert that fits. An owner's or a channel's findings stay together if they can.
pub fn split<'a, 'f>(group: &'a [Waiting<'f>]) -> Vec<Vec<&'a Waiting<'f>>> {
    let mut audiences = BTreeMap::<_, Vec<(&Waiting, usize)>>::new();
    for one in group {
        audiences.entry((&one.finding.owner, &one.channel)).or_default().push((one, bytes(one.finding)));
    }
    let mut alerts = Vec::new();
    let mut current = Vec::new();
    let mut used = 0;
    for mut theirs in audiences.into_values() {
        theirs.sort_by_key(|(one, _)| Reverse(one.finding.severity));
        let mut together = (theirs.len(), theirs.iter().map(|(_, bytes)| bytes).sum());
        for (one, bytes) in theirs {
            // The first of an audience asks for room for all of it.
            let (count, room) = std::mem::take(&mut together).max((1, bytes));
            if !current.is_empty() && (current.len() + count > MAX_FINDINGS || used + room > MAX_BYTES) {
                alerts.push(std::mem::take(&mut current));
                used = 0;
            }
            current.push(one);
            used += bytes;
        }
    }
    alerts.extend(Some(current).filter(|last| !last.is_empty()));
    alerts
}

/// The state and the owner are named again in the alert's lists, and the owner in an attribute too.
fn bytes(finding: &Finding) -> usize {
    let named_again = serde_json::json!([finding.state, finding.owner, finding.owner]);
    finding.json_bytes() + named_again.to_string().len()
}

fn groups(run: &[Waiting]) -> Vec<Group> {
    let new_states = run.iter().filter(|one| one.first_scan == FirstScan::OfState).map(|one| &one.finding.state);
    let many_are_new = new_states.collect::<BTreeSet<_>>().len() >= NEWCOMERS;
    let causes: Vec<_> = run.iter().map(|one| cause(one.finding)).collect();
    let mut spread = BTreeMap::<&String, BTreeSet<&String>>::new();
    for (one, cause) in run.iter().zip(&causes) {
        cause.iter().for_each(|cause| _ = spread.entry(cause).or_default().insert(&one.finding.state));
    }
    let widespread = |cause: &String| spread.get(cause).is_some_and(|states| states.len() >= WIDESPREAD);
    let group = |(one, cause): (&Waiting, &Option<String>)| match (one.first_scan, cause) {
        (FirstScan::OfBucket, _) if !one.finding.is_good_news() => Group::FirstScan,
        (FirstScan::OfState, _) if !one.finding.is_good_news() && many_are_new => Group::FirstScan,
        (_, Some(cause)) if widespread(cause) => Group::Cause(cause.clone()),
        _ if one.finding.is_good_news() => Group::Resolved(one.finding.state.clone()),
        _ => Group::State(one.finding.state.clone()),
    };
    run.iter().zip(&causes).map(group).collect()
}

fn cause(finding: &Finding) -> Option<String> {
    // A tagging robot writes one key everywhere, with a value of its own for each resource.
    let change = |change: &Change| match change.path.starts_with("tags.") {
        true => change.path.clone(),
        false => format!("{}={}", change.path, change.after),
    };
    let what = match finding.kind {
        Kind::Unchecked => finding.cause?.to_string(),
        Kind::DriftChanged if finding.revert.is_none() => finding.changes.iter().map(change).collect(),
        // One changed output leaves every state that reads it behind.
        Kind::StaleReference => finding.related.first()?.state.clone(),
        // One killed `terragrunt run --all` leaves a lock in each of its units.
        Kind::LockStale | Kind::LockReaped => Some(finding.lock.as_ref()?.who.clone()).filter(|who| !who.is_empty())?,
        _ => return None,
    };
    Some(format!("{} {} {what}", finding.kind, finding.status))
}
