//! Decides which step each finding takes, given what a check has seen.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::life::{Life, adds_to};
use super::transition::{Reason, Transition};
use crate::finding::model::{Kind, Severity};
use crate::finding::observation::{Found, Nature, Observation};
use crate::finding::record::{Ending, FindingRecord};
use crate::finding::silences::Silences;

/// What follows from an observation, given every record of its state. Deciding again afterwards gives nothing more.
pub fn reconcile(
    known: &[FindingRecord],
    seen: &impl Observation,
    silences: &Silences,
    now: Timestamp,
) -> Vec<Transition> {
    let life = Life { check: seen.check(), silences, now };
    let own: Vec<_> = known.iter().filter(|record| record.check == seen.check()).collect();
    let by_id: HashMap<_, _> = own.iter().map(|record| (&record.finding.id, *record)).collect();
    let mut by_address = HashMap::<String, Vec<&FindingRecord>>::new();
    // What an apply has absorbed has a life of its own, beside whatever else its resource goes through.
    for record in own.iter().filter(|record| record.finding.is_drift() && !record.is_absorbed()) {
        by_address.entry(seen.address_now(record).unwrap_or_default()).or_default().push(record);
    }
    let found_ids: HashSet<_> = seen.found().iter().map(|found| &found.finding.id).collect();
    let mut transitions = life.after_applies(&own, seen, &found_ids);
    let mut succeeded = HashSet::new();
    let absorbed: HashSet<_> = transitions.iter().flat_map(ids).collect();

    for found in seen.found().iter().filter(|found| found.finding.kind != Kind::DriftAbsorbed) {
        let same = by_id.get(&found.finding.id).copied();
        let of_resource = found.finding.address.as_ref().and_then(|address| by_address.get(address));
        let of_resource = of_resource.map_or(&[][..], Vec::as_slice);
        let outdated = of_resource.iter().chain(&same).any(|record| found.read_at < record.read_at);
        // Drift that has only a controller's change left has ended, and did not turn into something else.
        let continues = |record: &&&FindingRecord| {
            record.is_open() && (found.finding.severity > Severity::Info || record.finding.severity == Severity::Info)
        };
        let earlier = of_resource.iter().filter(continues).max_by_key(|record| record.read_at).copied();
        succeeded.extend(of_resource.iter().filter(continues).map(|record| &record.finding.id));
        transitions.extend(match same {
            Some(same) if happened_once(found, same) => None,
            Some(same) if outdated => life.name_actor(same, found),
            _ if outdated => None,
            Some(same) if same.is_open() => life.update(same, found),
            // What it lacks of the earlier finding may only have gone unread.
            _ if found.partial
                && earlier.is_some_and(|earlier| !adds_to(found, earlier) && seen.ended(earlier).is_none()) =>
            {
                None
            }
            _ => {
                let mut opened = life.open(found, same, earlier, of_resource);
                // If the state has one of its changes that the cloud has not, it must still be followed.
                if let Some(replaced) = &mut opened.replaced {
                    replaced.still_in_state = matches!(seen.ended(replaced), Some((Ending::ResolvedInCloud, _)));
                }
                // The earlier record may live on: as absorbed, or as another resource's finding after a swap of addresses.
                opened.replaced = opened.replaced.filter(|replaced| {
                    !found_ids.contains(&replaced.finding.id) && !absorbed.contains(&replaced.finding.id)
                });
                Some(opened)
            }
        });
    }

    let mut settled: HashSet<_> = transitions.iter().flat_map(ids).collect();
    for open in own.iter().filter(|record| record.is_open() && !found_ids.contains(&record.finding.id)) {
        let ended = seen
            .ended(open)
            .filter(|(ending, read_at)| *read_at >= open.read_at && !matches!(ending, Ending::StaysOpen { .. }));
        if let Some((ending, read_at)) = ended.filter(|_| settled.insert(open.finding.id.clone())) {
            // Two workers can each open a finding for one resource. The spare one was not resolved.
            let ending = if succeeded.contains(&open.finding.id) && ending != Ending::ResolvedInCloud {
                Ending::Quiet
            } else {
                ending
            };
            transitions.push(life.end(open, ending, read_at));
        }
    }

    transitions.extend(seen.inherited().and_then(|inherited| life.inherit(&own, inherited)));
    address_restores(&mut transitions);
    let untouched = known.iter().filter(|record| record.is_open() && !settled.contains(&record.finding.id));
    transitions.extend(untouched.filter_map(|record| life.remind(record)));
    transitions
}

fn ids(transition: &Transition) -> impl Iterator<Item = String> {
    std::iter::once(&transition.record).chain(&transition.replaced).map(|record| record.finding.id.clone())
}

/// Whether the record is of this very occurrence, which a job that runs again finds again.
fn happened_once(found: &Found, record: &FindingRecord) -> bool {
    matches!(found.nature, Nature::Incident | Nature::Notice) && found.finding.version == record.finding.version
}

/// A restore speaks for the findings that it ends, so it must reach whoever heard of those.
fn address_restores(transitions: &mut [Transition]) {
    let ended = transitions.iter().filter(|transition| transition.why == Reason::Ended);
    let highest = ended.filter_map(|transition| transition.record.alerts).map(|alerts| alerts.highest).max();
    let alerts = transitions.iter_mut().filter_map(|transition| transition.alert.as_mut());
    alerts.filter(|alert| alert.restored_version.is_some()).for_each(|alert| alert.alerted_as = highest);
}
