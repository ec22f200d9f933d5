//! Fetches what is needed to judge whether a write copied drift into a state.

use std::collections::HashSet;

use bytes::Bytes;
use futures::StreamExt;
use jiff::Timestamp;
use rules::arn::account_of_arn;
use rules::drift::absorbed::{Write, Written};
use rules::drift::{Context, Secrets, SiblingItems};
use rules::finding::Found;
use rules::index::stored_sibling_items;
use rules::{Location, Scheme, Span};

use crate::estate::scopes_around;
use crate::memory::room_for_a_state;
use crate::ports::Version;
use crate::states::{Opened, candidates, open_candidate, starts_like_a_state};
use crate::{Env, Error, Result, first_error, join_limited};

/// An apply's refresh may be this much older than its write, and a sibling's state may be written this much later.
const LONG_APPLY: Span = Span::hours(1);
const VERSIONS_LISTED: usize = 1000;
const VERSIONS_READ: usize = 10;
/// Larger states wait for room in memory.
const SMALL_STATE: u64 = 4 << 20;

/// A write in which these objects, each by its old and new address, have gained an item or a policy.
pub(super) struct Suspicion<'a> {
    pub state: &'a Location,
    pub addresses: Vec<(String, String)>,
    /// The old one, and the new.
    pub versions: [&'a str; 2],
    pub at: Timestamp,
}

/// `fetch` gives the bytes of one of the two versions. One is in memory at a time.
pub(super) async fn absorbed(
    env: &Env,
    Suspicion { state, addresses, versions, at }: &Suspicion<'_>,
    fetch: impl AsyncFn(&str) -> Result<Bytes>,
) -> Result<Vec<Found>> {
    if addresses.is_empty() {
        return Ok(Vec::new());
    }
    let (settings, account) = (&env.config.settings(state), &account_of(env, state));
    let wanted: HashSet<_> = addresses.iter().flat_map(|(old, new)| [old.as_str(), new]).collect();
    let written = async |version| {
        let _room = room_for_a_state().await;
        Ok::<_, Error>(Written::of(&fetch(version).await?, |address| wanted.contains(address), &env.hasher, account))
    };
    let (old, new) = (&written(versions[0]).await?, &written(versions[1]).await?);
    let write = Write { old, new, addresses, versions: *versions, at: *at };
    let context = Context { config: &env.config, state, settings, hasher: &env.hasher, account };
    let is_explained = |others: &SiblingItems| context.absorbed(&write, others, &Secrets::default()).is_empty();
    let mut others = SiblingItems::new();
    if is_explained(&others) {
        return Ok(Vec::new());
    }
    let states = other_states(env, state).await?;
    let each = futures::stream::iter(&states).map(|(other, current)| sibling_items_around(env, other, current, *at));
    let mut batches = each.buffer_unordered(16).chunks(64);
    while let Some(batch) = batches.next().await {
        for items in batch {
            others.extend(unless_it_may_pass(items)?);
        }
        if is_explained(&others) {
            return Ok(Vec::new());
        }
    }
    let _room = room_for_a_state().await;
    Ok(context.absorbed(&write, &others, &Secrets::marked_in(&fetch(versions[1]).await?)))
}

/// What can never be read explains nothing, as in a scan.
pub(super) fn unless_it_may_pass<T: Default>(result: Result<T>) -> Result<T> {
    result.or_else(|error| if error.is_transient() { Err(error) } else { Ok(T::default()) })
}

/// Empty where the configuration does not say.
fn account_of(env: &Env, state: &Location) -> String {
    let role = env.config.settings(state).role.or_else(|| env.config.deployment.as_ref()?.reader_role.clone());
    role.as_deref().and_then(account_of_arn).unwrap_or_default().into()
}

/// Those of the watched buckets, and of the state's own. A local file stands alone.
async fn other_states(env: &Env, state: &Location) -> Result<Vec<(Location, Version)>> {
    let scopes = scopes_around(env, state);
    let mut all = Vec::new();
    for scope in scopes.iter().filter(|_| state.scheme != Scheme::File) {
        all.extend(unless_it_may_pass(candidates(env, scope).await)?.into_iter().filter(|(other, _)| other != state));
    }
    Ok(all)
}

/// What the siblings in every other state that can be read account for now.
pub(crate) async fn sibling_items_elsewhere(env: &Env, state: &Location, account: &str) -> Result<SiblingItems> {
    let items_in = async |(other, version): &(Location, Version)| {
        let _room = if version.size > SMALL_STATE { room_for_a_state().await } else { None };
        Ok(match open_candidate(env, other, version).await? {
            Some(Opened::State(loaded)) => stored_sibling_items(&loaded.state, &env.hasher, account),
            Some(Opened::Unscannable(_)) => {
                tracing::warn!("{other} can't be read, so what it manages may be taken for an outside change");
                SiblingItems::new()
            }
            _ => SiblingItems::new(),
        })
    };
    let states = other_states(env, state).await?;
    Ok(first_error(join_limited(16, states.iter().map(&items_in)).await)?.into_iter().flatten().collect())
}

/// What a state's siblings account for now, and did at the time of a write elsewhere.
async fn sibling_items_around(env: &Env, state: &Location, current: &Version, at: Timestamp) -> Result<SiblingItems> {
    let (states, from, to) = (env.backend(state).await?.states, LONG_APPLY.before(at), LONG_APPLY.after(at));
    let mut items = SiblingItems::new();
    if !starts_like_a_state(&*states, &state.key, current).await? {
        return Ok(items);
    }
    let mut versions = vec![current.clone()];
    if current.modified >= from {
        let earlier = unless_it_may_pass(states.versions(&state.key, &[], VERSIONS_LISTED).await)?;
        let earlier = earlier.into_iter().skip(1).filter(|version| !version.deleted && version.modified <= to);
        let (mut near, older): (Vec<_>, Vec<_>) = earlier.partition(|version| version.modified >= from);
        near.sort_by_key(|version| version.modified.duration_until(at).abs());
        versions.extend(near.into_iter().take(VERSIONS_READ).chain(older.into_iter().take(1)));
    }
    for Version { id, size, .. } in &versions {
        let _room = if *size > SMALL_STATE { room_for_a_state().await } else { None };
        let body = unless_it_may_pass(states.read(&state.key, Some(id.as_str()).filter(|id| !id.is_empty())).await)?;
        let written = body.map(|body| Written::of(&body.bytes, |_| false, &env.hasher, &account_of(env, state)));
        items.extend(written.unwrap_or_default().sibling_items);
    }
    Ok(items)
}
