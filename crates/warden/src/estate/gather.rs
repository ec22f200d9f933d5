//! Brings the facts about each state up to date. A state whose ETag is known is not read.

use std::collections::BTreeMap;

use rules::estate::{Estate, Presence, StateFacts, unreadable};
use rules::{Finding, Location};
use tokio::sync::Semaphore;

use super::history::{Subject, VERSIONS_LISTED};
use super::reach::Reach;
use crate::ports::Version;
use crate::states::none_under;
use crate::{Env, Error, Result, first_error, join_limited};

const STATES_AT_ONCE: usize = 48;
const MEGABYTE: u64 = 1 << 20;

#[derive(Default)]
pub struct Gathered {
    pub states: BTreeMap<Location, StateFacts>,
    /// The buckets and prefixes that could be listed.
    pub scopes: Vec<Location>,
    /// The others. Their states stand as they were known.
    pub unlisted: Vec<(Location, Error)>,
    /// Buckets whose versions may not be listed.
    pub(crate) without_history: Vec<Finding>,
    /// Whether any facts differ from those that were known.
    pub(crate) changed: bool,
}

impl Gathered {
    pub fn estate<'a>(&'a self, env: &'a Env) -> Estate<'a> {
        Estate::new(&env.config, &self.states, &self.scopes)
    }

    /// What an answer leaves out. It is an error if that is everything.
    pub fn gaps(&self) -> Result<Vec<Finding>> {
        if let Some((_, error)) = self.unlisted.first().filter(|_| self.scopes.is_empty()) {
            return Err(error.clone());
        }
        let unlisted =
            |(scope, error): &(Location, Error)| Finding::listing(scope, format!("It was left out: {error}."));
        Ok(self.unlisted.iter().map(unlisted).chain(unreadable(&self.states)).collect())
    }

    pub fn insist_on_a_state(&self) -> Result<()> {
        let is_empty = self.states.values().all(|facts| facts.presence == Presence::NoState);
        match self.scopes.first().filter(|_| is_empty) {
            Some(scope) => Err(none_under(scope)),
            None => Ok(()),
        }
    }
}

/// Each key's versions, newest first, and whether those are all that it has lately had.
type Listed = Vec<(String, Vec<Version>, bool)>;

async fn list(env: &Env, scope: &Location, with_history: bool) -> Result<Listed> {
    let states = env.backend(scope).await?.states;
    let newest = match with_history {
        false => states.list(&scope.key).await?,
        true => match states.list_histories(&scope.key, VERSIONS_LISTED).await? {
            Some(all) => return Ok(all.into_iter().map(|(key, versions)| (key, versions, true)).collect()),
            None => states.list_newest(&scope.key).await?,
        },
    };
    Ok(newest.into_iter().map(|(key, version)| (key, vec![version], false)).collect())
}

pub(super) async fn gather(
    env: &Env,
    scopes: &[Location],
    mut known: BTreeMap<Location, StateFacts>,
    reach: Reach,
) -> Result<Gathered> {
    let (mut gathered, mut listed) = (Gathered::default(), BTreeMap::new());
    for scope in scopes {
        // With nothing known, one listing of all versions is quicker than one for each state.
        let with_history = reach.history_since.is_some() && !known.keys().any(|state| scope.covers(state));
        let mut listing = list(env, scope, with_history).await;
        if let (Err(error @ Error::Denied(_)), true) = (&listing, with_history) {
            let message = format!("What has left its states was not looked for: {error}.");
            gathered.without_history.push(Finding::unchecked(scope, "orphaned", rules::Cause::Denied, message));
            listing = list(env, scope, false).await;
        }
        match listing {
            Ok(listing) => {
                let found =
                    listing.into_iter().map(|(key, versions, is_whole)| (scope.with_key(&key), (versions, is_whole)));
                listed.extend(found.filter(|(state, _)| scope.covers(state) && env.config.may_be_state(state)));
                gathered.scopes.push(scope.clone());
            }
            Err(error) => gathered.unlisted.push((scope.clone(), error)),
        }
    }
    let count = known.len();
    known.retain(|state, _| scopes.iter().any(|scope| scope.covers(state)) && env.config.may_be_state(state));
    gathered.changed = known.len() != count;
    for state in known.keys().filter(|state| gathered.scopes.iter().any(|scope| scope.covers(state))) {
        let deleted = Version { deleted: true, modified: env.now(), ..Version::default() };
        listed.entry(state.clone()).or_insert((vec![deleted], false));
    }
    let is_due = |state: &Location, newest: &Version| match known.get(state) {
        Some(facts) => !facts.is_current(&newest.etag, &env.config.settings(state)),
        None if newest.deleted => reach.history_since.is_some_and(|since| newest.modified >= since),
        None => newest.modified >= reach.written_since,
    };
    listed.retain(|state, (versions, _)| versions.first().is_some_and(|newest| is_due(state, newest)));
    let room = Semaphore::new(reach.megabytes as usize);
    let read = listed.iter().map(|(state, (versions, is_whole))| async {
        let megabytes = versions.iter().map(|version| version.size / MEGABYTE).max().unwrap_or(0);
        let _room = room.acquire_many(u32::try_from(megabytes).unwrap_or(u32::MAX).min(reach.megabytes)).await;
        Subject { env, state, reach, known: known.get(state) }.facts(versions, *is_whole).await
    });
    let fresh = first_error(join_limited(STATES_AT_ONCE, read).await)?;
    gathered.changed |= !fresh.is_empty();
    known.extend(listed.into_keys().zip(fresh));
    Ok(Gathered { states: known, ..gathered })
}
