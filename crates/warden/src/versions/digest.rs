//! Compares a state with the digest that Terraform keeps for it.

use jiff::Timestamp;
use rules::digest::{self, StateObject};
use rules::lock::OWN_OPERATIONS;
use rules::{Finding, Gap, Location, Missing};

use crate::memory::room_for_a_state;
use crate::ports::{Backend, Version};
use crate::states::Past;
use crate::{Env, Error, Result};

const LOCK_VERSIONS_LISTED: usize = 1000;

#[derive(PartialEq)]
pub struct Mismatch {
    pub digest: String,
    pub object: StateObject,
    pub version: Option<Version>,
}

impl Mismatch {
    pub fn finding(&self, backend: &Backend, state: &Location) -> Finding {
        let table = backend.digests.as_ref().map_or("", |digests| digests.table());
        digest::finding(state, table, &self.digest, &self.object)
    }
}

/// The digest and what it should describe, if they disagree right now.
pub async fn mismatch(backend: &Backend, key: &str) -> Result<Option<Mismatch>> {
    let Some(digests) = &backend.digests else { return Ok(None) };
    let Some(digest) = digests.get(key).await? else { return Ok(None) };
    let body = backend.states.read(key, None).await?;
    let object = StateObject::of(body.as_ref().map(|body| &body.bytes[..]));
    Ok(object.contradicts(&digest).then(|| Mismatch { digest, object, version: body.map(|body| body.version) }))
}

/// A mismatch that outlasts Terraform's own gap between the two writes, and that someone will run into. `open_since` is
/// when one was first found, if its finding is still open.
pub async fn lasting_mismatch(
    env: &Env,
    state: &Location,
    open_since: Option<Timestamp>,
) -> Result<Option<Finding>, Gap> {
    let unread = |error: Error| error.gap(state, Missing::Digest);
    let backend = env.backend(state).await.map_err(unread)?;
    let look = async || {
        let _room = room_for_a_state().await;
        mismatch(&backend, &state.key).await.map_err(unread)
    };
    let Some(first) = look().await? else { return Ok(None) };
    // A team that locks with lock files alone never reads the digest, and leaves it stale with every write.
    if let (StateObject::Sound(_), Some(version)) = (&first.object, &first.version)
        && open_since.is_none_or(|since| since < version.modified)
        && was_written_under_a_lock_file(env, state, version).await?
    {
        return Ok(None);
    }
    tokio::time::sleep(digest::GAP).await;
    let lasting = look().await?.filter(|second| *second == first);
    Ok(lasting.map(|mismatch| mismatch.finding(&backend, state)))
}

/// A run that only failed on the digest has taken the lock file too, and has written nothing.
async fn was_written_under_a_lock_file(env: &Env, state: &Location, version: &Version) -> Result<bool, Gap> {
    let past = Past::of(env, state).await?;
    let held = past.locks(LOCK_VERSIONS_LISTED).await?.held_at(version.modified).await?;
    Ok(held.iter().any(|lock| !lock.operation.starts_with(OWN_OPERATIONS)))
}
