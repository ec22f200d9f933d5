//! Looks in a bucket's history for what applies have done.

use jiff::Timestamp;
use rules::Location;
use tfstate::{Document, LockRecord, State};

use crate::{Env, Result};

const VERSIONS_SEARCHED: usize = 20;

/// Visits the state's earlier versions, newest first, for as long as `visit` asks for more.
pub(super) async fn each_earlier_version(
    env: &Env,
    state: &Location,
    mut visit: impl FnMut(&State) -> bool,
) -> Result<()> {
    let states = env.backend(state).await?.states;
    for version in states.versions(&state.key, &[], VERSIONS_SEARCHED).await?.iter().skip(1).filter(|one| !one.deleted)
    {
        let Some(body) = states.read(&state.key, Some(&version.id)).await? else { continue };
        if matches!(tfstate::parse(&body.bytes), Ok(Document::State(earlier)) if !visit(&earlier)) {
            break;
        }
    }
    Ok(())
}

/// When an apply last took the lock file. One that only puts drift back writes no new version of the state.
pub(super) async fn last_apply_lock(env: &Env, state: &Location, since: Timestamp) -> Result<Option<Timestamp>> {
    let (states, key) = (env.backend(state).await?.states, format!("{}.tflock", state.key));
    let versions = states.versions(&key, &[], 2 * VERSIONS_SEARCHED).await?;
    for version in versions.iter().filter(|version| !version.deleted && version.modified >= since) {
        let body = states.read(&key, Some(&version.id)).await?;
        let lock = body.and_then(|body| LockRecord::parse(&String::from_utf8_lossy(&body.bytes)));
        if lock.is_some_and(|lock| lock.command() == "apply") {
            return Ok(Some(version.modified));
        }
    }
    Ok(None)
}
