//! Which applies never finished, and may have made objects that no state has.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;

use crate::finding::FindingRecord;
use crate::index::IndexedStates;
use crate::{Kind, Location, LockFacts, Span};

/// After its lock was released, an apply's objects are looked for this long.
const AFTER_A_RELEASE: Span = Span::hours(1);

pub struct UnfinishedApply<'a> {
    pub state: Location,
    pub lock: &'a LockFacts,
    /// The ids of the open findings that an earlier search raised.
    pub known: HashSet<String>,
    /// The cloud should be listed now.
    pub is_due: bool,
    /// Its lock has long gone, so whatever is new in the cloud is someone else's.
    pub is_over: bool,
}

/// Unless the audit is `thorough`, the cloud is listed again only after the state has been written.
pub fn unfinished_applies<'a>(
    records: &'a [FindingRecord],
    index: &IndexedStates,
    thorough: bool,
    now: Timestamp,
) -> Vec<UnfinishedApply<'a>> {
    let mut by_lock = BTreeMap::new();
    for record @ FindingRecord { finding, .. } in records {
        let is_of_the_lock = match finding.kind {
            Kind::LockStale if record.is_open() => true,
            Kind::LockReaped if AFTER_A_RELEASE.after(record.opened) > now => true,
            Kind::Orphaned | Kind::Unchecked if record.is_open() => false,
            _ => continue,
        };
        let Some(lock) = finding.lock.as_ref().filter(|lock| lock.is_of_an_apply()) else { continue };
        let Ok(state) = finding.state.parse::<Location>() else { continue };
        let written = index.states.get(&state).map(|facts| facts.written());
        let apply = by_lock.entry((&finding.state, &lock.id)).or_insert(UnfinishedApply {
            state,
            lock,
            known: HashSet::new(),
            is_due: thorough,
            is_over: true,
        });
        if is_of_the_lock {
            apply.is_over = false;
        } else {
            apply.known.insert(finding.id.clone());
            apply.is_due |= written >= Some(Span::seconds(1).before(record.read_at));
        }
    }
    by_lock.into_values().collect()
}
