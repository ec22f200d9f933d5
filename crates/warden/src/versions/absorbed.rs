//! Fetches what is needed to judge whether a write copied drift into a state. Unlike a scan, it needs the other states
//! as they were at the time of that write, so the index can't serve it.

use std::collections::HashSet;

use bytes::Bytes;
use futures::StreamExt;
use jiff::Timestamp;
use rules::compare::OtherItems;
use rules::drift::Context;
use rules::drift::absorbed::{StateWrite, Written};
use rules::finding::Found;
use rules::index::add_sibling_items;
use rules::mask::Secrets;
use rules::{Gap, Location, Missing, Scheme, Span};

use crate::memory::room_for_a_state;
use crate::ports::Version;
use crate::states::{Past, candidates, scopes_around, starts_like_a_state};
use crate::{Env, Error, Result};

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

#[derive(Default)]
pub(super) struct Absorbed {
    pub found: Vec<Found>,
    pub gaps: Vec<Gap>,
}

/// `fetch` gives the bytes of one of the two versions. One is in memory at a time.
pub(super) async fn absorbed(
    env: &Env,
    suspicion: &Suspicion<'_>,
    fetch: impl AsyncFn(&str) -> Result<Bytes>,
) -> Absorbed {
    match judge(env, suspicion, fetch).await {
        Ok(absorbed) => absorbed,
        Err(Error::NotFound(_)) => Absorbed::default(),
        Err(error) => Absorbed { found: Vec::new(), gaps: vec![error.gap(suspicion.state, Missing::EarlierVersions)] },
    }
}

async fn judge(
    env: &Env,
    Suspicion { state, addresses, versions, at }: &Suspicion<'_>,
    fetch: impl AsyncFn(&str) -> Result<Bytes>,
) -> Result<Absorbed> {
    if addresses.is_empty() {
        return Ok(Absorbed::default());
    }
    let settings = &env.config.settings(state);
    let account = &env.config.account_of_role(settings.role.as_deref());
    let wanted: HashSet<_> = addresses.iter().flat_map(|(old, new)| [old.as_str(), new]).collect();
    let written = async |version| {
        let _room = room_for_a_state().await;
        Ok::<_, Error>(Written::of(&fetch(version).await?, |address| wanted.contains(address), &env.hasher))
    };
    let old = &written(versions[0]).await?;
    let new = &written(versions[1]).await?;
    let write = StateWrite { old, new, addresses, versions: *versions, at: *at };
    let context = Context { config: &env.config, state, settings, hasher: &env.hasher, account };
    let is_explained = |others: &OtherItems| context.absorbed(&write, others, &Secrets::default()).is_empty();
    let mut others = OtherItems::default();
    if is_explained(&others) {
        return Ok(Absorbed::default());
    }

    let mut gaps = Vec::new();
    let states = other_states(env, state, &mut gaps).await;
    let each = futures::stream::iter(&states).map(|(other, current)| items_at_the_time(env, other, current, *at));
    let mut batches = each.buffer_unordered(16).chunks(64);
    while let Some(batch) = batches.next().await {
        for (items, gap) in batch {
            others.extend(items);
            gaps.extend(gap);
        }
        if is_explained(&others) {
            return Ok(Absorbed::default());
        }
    }
    let _room = room_for_a_state().await;
    Ok(Absorbed { found: context.absorbed(&write, &others, &Secrets::marked_in(&fetch(versions[1]).await?)), gaps })
}

/// Those of the watched buckets, and of the state's own. A local file stands alone.
async fn other_states(env: &Env, state: &Location, gaps: &mut Vec<Gap>) -> Vec<(Location, Version)> {
    let mut all = Vec::new();
    for scope in scopes_around(env, state).iter().filter(|_| state.scheme != Scheme::File) {
        match candidates(env, scope).await {
            Ok(listed) => {
                all.extend(listed.into_iter().filter(|(other, _)| other != state && !other.is_named_as_backup()))
            }
            Err(error) => gaps.push(error.gap(scope, Missing::Listing)),
        }
    }
    all
}

/// What a state's siblings account for now, and did at the time of a write elsewhere, as far as they could be read.
async fn items_at_the_time(env: &Env, state: &Location, current: &Version, at: Timestamp) -> (OtherItems, Option<Gap>) {
    let settings = &env.config.settings(state);
    let context = Context { config: &env.config, state, settings, hasher: &env.hasher, account: "" };
    let mut items = OtherItems::default();
    let read = async {
        let sniffed = async { starts_like_a_state(&*env.backend(state).await?.states, &state.key, current).await };
        if !sniffed.await.map_err(|error| error.gap(state, Missing::State))? {
            return Ok(());
        }
        let past = Past::of(env, state).await?;
        let mut add = async |version: &Version| {
            let _room = if version.size > SMALL_STATE { room_for_a_state().await } else { None };
            add_sibling_items(&context, &past.bytes(&version.id).await?.unwrap_or_default(), &mut items);
            Ok::<_, Gap>(())
        };
        add(current).await?;
        if current.modified >= LONG_APPLY.before(at) {
            for version in near(past.versions(VERSIONS_LISTED).await?, at) {
                add(&version).await?;
            }
        }
        Ok(())
    };
    let gap = read.await.err();
    (items, gap)
}

/// The earlier versions that an apply at that time may have seen.
fn near(versions: Vec<Version>, at: Timestamp) -> Vec<Version> {
    let earlier = versions.into_iter().skip(1).filter(|one| !one.deleted && one.modified <= LONG_APPLY.after(at));
    let (mut near, older): (Vec<_>, Vec<_>) = earlier.partition(|version| version.modified >= LONG_APPLY.before(at));
    near.sort_by_key(|version| version.modified.duration_until(at).abs());
    near.into_iter().take(VERSIONS_READ).chain(older.into_iter().take(1)).collect()
}
