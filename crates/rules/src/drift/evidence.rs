//! Recognises an open finding's resource, and its changes, in a later state and a later read.

use tfstate::Object;

use super::classify::Classified;
use super::compare::Comparison;
use crate::finding::{Ending, Evidence, FindingRecord};
use crate::resource_types::usual_type;
use crate::{KeyedHasher, Kind, Severity};

const FACTS_KEPT: usize = 20;

/// The same for a real object under any address. An object with no id has only its address to go by.
pub fn identity(object: &Object, hasher: &KeyedHasher) -> String {
    let [Some(id), arn, region] = object.attributes.texts(["id", "arn", "region"]) else {
        return hasher.hash([object.address.to_string()]);
    };
    // A name can be used again in another region or account.
    hasher.hash([usual_type(object.type_name()), &id, &arn.or(region).unwrap_or_default()])
}

pub(super) fn evidence_of(Classified { difference, severity, .. }: &Classified, hasher: &KeyedHasher) -> Evidence {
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
    }
}

/// Whether the change is in the state, and whether it is in the cloud.
fn holds(Evidence { attribute, gained, lost, .. }: &Evidence, now: &Comparison) -> [bool; 2] {
    now.facts(attribute).map(|facts| {
        let hashes: Vec<_> = facts.iter().map(|fact| now.siblings.hasher.hash([fact])).collect();
        let has = |fact: &String| hashes.contains(fact);
        if gained.is_empty() { !lost.is_empty() && !lost.iter().any(has) } else { gained.iter().all(has) }
    })
}

/// What became of an open finding that a later read of its resource no longer makes.
pub fn ending(open: &FindingRecord, now: &Comparison) -> Ending {
    if now.reading.live.is_null() {
        return Ending::Quiet;
    }
    if open.finding.kind == Kind::DriftDeleted {
        return Ending::Resolved;
    }
    let counts = |evidence: &&Evidence| !evidence.only_info || open.finding.severity == Severity::Info;
    let held: Vec<_> = open.evidence.iter().filter(counts).map(|evidence| holds(evidence, now)).collect();
    if held.contains(&[true, true]) {
        Ending::Absorbed
    } else if held.contains(&[false, true]) {
        // It is still there, and a rule or a sibling now covers it.
        Ending::Quiet
    } else {
        Ending::Resolved
    }
}
