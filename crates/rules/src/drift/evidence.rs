//! Recognises an open finding's resource, and its changes, in a later state and a later read.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::classify::Classified;
use crate::compare::comparison::Comparison;
use crate::compare::difference::Undo;
use crate::compare::reading::Reading;
use crate::finding::{Ending, Evidence, FindingRecord};
use crate::object::key_for_findings;
use crate::{KeyedHasher, Kind, Severity};

const FACTS_KEPT: usize = 20;

pub(crate) fn evidence_of(Classified { difference, severity, .. }: &Classified, hasher: &KeyedHasher) -> Evidence {
    let [before, after] = difference.facts();
    // Of an item that went, only the item as a whole is sure to be absent: others may share its fields.
    let whole_item = format!("{} has ", difference.path.without_indexes());
    let telling = |fact: &&String| !difference.item || fact.starts_with(&whole_item);
    let hashes = |facts: Vec<&String>| facts.into_iter().take(FACTS_KEPT).map(|fact| hasher.hash([fact])).collect();
    Evidence {
        attribute: difference.path.attribute().into(),
        gained: hashes(after.difference(&before).filter(telling).collect()),
        lost: hashes(before.difference(&after).filter(telling).collect()),
        only_info: *severity == Severity::Info,
        critical: *severity == Severity::Critical,
        beyond_apply: difference.undo == Undo::ByHand,
    }
}

/// Whether a difference is one of the changes that were found earlier.
pub fn is_among<'a>(one: &Classified, earlier: impl IntoIterator<Item = &'a Evidence>, hasher: &KeyedHasher) -> bool {
    let new = evidence_of(one, hasher);
    let shares = |a: &[String], b: &[String]| a.iter().any(|fact| b.contains(fact));
    earlier.into_iter().any(|old| match new.gained.is_empty() {
        true => old.gained.is_empty() && shares(&new.lost, &old.lost),
        false => shares(&new.gained, &old.gained),
    })
}

/// Whether the live side of a later comparison still has this change.
pub(crate) fn stays(one: &Classified, later: &Comparison) -> bool {
    let evidence = evidence_of(one, later.siblings.hasher);
    let name = &evidence.attribute;
    // A list in another order, or a key with no value, has no facts to go by.
    if evidence.gained.is_empty() && evidence.lost.is_empty() {
        return later.differences().iter().any(|other| other.path == one.difference.path);
    }
    matches!(Facts::of(name, later).fate(&evidence), Fate::InBoth | Fate::Accounted)
}

/// Where one change is now.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    InBoth,
    /// An ignore rule now covers it, or a sibling manages it.
    Accounted,
    /// With whether the cloud has what it had before the change.
    OnlyInState {
        is_back: bool,
    },
    /// With whether something else has taken its place in the cloud alone.
    Gone {
        superseded: bool,
    },
    Unread,
}

/// One attribute's facts, as keyed hashes.
struct Facts {
    state: HashSet<String>,
    cloud: HashSet<String>,
    /// Of the cloud's items, those that no sibling manages.
    unexplained: HashSet<String>,
}

impl Facts {
    fn of(attribute: &str, now: &Comparison) -> Self {
        let hashes = |facts: BTreeSet<String>| facts.iter().map(|fact| now.siblings.hasher.hash([fact])).collect();
        let [state, cloud] = now.facts(attribute);
        let [_, unexplained] = now.facts_beside(attribute, now.siblings);
        Facts { state: hashes(state), cloud: hashes(cloud), unexplained: hashes(unexplained) }
    }

    fn fate(&self, Evidence { gained, lost, critical, .. }: &Evidence) -> Fate {
        let holds = |facts: &HashSet<String>| match gained.is_empty() {
            true => !lost.is_empty() && !lost.iter().any(|fact| facts.contains(fact)),
            // Any part of a critical change may be the dangerous one.
            false if *critical => gained.iter().any(|fact| facts.contains(fact)),
            false => gained.iter().all(|fact| facts.contains(fact)),
        };
        let is_back = lost.iter().all(|fact| self.cloud.contains(fact));
        match (holds(&self.state), holds(&self.cloud)) {
            (true, true) if holds(&self.unexplained) => Fate::InBoth,
            (_, true) => Fate::Accounted,
            (true, false) => Fate::OnlyInState { is_back },
            (false, false) => Fate::Gone { superseded: !is_back && self.state != self.cloud },
        }
    }
}

fn fates<'a>(evidence: impl Iterator<Item = &'a Evidence>, now: &Comparison) -> Vec<Fate> {
    let mut by_attribute = HashMap::new();
    let fate = |one: &'a Evidence| match now.reading.unread.contains(&one.attribute) {
        true => Fate::Unread,
        false => by_attribute.entry(&one.attribute).or_insert_with(|| Facts::of(&one.attribute, now)).fate(one),
    };
    evidence.map(fate).collect()
}

/// Beside a real change, what a controller did is left out.
fn evidence_that_counts(record: &FindingRecord) -> impl Iterator<Item = &Evidence> {
    record.evidence.iter().filter(|one| !one.only_info || record.finding.severity == Severity::Info)
}

