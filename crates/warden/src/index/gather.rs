//! Lists the buckets, and reads each state whose ETag is not known.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rules::index::{IndexedStates, StateFacts};
use rules::{Location, Missing};
use tokio::sync::Semaphore;

use super::reach::Reach;
use super::read::{Listed, Subject, VERSIONS_LISTED};
use crate::ports::Version;
use crate::{Env, Error, Result, join_limited};

const STATES_AT_ONCE: usize = 48;
const MEGABYTE: u64 = 1 << 20;

pub(super) type Known = BTreeMap<Location, StateFacts>;

pub(super) struct Listings {
    at: Timestamp,
    pub by_scope: BTreeMap<Location, Result<Vec<(String, Listed)>>>,
}

pub(super) struct Gathered {
    pub index: IndexedStates,
    /// Whether any facts differ from those that were known.
    pub changed: bool,
}

pub(super) async fn list_all(env: &Env, scopes: &[Location], known: &Known, reach: Reach) -> Listings {
    let at = env.now();
    let list_one = async |scope: &Location| {
        // With nothing known, one listing of all versions is quicker than one for each state.
        let with_history = reach.history_since.is_some() && !known.keys().any(|state| scope.covers(state));
        match list(env, scope, with_history).await {
            Err(Error::Denied(_)) if with_history => list(env, scope, false).await,
            listed => listed,
        }
    };
    let listings = join_limited(4, scopes.iter().map(&list_one)).await;
    Listings { at, by_scope: scopes.iter().cloned().zip(listings).collect() }
}

async fn list(env: &Env, scope: &Location, with_history: bool) -> Result<Vec<(String, Listed)>> {
    let states = env.backend(scope).await?.states;
    let newest = match with_history {
        false => states.list(&scope.key).await?,
        true => match states.list_histories(&scope.key, VERSIONS_LISTED).await? {
            Some(all) => return Ok(all.into_iter().map(|(key, versions)| (key, Listed::All(versions))).collect()),
            None => states.list_newest(&scope.key).await?,
        },
    };
    Ok(newest.into_iter().map(|(key, version)| (key, Listed::Newest(version))).collect())
}

pub(super) async fn gather(env: &Env, listings: Listings, mut known: Known, reach: Reach) -> Gathered {
    let count = known.len();
    let is_wanted = |state: &Location, scope: &Location| scope.covers(state) && env.config.may_be_state(state);
    known.retain(|state, _| listings.by_scope.keys().any(|scope| is_wanted(state, scope)));
    let mut changed = known.len() != count;

    let mut listed = Vec::new();
    let mut unlisted = Vec::new();
    let mut objects = BTreeMap::new();
    for (scope, listing) in listings.by_scope {
        match listing {
            Ok(listing) => {
                let found = listing.into_iter().map(|(key, versions)| (scope.with_key(&key), versions));
                objects.extend(found.filter(|(state, _)| is_wanted(state, &scope)));
                listed.push(scope);
            }
            Err(error) => unlisted.push(error.gap(&scope, Missing::Listing)),
        }
    }
    for state in known.keys().filter(|state| listed.iter().any(|scope| scope.covers(state))) {
        let deleted = Version { deleted: true, modified: env.now(), ..Version::default() };
        objects.entry(state.clone()).or_insert(Listed::Newest(deleted));
    }
    let is_due = |state: &Location, newest: &Version| match known.get(state) {
        Some(facts) if reach.retries_history && facts.unread_versions.is_some() => true,
        Some(facts) => !facts.is_current(&newest.etag, &env.config.settings(state)),
        None if newest.deleted => reach.history_since.is_some_and(|since| newest.modified >= since),
        None => newest.modified >= reach.written_since,
    };
    objects.retain(|state, listed| listed.versions().first().is_some_and(|newest| is_due(state, newest)));

    let room = Semaphore::new(reach.megabytes as usize);
    let read = objects.iter().map(|(state, listed)| async {
        let megabytes = listed.versions().iter().map(|version| version.size / MEGABYTE).max().unwrap_or(0);
        let _room = room.acquire_many(u32::try_from(megabytes).unwrap_or(u32::MAX).min(reach.megabytes)).await;
        Subject { env, state, reach, known: known.get(state) }.facts(listed).await
    });
    let fresh = join_limited(STATES_AT_ONCE, read).await;
    for (state, facts) in objects.into_keys().zip(fresh) {
        // A state that still can't be read is tried each time, and is no news.
        changed |= known.get(&state).is_none_or(|old| {
            (&old.etag, &old.presence, &old.unread_versions) != (&facts.etag, &facts.presence, &facts.unread_versions)
                || !old.is_built_as_now(&env.config.settings(&state))
        });
        known.insert(state, facts);
    }
    Gathered { index: IndexedStates::new(known, listed, unlisted, listings.at), changed }
}
