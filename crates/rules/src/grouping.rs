//! Which findings travel together, and when.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Change, Finding, Kind};

/// From this many states, one cause is one alert.
const WIDESPREAD: usize = 3;
/// From this many states that are read for the first time, what they bring is one digest.
const NEWCOMERS: usize = 5;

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

/// A finding that waits for the end of its run.
pub struct Held<'a> {
    pub finding: &'a Finding,
    pub novelty: Novelty,
    pub overdue: bool,
}

/// The group of each finding of one run that should go out now. News goes once any of it is overdue. A digest holds
/// nothing that has just happened, so it waits for as long as the run keeps adding to it.
pub fn due(held: &[Held], run_has_ended: bool) -> Vec<Option<Group>> {
    let groups = groups(held);
    let overdue = |digest: bool| {
        held.iter()
            .zip(&groups)
            .filter(move |(_, group)| (**group == Group::Digest) == digest)
            .map(|(one, _)| one.overdue)
    };
    let (digest_is_due, news_is_due) = (overdue(true).all(|overdue| overdue), overdue(false).any(|overdue| overdue));
    let is_due = |group: &Group| run_has_ended || if *group == Group::Digest { digest_is_due } else { news_is_due };
    groups.into_iter().map(|group| Some(group).filter(is_due)).collect()
}

fn groups(held: &[Held]) -> Vec<Group> {
    let new_states = held.iter().filter(|one| one.novelty == Novelty::NewState).map(|one| &one.finding.state);
    let many_are_new = new_states.collect::<BTreeSet<_>>().len() >= NEWCOMERS;
    let causes: Vec<_> = held.iter().map(|one| cause(one.finding)).collect();
    let mut spread = BTreeMap::<&String, BTreeSet<&String>>::new();
    for (one, cause) in held.iter().zip(&causes) {
        cause.iter().for_each(|cause| _ = spread.entry(cause).or_default().insert(&one.finding.state));
    }
    let widespread = |cause: &String| spread.get(cause).is_some_and(|states| states.len() >= WIDESPREAD);
    let group = |(one, cause): (&Held, &Option<String>)| match (one.novelty, cause) {
        (Novelty::NewBucket, _) => Group::Digest,
        (Novelty::NewState, _) if many_are_new => Group::Digest,
        (_, Some(cause)) if widespread(cause) => Group::Cause(cause.clone()),
        _ => Group::State(one.finding.state.clone()),
    };
    held.iter().zip(&causes).map(group).collect()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LockFacts;

    fn drift(state: &str, path: &str) -> Finding {
        let changes = vec![Change { path: path.into(), before: 1.into(), after: 2.into() }];
        Finding { kind: Kind::DriftChanged, state: state.into(), changes, ..Finding::default() }
    }

    fn sizes(findings: &[Finding], novelty: Novelty) -> Vec<usize> {
        let mut sizes = BTreeMap::<Group, usize>::new();
        let held: Vec<_> = findings.iter().map(|finding| Held { finding, novelty, overdue: false }).collect();
        groups(&held).into_iter().for_each(|group| *sizes.entry(group).or_default() += 1);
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
    fn a_digest_waits_while_its_run_keeps_finding_things_and_news_does_not() {
        let findings = ["a", "b", "c", "d"].map(|state| drift(state, state));
        let sent = |overdue: [bool; 4]| {
            let novelty = [Novelty::NewBucket, Novelty::NewBucket, Novelty::Usual, Novelty::Usual];
            let held = [0, 1, 2, 3].map(|n| Held { finding: &findings[n], novelty: novelty[n], overdue: overdue[n] });
            due(&held, false).iter().map(Option::is_some).collect::<Vec<_>>()
        };
        assert_eq!(sent([true, false, false, false]), [false; 4]);
        assert_eq!(sent([true, false, true, false]), [false, false, true, true]);
        assert_eq!(sent([true, true, false, false]), [true, true, false, false]);
    }
}
