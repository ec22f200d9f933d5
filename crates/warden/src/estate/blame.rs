//! `blame`: walks a state's versions back, and adds who held the lock and what a deployment saw in between.

use std::collections::BTreeSet;

use futures::StreamExt;
use rules::estate::blame::{Action, Change, Snapshot, step};
use rules::finding::{FindingRecord, Stage};
use rules::overview::CallRecord;
use rules::{Finding, Location};
use tfstate::{Address, Document, LockRecord};

use crate::ports::{States, Version};
use crate::states::missing;
use crate::store::{Store, state_prefix};
use crate::{Env, Error, Result, first_error, join_limited};

const LOCK_VERSIONS_LISTED: usize = 5000;

#[derive(Default)]
pub struct Blame {
    /// Newest first.
    pub changes: Vec<Change>,
    pub versions: usize,
    pub unread: Vec<Finding>,
}

/// One version that could be read.
struct Seen {
    version: Version,
    serial: Option<u64>,
    snapshot: Option<Snapshot>,
}

pub async fn blame(env: &Env, store: Option<&Store>, state: &Location, address: &str, limit: usize) -> Result<Blame> {
    let parsed: Address = address.trim().parse().map_err(|_| {
        Error::Invalid(format!(
            "{address} is no resource address; write it as terraform state list does, in single quotes"
        ))
    })?;
    let (states, address) = (env.backend(state).await?.states, parsed.to_string());
    let versions = states.versions(&state.key, &[], limit.saturating_add(1)).await?;
    if versions.is_empty() {
        return Err(missing(state));
    }
    let mut blame = Blame { versions: versions.len(), ..Blame::default() };
    let seen = walk(env, &*states, (state, &address), &versions, &mut blame.unread).await?;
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
    // Lock files are kept only by a versioned bucket, and may be closed to the caller.
    _ = name_lock_holders(&*states, state, &mut blame.changes).await;
    if let Some(store) = store {
        let addresses = seen.iter().filter_map(|one| Some(&one.snapshot.as_ref()?.address)).collect();
        let serial_at = |at| seen.iter().find(|one| one.version.modified <= at).and_then(|one| one.serial);
        let outside = outside_changes(store, state, &addresses).await?;
        blame.changes.extend(outside.into_iter().map(|change| Change { serial: serial_at(change.at), ..change }));
        blame.changes.sort_by_key(|change| std::cmp::Reverse(change.at));
    }
    Ok(blame)
}

async fn walk(
    env: &Env,
    states: &dyn States,
    (state, address): (&Location, &str),
    versions: &[Version],
    unread: &mut Vec<Finding>,
) -> Result<Vec<Seen>> {
    let fetch = async |version: &Version| match version.deleted {
        true => Ok(None),
        false => states.read(&state.key, Some(&version.id)).await,
    };
    let mut bodies = futures::stream::iter(versions).map(&fetch).buffered(4).zip(futures::stream::iter(versions));
    let (mut seen, mut newer) = (Vec::new(), None::<Snapshot>);
    while let Some((body, version)) = bodies.next().await {
        let document = match body {
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => Err(error.to_string()),
            Ok(body) => match tfstate::parse(&body.unwrap_or_default().bytes) {
                // Terraform can't have worked from it, so it hides no change.
                Err(error) if !error.is_our_limit() => continue,
                parsed => parsed.map_err(|error| error.to_string()),
            },
        };
        let (serial, snapshot) = match document {
            Ok(Document::Empty) => (None, None),
            Ok(Document::State(parsed)) => {
                let address = newer.as_ref().map_or(address, |newer| &newer.address);
                (Some(parsed.serial), Snapshot::find(&parsed, address, newer.as_ref(), &env.hasher))
            }
            other => {
                let message = format!(
                    "Version {} was passed over: {}.",
                    version.id,
                    other.err().unwrap_or("it is encrypted".into())
                );
                unread.push(Finding::version_unchecked(state, &version.id, rules::Cause::Unreadable, message));
                continue;
            }
        };
        newer = snapshot.clone().or(newer);
        seen.push(Seen { version: version.clone(), serial, snapshot });
    }
    Ok(seen)
}

async fn name_lock_holders(states: &dyn States, state: &Location, changes: &mut [Change]) -> Result<()> {
    let key = format!("{}.tflock", state.key);
    let versions = states.versions(&key, &[], LOCK_VERSIONS_LISTED).await?;
    let holder = async |at: jiff::Timestamp| {
        // Times have whole seconds, so several locks may cover one write. It is rarely made in its lock's first.
        let is_released_after = |age: usize| age == 0 || versions[age - 1].modified >= at;
        let held = versions
            .iter()
            .enumerate()
            .rev()
            .filter(|(age, one)| !one.deleted && one.modified <= at && is_released_after(*age));
        for (_, version) in held.collect::<Vec<_>>() {
            let body = states.read(&key, Some(&version.id)).await?;
            let lock = body.and_then(|body| LockRecord::parse(&String::from_utf8_lossy(&body.bytes)));
            if let Some(lock) = lock.filter(|lock| !lock.is_plan()) {
                return Ok(Some(lock));
            }
        }
        Ok(None)
    };
    let holders = first_error(join_limited(16, changes.iter().map(|change| holder(change.at))).await)?;
    for (change, lock) in changes.iter_mut().zip(holders) {
        (change.operation, change.who) = (lock.as_ref().map(|lock| lock.command().into()), lock.map(|lock| lock.who));
    }
    Ok(())
}

async fn outside_changes(store: &Store, state: &Location, addresses: &BTreeSet<&String>) -> Result<Vec<Change>> {
    let prefix = state_prefix(state);
    let (records, calls) = futures::try_join!(store.values::<FindingRecord>(&prefix), store.values::<CallRecord>(""))?;
    let change = |at, action, address: &String, paths, actor: Option<&rules::Actor>| Change {
        at,
        action,
        serial: None,
        version: None,
        address: address.clone(),
        paths,
        who: actor.and_then(|actor| actor.who.clone()),
        operation: actor.and_then(|actor| actor.call.clone()),
    };
    let (mut changes, mut actors) = (Vec::new(), Vec::new());
    for record @ FindingRecord { finding, .. } in records.iter().filter(|record| record.finding.is_drift()) {
        let Some(address) = finding.address.as_ref().filter(|address| addresses.contains(address)) else { continue };
        let paths: BTreeSet<_> = finding.changes.iter().map(|change| change.path.clone()).collect();
        let mut moments = record.moments();
        moments.retain(|moment| matches!(moment.stage, Stage::Found | Stage::Changed));
        // CloudTrail may have named the actor after the finding opened.
        moments.last_mut().into_iter().for_each(|latest| latest.actor.clone_from(&finding.actor));
        for moment in moments {
            let at = moment.actor.as_ref().and_then(|actor| actor.when).unwrap_or(moment.at);
            changes.push(change(at, Action::Drifted, address, paths.iter().cloned().collect(), moment.actor.as_ref()));
            actors.extend(moment.actor);
        }
    }
    for call in calls.iter().filter(|call| call.state == *state && !actors.contains(&call.actor)) {
        let named = call.addresses.iter().find(|address| addresses.contains(address));
        changes.extend(named.map(|address| change(call.at, Action::ApiCall, address, Vec::new(), Some(&call.actor))));
    }
    Ok(changes)
}
