//! Compares a state with the digest that Terraform keeps for it.

use rules::digest::{self, StateObject};
use rules::{Finding, Location};

use crate::Result;
use crate::memory::room_for_a_state;
use crate::ports::{Backend, Version};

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

/// A mismatch that outlasts Terraform's own gap between the two writes, and that someone will run into.
pub async fn lasting_mismatch(backend: &Backend, state: &Location) -> Result<Option<Finding>> {
    let look = async || {
        let _room = room_for_a_state().await;
        mismatch(backend, &state.key).await
    };
    let first = match look().await {
        Ok(Some(first)) => first,
        Err(error) if error.is_transient() => return Err(error),
        // A state that can't be read has been reported as such.
        _ => return Ok(None),
    };
    // A team that locks with lock files alone never reads the digest, and leaves it stale with every write.
    if let (StateObject::Sound(_), Some(version)) = (&first.object, &first.version)
        && backend.locks.lockfile_seen(&state.key).await?.is_some_and(|seen| seen >= version.modified)
    {
        return Ok(None);
    }
    tokio::time::sleep(digest::GAP).await;
    let lasting = look().await?.filter(|second| *second == first);
    Ok(lasting.map(|mismatch| mismatch.finding(backend, state)))
}
