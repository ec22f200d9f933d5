//! Gathers what a revert needs beyond a scan: where else each difference may have come from.

use std::collections::{BTreeMap, HashMap};

use futures::StreamExt;
use jiff::Timestamp;
use rules::additions::Addition;
use rules::cloudtrail::name_hashes;
use rules::drift::Classified;
use rules::index::IndexedStates;
use rules::lock::Lock;
use rules::object::Identity;
use rules::repair::{Origins, OtherCopy, Unread, may_be_adding_items};
use rules::{Gap, Location, Missing, Severity};
use serde_json::Value;
use tfstate::{Object, State};

use super::background::Sources;
use super::examine::{EARLIER_VERSIONS, having};
use super::scan::Scan;
use crate::locks::survey;
use crate::states::{Opened, Past, open, scopes_around};
use crate::store::additions_prefix;
use crate::{Env, Result};

/// Enough to look past a corrupt version or two, for the one that a rollback replaced.
const LATEST_VERSIONS: usize = 3;

#[derive(Default)]
pub(crate) struct Gathered {
    pub by_object: BTreeMap<usize, Origins>,
    /// What could have spoken for an item, and could not be read.
    pub gaps: Vec<Gap>,
}

/// Only such a difference is reverted for want of anything that speaks for it, so only it needs the whole search.
fn is_critical_and_shared(difference: &Classified, object: &Object) -> bool {
    difference.severity == Severity::Critical && difference.may_be_another_states(object)
}

pub(crate) async fn gather_origins(
    env: &Env,
    sources: Sources<'_>,
    scan: &mut Scan,
    drifted: &[usize],
) -> Result<Gathered> {
    let by_object = drifted.iter().map(|index| (*index, Origins::default())).collect();
    let mut gathered = Gathered { by_object, gaps: Vec::new() };
    if drifted.is_empty() {
        return Ok(gathered);
    }
    let state = scan.loaded.location.clone();
    let shared = having(env, scan, drifted, is_critical_and_shared);
    let own_history = gathered.recall_versions(env, scan, !shared.is_empty()).await;
    if shared.is_empty() {
        gathered.find_other_copies(env, scan, &*sources.index.states().await?).await;
        return Ok(gathered);
    }
    // In this order, an apply that ends in between is seen by its lock or by its state.
    let locks = gathered.other_locks(env, &state).await;
    let states = sources.index.with_history(Timestamp::MAX).await?;
    scan.others = states.around(&state);
    scan.gaps.extend(scan.others.gaps.clone());
    gathered.find_other_copies(env, scan, &states).await;
    let unread_locks = (!gathered.gaps.is_empty()).then_some(Unread::Locks);
    gathered.gaps.extend(own_history.err().into_iter().chain(scan.others.history_gaps.clone()));
    let unread = unread_locks.or((!gathered.gaps.is_empty()).then_some(Unread::History));
    for index in shared {
        let account = scan.read(index).map(|read| read.account.clone()).unwrap_or_default();
        let is_adding = |lock: &&Lock| may_be_adding_items(lock, states.states.get(&lock.state), &account, env.now());
        let origins = gathered.by_object.entry(index).or_default();
        origins.locked = locks.iter().find(is_adding).map(|lock| lock.state.clone());
        origins.unread = unread;
        match additions_to(env, sources, &state, scan.object(index)).await {
            Ok(calls) => origins.calls = calls.into_iter().filter(|call| call.account == account).collect(),
            Err(error) => scan.gaps.push(error.gap(&state, Missing::Deployment)),
        }
    }
    Ok(gathered)
}

/// The calls in the deployment's CloudTrail feed that may have added items to an object.
async fn additions_to(env: &Env, sources: Sources<'_>, state: &Location, object: &Object) -> Result<Vec<Addition>> {
    let Some(deployed) = sources.deployment.watching(env, state)? else { return Ok(Vec::new()) };
    let mut calls = Vec::new();
    for hash in name_hashes(&env.hasher, object.type_name(), &object.attributes.value()) {
        calls.extend(deployed.store.values::<Addition>(&additions_prefix(&hash)).await?);
    }
    Ok(calls)
}

/// Null if the version does not have the object, under any address.
fn copy_in(version: &State, object: &Object) -> Value {
    let id = object.id();
    let mut of_its_type = version.managed().filter(|other| other.type_name() == object.type_name());
    of_its_type.find(|other| other.id() == id).map(|other| other.attributes.value()).unwrap_or_default()
}

impl Gathered {
    async fn recall_versions(&mut self, env: &Env, scan: &mut Scan, is_thorough: bool) -> Result<(), Gap> {
        let past = Past::of(env, &scan.loaded.location).await?;
        let versions = past.versions(1 + if is_thorough { EARLIER_VERSIONS } else { LATEST_VERSIONS }).await?;
        let mut states = past.states(&versions, 1);
        let mut result = Ok(());
        let mut is_the_one_before = true;
        while (is_thorough || is_the_one_before)
            && let Some(earlier) = states.next().await
        {
            let Some(earlier) = earlier.inspect_err(|gap| result = Err(gap.clone())).ok().and_then(|one| one.state)
            else {
                continue;
            };
            let current = &scan.loaded.state;
            let was_rolled_back =
                is_the_one_before && earlier.lineage == current.lineage && earlier.serial > current.serial;
            for (index, origins) in &mut self.by_object {
                let copy = copy_in(&earlier, scan.object(*index));
                if was_rolled_back {
                    origins.before_rollback = Some(copy.clone());
                }
                origins.earlier.push(copy);
            }
            scan.recall_siblings(env, &earlier);
            is_the_one_before = false;
        }
        result
    }

    async fn other_locks(&mut self, env: &Env, state: &Location) -> Vec<Lock> {
        let mut locks = Vec::new();
        for scope in scopes_around(env, state) {
            match survey(env, &scope).await {
                Ok(found) => locks.extend(found.into_iter().filter(|lock| lock.state != *state)),
                Err(error) => self.gaps.push(error.gap(&scope, Missing::Locks)),
            }
        }
        locks
    }

    async fn find_other_copies(&mut self, env: &Env, scan: &Scan, states: &IndexedStates) {
        let mut wanted = HashMap::new();
        for index in self.by_object.keys().copied() {
            let object = scan.object(index);
            let identity = Identity::of(object, &object.attributes.value(), &env.hasher);
            if let Some((own, read)) = identity.zip(scan.read(index)) {
                wanted.insert(own.hash.clone(), (index, Identity { account: Some(read.account.clone()), ..own }));
            }
        }
        for (state, facts) in states.in_use().filter(|(state, _)| **state != scan.loaded.location) {
            let identities = facts.resources.iter().filter(|one| !one.deposed).filter_map(|one| one.identity.as_ref());
            let same = |other: &Identity| wanted.get(&other.hash).filter(|(_, own)| own.may_be(other));
            let shared: Vec<_> = identities.filter_map(same).map(|(index, _)| *index).collect();
            if shared.is_empty() {
                continue;
            }
            let other = if let Ok(Opened::State(loaded)) = open(env, state).await { Some(loaded.state) } else { None };
            for index in shared {
                let attributes = other.as_ref().map(|other| copy_in(other, scan.object(index)));
                self.by_object
                    .entry(index)
                    .or_default()
                    .other_copies
                    .push(OtherCopy { state: state.clone(), attributes });
            }
        }
    }
}
