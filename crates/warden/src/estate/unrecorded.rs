//! Looks for what an apply that never finished has made, and not written to its state.

use std::collections::HashSet;

use rules::cloudtrail::name_hashes;
use rules::estate::orphans::{Unowned, never_recorded, origin};
use rules::resource_types::logged_in;
use rules::{Finding, Kind, Location, LockFacts};
use tokio::time::Instant;

use crate::concurrent::PARALLEL_CALLS;
use crate::drift::{Scan, Scanner, Search};
use crate::states::{Opened, open};
use crate::store::{FeedHealth, LastCall, Store};
use crate::{Error, Result, first_error, join_limited};

pub(crate) fn is_of_an_apply(lock: &LockFacts) -> bool {
    lock.operation.to_lowercase().ends_with("apply") && lock.created.is_some()
}

/// The key of the record of when Terraform last made something with this name.
pub(crate) fn made_key(name_hash: &str) -> String {
    format!("made#{name_hash}")
}

/// `None` if nothing could be listed. `store` has what CloudTrail told of Terraform's calls.
pub(super) async fn search(
    scanner: &Scanner,
    store: Option<&Store>,
    state: &Location,
    lock: &LockFacts,
    deadline: Option<Instant>,
) -> Result<Option<Vec<Finding>>> {
    let (env, mut search, locked) = (&scanner.env, Search::new(scanner), lock.created.unwrap_or_default());
    let mut types_in_state = HashSet::new();
    let prepared = async {
        match open(env, state).await {
            Ok(Opened::State(loaded)) => {
                types_in_state.extend(loaded.state.managed().map(|object| object.address.resource.type_name.clone()));
                search.add(&Scan::new(env, *loaded, |_| false)).await?;
            }
            Ok(_) | Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
        search.look_where_configured(state).await?;
        search.add_other_states(state, |other| other == state).await
    };
    match prepared.await {
        Err(error) if !error.is_transient() => return Ok(None),
        prepared => prepared?,
    }
    let (mut unmanaged, listing) = search.run(state, deadline).await;
    if unmanaged.iter().any(|finding| finding.kind == Kind::Unchecked) {
        return Ok(None);
    }
    unmanaged.retain(|finding| listing.objects.contains_key(&finding.id));
    let feeds = match store {
        Some(store) => store.values::<FeedHealth>("").await?,
        None => Vec::new(),
    };
    let is_alive = |feed: &FeedHealth| feed.from <= locked && feed.is_alive(env.now());
    let with_origin = async |finding: Finding| {
        let ((type_name, attributes), mut called) = (&listing.objects[&finding.id], None);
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
    Ok(Some(never_recorded(state, lock, &unowned)))
}
