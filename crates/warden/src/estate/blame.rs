//! `blame`: walks a state's versions back, and adds who held the lock and what a deployment saw in between.

use std::collections::BTreeSet;

use futures::StreamExt;
use rules::estate::blame::{Action, Change, Snapshot, step};
use rules::log::{Episode, Event, episodes};
use rules::overview::CallRecord;
use rules::{Gap, Location, Missing};
use tfstate::Address;

use crate::log::{self, Source};
use crate::ports::Version;
use crate::states::{Earlier, Past, missing};
use crate::{Deployed, Env, Error, MaybeDeployed, Result, join_limited};

const LOCK_VERSIONS_LISTED: usize = 5000;

#[derive(Default)]
pub struct Blame {
    /// Newest first.
    pub changes: Vec<Change>,
    pub versions: usize,
    pub unread: Vec<Gap>,
}

/// One version that could be read.
struct Seen {
    version: Version,
    serial: Option<u64>,
    snapshot: Option<Snapshot>,
}

pub async fn blame(
    env: &Env,
    deployment: &MaybeDeployed,
    state: &Location,
    address: &str,
    limit: usize,
) -> Result<Blame> {
    let parsed: Address = address.trim().parse().map_err(|_| {
        Error::Invalid(format!(
            "{address} is no resource address; write it as terraform state list does, in single quotes"
        ))
    })?;
    let address = parsed.to_string();
    let past = Past::of(env, state).await?;
    let versions = past.versions(limit.saturating_add(1)).await?;
    if versions.is_empty() {
        return Err(missing(state));
    }
    let mut blame = Blame { versions: versions.len(), ..Blame::default() };
    let seen = walk(env, &past, &address, &versions, &mut blame.unread).await;
    if seen.iter().all(|one| one.snapshot.is_none()) && blame.unread.is_empty() {
        return Err(Error::NotFound(format!(
            "no version of {state} that was looked at has {address}; tfwarden inspect lists its addresses"
        )));
    }
    for (age, one) in seen.iter().enumerate() {
        let before = seen.get(age + 1).and_then(|before| before.snapshot.as_ref());
        let Some((action, paths)) = step(before, one.snapshot.as_ref()) else { continue };
        let is_cut_off = age + 1 == seen.len() && versions.len() > limit;
        blame.changes.push(Change {
            at: one.version.modified,
            action: if is_cut_off { Action::Present } else { action },
            serial: one.serial,
            version: Some(one.version.id.clone()),
            address: one.snapshot.as_ref().or(before).map_or(address.clone(), |found| found.address.clone()),
            paths,
            who: None,
            operation: None,
        });
    }
    blame.unread.extend(name_lock_holders(&past, &mut blame.changes).await.err());
    let addresses = seen.iter().filter_map(|one| Some(&one.snapshot.as_ref()?.address)).collect();
    let outside = async {
        let Some(deployed) = deployment.watching(env, state)? else { return Ok(Vec::new()) };
        outside_changes(deployed, state, &addresses).await
    };
    match outside.await {
        Ok(outside) => {
            let serial_at = |at| seen.iter().find(|one| one.version.modified <= at).and_then(|one| one.serial);
            blame.changes.extend(outside.into_iter().map(|change| Change { serial: serial_at(change.at), ..change }));
            blame.changes.sort_by_key(|change| std::cmp::Reverse(change.at));
        }
        Err(error) => blame.unread.push(error.gap(state, Missing::Deployment)),
    }
    Ok(blame)
}

async fn walk(env: &Env, past: &Past, address: &str, versions: &[Version], unread: &mut Vec<Gap>) -> Vec<Seen> {
    let mut states = past.states(versions, 0);
    let mut seen = Vec::new();
    let mut newer = None::<Snapshot>;
    while let Some(earlier) = states.next().await {
        let Earlier { version, state, .. } = match earlier {
            Ok(earlier) => earlier,
            Err(gap) => {
                unread.push(gap);
                continue;
            }
        };
        let address = newer.as_ref().map_or(address, |newer| &newer.address);
        let snapshot = state.as_ref().and_then(|state| Snapshot::find(state, address, newer.as_ref(), &env.hasher));
        newer = snapshot.clone().or(newer);
        seen.push(Seen { version, serial: state.map(|state| state.serial), snapshot });
    }
    seen
}

async fn name_lock_holders(past: &Past, changes: &mut [Change]) -> Result<(), Gap> {
    let locks = past.locks(LOCK_VERSIONS_LISTED).await?;
    let holders = join_limited(16, changes.iter().map(|change| locks.held_at(change.at))).await;
    for (change, held) in changes.iter_mut().zip(holders) {
        // A write is rarely made in the first second of its lock, so the oldest is the likeliest.
        if let Some(lock) = held?.into_iter().next() {
            change.operation = Some(lock.command().into());
            change.who = Some(lock.who);
        }
    }
    Ok(())
}

async fn outside_changes(deployed: &Deployed, state: &Location, addresses: &BTreeSet<&String>) -> Result<Vec<Change>> {
    let (mut entries, calls) =
        futures::try_join!(log::read(deployed, Source::Cache), deployed.store.values::<CallRecord>(""))?;
    let url = Some(state.to_string());
    entries.retain(|entry| {
        entry.state == url && entry.address.as_ref().is_some_and(|address| addresses.contains(address))
    });
    let change = |at, action, address: Option<String>, who| Change {
        at,
        action,
        serial: None,
        version: None,
        address: address.unwrap_or_default(),
        paths: Vec::new(),
        who,
        operation: None,
    };
    let mut changes = Vec::new();
    for episode in episodes(&entries, deployed.env.now()).into_iter().filter(Episode::is_drift) {
        let paths = BTreeSet::from_iter(episode.paths).into_iter().collect();
        let drifted =
            change(episode.changed_at.unwrap_or(episode.opened), Action::Drifted, episode.address, episode.changed_by);
        changes.push(Change { paths, operation: episode.changed_with, ..drifted });
    }
    for CallRecord { at, addresses: named, actor, .. } in calls.into_iter().filter(|call| call.state == *state) {
        let is_this_call = |known: &Change| {
            known.action == Action::Drifted
                && Some(known.at) == actor.when
                && known.who == actor.who
                && known.operation == actor.call
        };
        let address = named.into_iter().find(|address| addresses.contains(address));
        if address.is_some() && !changes.iter().any(is_this_call) {
            changes.push(Change { operation: actor.call, ..change(at, Action::ApiCall, address, actor.who) });
        }
    }
    let reverts = entries.into_iter().filter(|entry| entry.event == Event::Reverted);
    changes.extend(reverts.map(|entry| change(entry.at, Action::Reverted, entry.address, entry.who)));
    Ok(changes)
}
