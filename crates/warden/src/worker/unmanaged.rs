//! A run's search for resources that no state owns.

use rules::finding::{Check, FindingRecord, Found, Seen};
use rules::{Location, Report};
use tfstate::Address;
use tokio::time::Instant;

use super::context::Worker;
use super::run::{self, Worked, finish};
use crate::concurrent::before;
use crate::drift::{Scan, Search};
use crate::ports::Version;
use crate::states::{Opened, open_candidate};
use crate::{Deployed, Result};

pub(super) async fn search(worker: &Worker, run: &str, deadline: Option<Instant>) -> Result<Worked> {
    let Deployed { env, store, findings, .. } = &worker.deployed;
    let run = run::load(store, run).await?;
    let homes = buckets_with_findings(&worker.deployed).await?;
    // An id covers the bucket that its finding is filed under, so that stays the same if the buckets change order.
    let Some(scope) = homes.first().copied().or(env.config.buckets().next()).filter(|_| env.config.drift.unmanaged)
    else {
        return finish(worker, &run, "unmanaged", Report::default()).await;
    };
    let at = env.now();
    let index = worker.index.listed_now().await?;
    let mut search = Search::new(&worker.scanner, &index);
    search.store = Some(store);
    for (state, _) in index.in_use().filter(|(state, facts)| facts.exists() && !index.is_unread(state)) {
        match before(deadline, open_candidate(env, state, &Version::default())).await.transpose()? {
            Some(Some(Opened::State(loaded))) => search.add(&Scan::new(env, *loaded, |_| false)).await?,
            Some(Some(Opened::Unscannable(_))) | None => search.all_readable = false,
            Some(Some(Opened::Nothing) | None) => {}
        }
    }
    let all_readable = search.all_readable;
    let (found, listing) = search.run(scope, deadline).await;
    let looked_at = |open: &FindingRecord| {
        let Some(Ok(Address { resource, .. })) = open.finding.address.as_deref().map(str::parse) else { return true };
        !listing.failed.contains_key(&resource.type_name)
            && (all_readable || listing.listed.contains(&resource.type_name))
    };
    let found = found.into_iter().map(|finding| Found::standing(finding, at)).collect();
    let batch = run::batch(&run, false);
    findings.observe(scope, &Seen { check: Check::Unmanaged, found, looked_at, at }, &batch).await?;
    for other in homes.into_iter().skip(1) {
        findings.observe(other, &Seen::all(Check::Unmanaged, None, at), &batch).await?;
    }
    finish(worker, &run, "unmanaged", Report::default()).await
}

async fn buckets_with_findings(Deployed { env, findings, .. }: &Deployed) -> Result<Vec<&Location>> {
    let mut buckets = Vec::new();
    for bucket in env.config.buckets() {
        let open = findings.open(Some(bucket)).await?;
        if open.iter().any(|open| open.check == Check::Unmanaged) && !buckets.contains(&bucket) {
            buckets.push(bucket);
        }
    }
    Ok(buckets)
}
