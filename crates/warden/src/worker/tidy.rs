//! Ends the findings that no check will ever look at again.

use std::collections::{BTreeMap, HashSet};

use rules::finding::{Check, FindingRecord, Seen};
use rules::index::IndexedStates;
use rules::{Cause, Location};

use crate::findings::outbox::Batch;
use crate::store::SeenLock;
use crate::{Deployed, Env, Result};

pub(super) async fn end_abandoned_findings(
    Deployed { env, store, findings, .. }: &Deployed,
    index: &IndexedStates,
) -> Result<()> {
    let at = env.now();
    let open = findings.open(None).await?;
    // A lock's record is written before its warning, so it is read after.
    let locks = store.values::<SeenLock>("").await?;
    let mut by_state = BTreeMap::<Location, Vec<&FindingRecord>>::new();
    for record in &open {
        record.finding.state.parse().into_iter().for_each(|state| by_state.entry(state).or_default().push(record));
    }
    for (state, records) in by_state {
        let is_bucket = env.config.buckets().any(|bucket| *bucket == state);
        let watched = env.config.watches(&state);
        let mut abandoned = Vec::new();
        for record @ FindingRecord { finding, .. } in records {
            let is_abandoned = match record.check {
                // A deleted state has a finding of its own.
                Check::Drift | Check::Coverage => !index.holds(&state) && (!watched || is_missing(env, &state).await),
                Check::Digest | Check::Unsaved => !watched,
                Check::Lock if finding.cause == Some(Cause::ReleaseCap) => !is_bucket,
                Check::Lock => !locks.iter().any(|seen| seen.lock.state == state && seen.lock.is_subject_of(finding)),
                Check::Unmanaged => !is_bucket || !env.config.drift.unmanaged,
                Check::Listing => !is_bucket,
                Check::Estate => !env.config.checks.makes_any(),
                Check::Version | Check::Revert | Check::Setup => false,
            };
            abandoned.extend(is_abandoned.then_some(record));
        }
        let ids: HashSet<_> = abandoned.iter().map(|record| &record.finding.id).collect();
        for check in abandoned.iter().map(|record| record.check).collect::<HashSet<_>>() {
            let seen =
                Seen { check, found: Vec::new(), looked_at: |open: &FindingRecord| ids.contains(&open.finding.id), at };
            findings.observe(&state, &seen, &Batch::new("abandoned")).await?;
        }
    }
    Ok(())
}

async fn is_missing(env: &Env, state: &Location) -> bool {
    async { env.backend(state).await?.states.head(&state.key).await }.await == Ok(None)
}
