//! Ends the findings that no check will ever look at again.

use std::collections::{BTreeMap, HashSet};

use rules::finding::{Check, FindingRecord, Seen};
use rules::{Cause, Location};

use crate::findings::Findings;
use crate::index::Index;
use crate::outbox::Batch;
use crate::store::{SeenLock, Store};
use crate::{Env, Result};

pub(super) async fn end_abandoned_findings(env: &Env, store: &Store, findings: &Findings, index: &Index) -> Result<()> {
    // A lock's record is written before its warning, so it is read after.
    let (at, open) = (env.now(), findings.open(None).await?);
    let locks = store.values::<SeenLock>("").await?;
    let mut by_state = BTreeMap::<Location, Vec<&FindingRecord>>::new();
    for record in &open {
        record.finding.state.parse().into_iter().for_each(|state| by_state.entry(state).or_default().push(record));
    }
    for (state, records) in by_state {
        let (is_bucket, watched) = (env.config.buckets().any(|bucket| *bucket == state), env.config.watches(&state));
        let mut abandoned = Vec::new();
        for FindingRecord { finding, .. } in records {
            let is_abandoned = match finding.check() {
                // A deleted state has a finding of its own.
                Check::Drift | Check::Coverage => {
                    !index.states.contains_key(&state) && (!watched || is_missing(env, &state).await)
                }
                Check::Digest => !watched,
                Check::Lock if finding.cause == Some(Cause::ReleaseCap) => !is_bucket,
                Check::Lock => !locks.iter().any(|seen| seen.lock.state == state && seen.lock.is_subject_of(finding)),
                Check::Unmanaged => !is_bucket || !env.config.drift.unmanaged,
                Check::Listing => !is_bucket,
                Check::Estate => !env.config.checks.makes_any(),
                Check::Version | Check::Revert | Check::Plan | Check::Setup => false,
            };
            abandoned.extend(is_abandoned.then_some(finding));
        }
        let ids: HashSet<_> = abandoned.iter().map(|finding| &finding.id).collect();
        for check in abandoned.iter().map(|finding| finding.check()).collect::<HashSet<_>>() {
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
