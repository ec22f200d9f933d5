//! The deployment's copy of the facts about every state. It is only a cache: a listing says which are out of date.

use std::collections::BTreeMap;

use rules::estate::StateFacts;
use rules::{Location, Scheme};

use super::gather::{Gathered, gather};
use super::reach::Reach;
use crate::ports::Blobs;
use crate::store::{ESTATE_NAME, NAMES_NAME, Names, load, save};
use crate::{Env, Error, Result};

/// With no index, or one that this role may not read, every state is read.
pub(super) async fn saved<T: Default + serde::de::DeserializeOwned>(
    blobs: Option<&dyn Blobs>,
    name: &str,
) -> Result<T> {
    let Some(blobs) = blobs else { return Ok(T::default()) };
    match load(blobs, name).await {
        Err(error @ (Error::Denied(_) | Error::Invalid(_))) => {
            tracing::warn!("the index was not used: {error}");
            Ok(T::default())
        }
        loaded => loaded.map(Option::unwrap_or_default),
    }
}

/// The facts as they are now. With `blobs`, `env` must have the deployment's key.
pub async fn current(env: &Env, blobs: Option<&dyn Blobs>, scopes: &[Location], reach: Reach) -> Result<Gathered> {
    let known: BTreeMap<Location, StateFacts> = saved(blobs, ESTATE_NAME).await?;
    gather(env, scopes, known, reach).await
}

pub(crate) async fn save_index(blobs: &dyn Blobs, states: &BTreeMap<Location, StateFacts>) -> Result<()> {
    let readable =
        states.iter().filter(|(_, facts)| !matches!(facts.presence, rules::estate::Presence::Unreadable(..)));
    let names = |(state, facts): (&Location, &StateFacts)| {
        (state.clone(), (facts.etag.clone(), facts.names.clone().unwrap_or_default()))
    };
    let names = Names(readable.map(names).collect());
    futures::try_join!(save(blobs, ESTATE_NAME, states), save(blobs, NAMES_NAME, &names)).map(drop)
}

/// The watched buckets, and the state's own. A local file stands alone.
pub(crate) fn scopes_around(env: &Env, state: &Location) -> Vec<Location> {
    let mut scopes: Vec<_> = env.config.buckets().cloned().collect();
    let is_apart = state.scheme != Scheme::File && !scopes.iter().any(|scope| scope.covers(state));
    scopes.extend(is_apart.then(|| state.with_key("")));
    scopes
}