/// What became of a finding that a later read of its resource no longer makes. `None` if the read can't tell.
/// `serial` is that of the state which absorbed it, if one did. An acknowledged change outlasts that, until the code has it.
pub fn ending(record: &FindingRecord, now: &Comparison, serial: u64, is_acknowledged: bool) -> Option<Ending> {
    if now.reading.live.is_null() {
        return Some(Ending::Quiet);
    }
    if record.finding.kind == Kind::DriftDeleted {
        // A key or a secret whose deletion was cancelled is the same one, and has all that it had.
        let is_undeleted =
            ["aws_kms_", "aws_secretsmanager_"].iter().any(|start| now.object.type_name().starts_with(start));
        let is_the_same = record.object == Some(key_for_findings(now.object, now.siblings.hasher));
        return Some(if record.finding.data_lost && !(is_undeleted && is_the_same) {
            Ending::MadeAgain
        } else {
            Ending::Resolved
        });
    }
    let critical = fates(record.critical_evidence(), now);
    let all = fates(evidence_that_counts(record), now);
    Some(if critical.contains(&Fate::InBoth) || (is_acknowledged && all.contains(&Fate::InBoth)) {
        Ending::StaysOpen { serial }
    } else if all.contains(&Fate::Unread) {
        return None;
    } else if critical.iter().any(|fate| matches!(fate, Fate::OnlyInState { .. })) {
        Ending::ResolvedInCloud
    } else if all.contains(&Fate::InBoth) && (record.finding.absorbed_serial.is_none() || critical.is_empty()) {
        Ending::Absorbed
    } else if all.contains(&Fate::Accounted) {
        Ending::Quiet
    } else {
        Ending::Resolved
    })
}

/// Whether a change that an apply could undo has gone from the cloud, without the state having taken it in.
pub fn is_put_back(open: &FindingRecord, now: &Comparison) -> bool {
    let within_reach = evidence_that_counts(open).filter(|one| !one.beyond_apply);
    !now.reading.live.is_null()
        && (open.finding.kind == Kind::DriftDeleted
            || fates(within_reach, now).contains(&Fate::Gone { superseded: false }))
}

/// The same, also for a change that a refresh has copied into the state.
pub fn is_put_back_in_the_cloud(open: &FindingRecord, now: &Comparison) -> bool {
    let within_reach = evidence_that_counts(open).filter(|one| !one.beyond_apply);
    is_put_back(open, now)
        || (!now.reading.live.is_null() && fates(within_reach, now).contains(&Fate::OnlyInState { is_back: true }))
}

/// Whether `stored`, an earlier version of the object, already had one of the finding's critical changes.
pub fn was_in_state(record: &FindingRecord, now: &Comparison, stored: Value) -> bool {
    let reading = &Reading::new(stored.clone(), stored);
    let fates = fates(record.critical_evidence(), &Comparison { reading, ..*now });
    fates.iter().any(|fate| matches!(fate, Fate::InBoth | Fate::Accounted))
}

/// A deployment's findings of drift in one state, as far as they bear on what a scan reports.
#[derive(Default)]
pub struct Recorded {
    pub records: Vec<FindingRecord>,
    /// The positions of the critical ones, by object or else by address.
    critical: HashMap<String, Vec<usize>>,
}

impl Recorded {
    pub fn new(mut records: Vec<FindingRecord>) -> Self {
        records.retain(|record| record.finding.is_drift() && record.is_followed());
        let mut critical = HashMap::<_, Vec<_>>::new();
        for (at, record) in records.iter().enumerate().filter(|(_, one)| one.finding.severity == Severity::Critical) {
            let name = record.object.as_ref().or(record.finding.address.as_ref());
            critical.entry(name.cloned().unwrap_or_default()).or_default().push(at);
        }
        Recorded { records, critical }
    }

    /// Leaves out a critical finding's change that has been undone in the cloud alone. With `also_standing`, it also
    /// leaves out that change as the state has it, since the finding already stands for it.
    pub fn leave_out_absorbed(&self, now: &Comparison, differences: &mut Vec<Classified>, also_standing: bool) {
        if self.critical.is_empty() || differences.is_empty() || now.reading.live.is_null() {
            return;
        }
        let names = [key_for_findings(now.object, now.siblings.hasher), now.object.address.to_string()];
        let positions = names.iter().filter_map(|name| self.critical.get(name)).flatten();
        let records: Vec<_> = positions.map(|at| &self.records[*at]).collect();
        differences.retain(|difference| {
            let new = evidence_of(difference, now.siblings.hasher);
            let within = |part: &[String], whole: &[String]| part.iter().all(|fact| whole.contains(fact));
            let repeats = |old: &Evidence| also_standing && difference.difference.absorbed && old.gained == new.gained;
            let reverses = |old: &Evidence| {
                let says_something = !(new.lost.is_empty() && new.gained.is_empty());
                says_something && within(&new.lost, &old.gained) && within(&new.gained, &old.lost)
            };
            !records
                .iter()
                .any(|record| record.critical_evidence().any(repeats) || record.evidence.iter().any(reverses))
        });
    }
}
