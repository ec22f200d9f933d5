//! Looks for what an apply that never finished has made, and not written to its state.

use std::collections::HashSet;

use rules::cloudtrail::name_hashes;
use rules::estate::orphans::{Unowned, never_recorded, origin};
use rules::index::IndexedStates;
use rules::resource_types::logged_in;
use rules::{Cause, Finding, Kind, Location, LockFacts};
use tokio::time::Instant;

use crate::concurrent::PARALLEL_CALLS;
use crate::drift::{Scan, Scanner, Search};
use crate::states::{Opened, open};
use crate::store::{FeedHealth, LastCall, Store};
use crate::{Error, Result, first_error, join_limited};

/// The key of the record of when Terraform last made something with this name.
pub(crate) fn made_key(name_hash: &str) -> String {
    format!("made#{name_hash}")
}

/// What the apply behind a stale lock has made. The error is the finding to raise if that could not be found out.
pub(crate) async fn search_unrecorded(
    scanner: &Scanner,
    index: &IndexedStates,
    store: Option<&Store>,
    state: &Location,
    lock: &LockFacts,
    deadline: Option<Instant>,
) -> Result<Vec<Finding>, Box<Finding>> {
    search(scanner, index, store, state, lock, deadline).await.map_err(|error| {
        let cause = if error.is_transient() { Cause::Unavailable } else { Cause::ProviderFailed };
        let message =
            format!("An apply's lock is stale, and what that apply has made could not be found out: {error}.");
        let finding = Finding { lock: Some(lock.clone()), ..Finding::unchecked(state, &lock.id, cause, message) };
        Box::new(finding.with_steps(["Use AWS provider 6, and allow the reader role to list."]))
    })
}

/// `store` has what CloudTrail told of Terraform's calls.
async fn search(
    scanner: &Scanner,
    index: &IndexedStates,
    store: Option<&Store>,
    state: &Location,
    lock: &LockFacts,
    deadline: Option<Instant>,
) -> Result<Vec<Finding>> {
    let env = &scanner.env;
    let locked = lock.created.unwrap_or_default();
    let mut search = Search::new(scanner, index);
    let mut types_in_state = HashSet::new();
    match open(env, state).await {
        Ok(Opened::State(loaded)) => {
            types_in_state.extend(loaded.state.managed().map(|object| object.address.resource.type_name.clone()));
            search.add(&Scan::new(env, *loaded, |_| false)).await?;
        }
        Ok(_) | Err(Error::NotFound(_)) => {}
        Err(error) => return Err(error),
    }
    search.look_where_configured(state).await?;
    let (mut unmanaged, listing) = search.run(state, deadline).await;
    if unmanaged.iter().any(|finding| finding.kind == Kind::Unchecked) {
        return Err(Error::Invalid("nothing could be listed".into()));
    }
    unmanaged.retain(|finding| listing.objects.contains_key(&finding.id));
    let feeds = match store {
        Some(store) => store.values::<FeedHealth>("").await?,
        None => Vec::new(),
    };
    let is_alive = |feed: &FeedHealth| feed.from <= locked && feed.is_alive(env.now());
    let with_origin = async |finding: Finding| {
        let (type_name, attributes) = &listing.objects[&finding.id];
        let mut called = None;
        if let Some(store) = store.filter(|_| !feeds.is_empty()) {
            for hash in name_hashes(&env.hasher, type_name, attributes) {
                called = called.max(store.value::<LastCall>(&made_key(&hash)).await?.map(|call| call.0));
            }
        }
        let region = logged_in(type_name).or(attributes["region"].as_str());
        let would_have_heard = feeds.iter().any(|feed| Some(feed.region.as_str()) == region && is_alive(feed));
        let origin = origin(attributes, called, would_have_heard, locked);
        Ok(Unowned { finding, origin, state_has_its_type: types_in_state.contains(type_name) })
    };
    let unowned = first_error(join_limited(PARALLEL_CALLS, unmanaged.into_iter().map(&with_origin)).await)?;
    Ok(never_recorded(state, lock, &unowned))
}
