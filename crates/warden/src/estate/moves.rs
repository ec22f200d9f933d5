//! Looks in other states for what has left one, and takes its findings there.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use rules::Location;
use rules::estate::{Estate, Identity, MovedAway, OLDEST_ARRIVAL};
use rules::finding::{FindingRecord, Inherited, Related};

use super::gather::Gathered;
use super::index::{current, scopes_around};
use super::reach::Reach;
use crate::findings::Findings;
use crate::outbox::Batch;
use crate::ports::{Blobs, Version};
use crate::{Env, Result};

/// The alert about a removal goes out by then, wherever its objects may be.
const LONGEST_SEARCH: Duration = Duration::from_secs(20);
/// `state-check` has little memory.
const MEGABYTES: u32 = 16;

/// The other states, which are looked at only once a write has lost something.
pub(crate) struct Elsewhere<'a> {
    blobs: Option<&'a dyn Blobs>,
    gathered: Option<Gathered>,
}

impl<'a> Elsewhere<'a> {
    pub fn new(blobs: Option<&'a dyn Blobs>) -> Self {
        Elsewhere { blobs, gathered: None }
    }

    /// Where those of `lost`, which the version `before` had, are now. A failure only means that none is found.
    pub async fn find(
        &mut self,
        env: &Env,
        state: &Location,
        before: &str,
        lost: &[String],
        write: &Version,
    ) -> Vec<Related> {
        let search = tokio::time::timeout(LONGEST_SEARCH, self.search(env, state, before, lost, write.modified));
        search
            .await
            .ok()
            .and_then(|found| found.inspect_err(|error| tracing::warn!("{error}")).ok())
            .unwrap_or_default()
    }

    async fn search(
        &mut self,
        env: &Env,
        state: &Location,
        before: &str,
        lost: &[String],
        at: Timestamp,
    ) -> Result<Vec<Related>> {
        let gathered = match &mut self.gathered {
            Some(gathered) => gathered,
            none => {
                let reach = Reach { written_since: OLDEST_ARRIVAL.before(at), megabytes: MEGABYTES, ..Reach::NOW };
                none.insert(current(env, self.blobs, &scopes_around(env, state), reach).await?)
            }
        };
        if !gathered.states.iter().any(|(other, facts)| other != state && !facts.resources.is_empty()) {
            return Ok(Vec::new());
        }
        let _room = crate::memory::room_for_a_state().await;
        let Some(body) = env.backend(state).await?.states.read(&state.key, Some(before)).await? else {
            return Ok(Vec::new());
        };
        let (estate, lost, mut moves) = (gathered.estate(env), lost.iter().collect::<HashSet<_>>(), Vec::new());
        _ = tfstate::parse_each(&body.bytes, |object| {
            let from = object.address.to_string();
            let identity = lost.contains(&from).then(|| Identity::of(&object, &object.attributes.value(), &env.hasher));
            let held = identity.flatten().and_then(|identity| estate.destination(state, &identity, at));
            moves.extend(held.map(|held| Related { from: Some(from), ..held.related() }));
        });
        Ok(moves)
    }
}

/// Drift goes on in its resource's new state, and a removal ends once all that it lost has turned up.
pub(crate) async fn follow_findings(
    env: &Env,
    findings: &Findings,
    estate: &Estate<'_>,
    records: &[FindingRecord],
    batch: &Batch,
) -> Result<()> {
    for record in records.iter().filter(|record| record.is_open() || record.left_its_state()) {
        let (Ok(state), at) = (record.finding.state.parse(), env.now()) else { continue };
        let followed = estate.follow(record, at).filter(|_| record.finding.is_drift());
        let has_left = followed.as_ref().map_or_else(|| estate.explains(&record.finding), |followed| followed.has_left);
        if let Some(followed) = followed {
            let inherited = Inherited { record: record.clone(), state: followed.state, address: followed.address };
            findings.observe(&inherited.state, &inherited, batch).await?;
        }
        if has_left && record.is_open() {
            findings.observe(&state, &MovedAway { record, at }, batch).await?;
        }
    }
    Ok(())
}
