//! Finds locks, and releases exactly the ones that were judged.

use std::time::Duration;

use rules::Location;
use rules::lock::{Lock, LockPart, pair};

use crate::ports::Locks;
use crate::{Env, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Confirmed,
    /// It is gone, but the answer to our delete was lost.
    Unconfirmed,
    /// It changed hands or vanished, or its state was written. That is normal.
    NotOurs,
}

pub async fn survey(env: &Env, scope: &Location) -> Result<Vec<Lock>> {
    let mut survey = env.backend(scope).await?.locks.survey(&scope.key).await?;
    survey
        .parts
        .retain(|part| scope.covers_key(&part.key) && !env.config.settings(&scope.with_key(&part.key)).excluded);
    Ok(pair(scope, survey.parts, |key| survey.last_writes.get(key).copied()))
}

pub async fn release(env: &Env, lock: &Lock) -> Result<Release> {
    let backend = env.backend(&lock.state).await?;
    // A listing, because looking at the object itself would need permission to read the state.
    let listed = match backend.states.list(&lock.state.key).await {
        Err(Error::NotFound(_)) => Vec::new(),
        listed => listed?,
    };
    if listed.iter().find(|(key, _)| *key == lock.state.key).map(|(_, version)| version.modified) != lock.last_write {
        return Ok(Release::NotOurs);
    }
    let mut outcomes = Vec::new();
    for part in &lock.parts {
        outcomes.push(release_part(&*backend.locks, part).await?);
    }
    Ok([Release::Unconfirmed, Release::Confirmed]
        .into_iter()
        .find(|o| outcomes.contains(o))
        .unwrap_or(Release::NotOurs))
}

/// The SDK's own retries would turn a lost reply into "someone else removed it", so they are made here.
pub(super) async fn release_part(locks: &dyn Locks, part: &LockPart) -> Result<Release> {
    let mut lost_reply = None;
    for wait in [0, 200, 800] {
        tokio::time::sleep(Duration::from_millis(wait)).await;
        match locks.release(part).await {
            Ok(true) => return Ok(Release::Confirmed),
            Ok(false) => return Ok(lost_reply.map_or(Release::NotOurs, |_| Release::Unconfirmed)),
            Err(error) if error.is_transient() => lost_reply = Some(error),
            Err(error) => return Err(error),
        }
    }
    let still_there = locks.locks_on(&part.key).await?.iter().any(|now| now.token == part.token);
    lost_reply.filter(|_| still_there).map_or(Ok(Release::Unconfirmed), Err)
}
