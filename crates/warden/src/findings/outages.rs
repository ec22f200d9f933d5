//! A watched bucket that can't be listed is one finding, however many jobs run into it, and it stops no other bucket.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rules::Location;
use rules::finding::{Check, Seen};
use rules::outage::{self, Verdict};

use super::outbox::Batch;
use super::writer::Findings;
use crate::store::{Lister, Outage, Store, Stored, state_key, unchanged};
use crate::{Env, Error, Result, join_limited};

/// Calls `list` for each watched bucket. A failure becomes `None` once it has been reported.
pub(crate) async fn list_buckets<'a, T, F: Future<Output = Result<T>>>(
    env: &'a Env,
    store: &Store,
    findings: &Findings,
    lister: Lister,
    list: impl Fn(&'a Location) -> F,
) -> Result<Vec<(&'a Location, Result<Option<T>>)>> {
    let outages = Outages { env, store, findings, lister, batch: Batch::new("outages"), began: env.now() };
    let listings = join_limited(4, env.config.buckets().map(list)).await;
    let known = store.list::<Outage>("").await?;
    let mut settled = Vec::new();
    let mut reported = false;
    for (bucket, listing) in env.config.buckets().zip(listings) {
        let known = known.iter().find(|known| known.value.bucket == *bucket);
        let result = match (listing, known) {
            (Ok(listed), None) => Ok(Some(listed)),
            (Ok(listed), Some(known)) => outages.note_recovery(known).await.map(|()| Some(listed)),
            (Err(error), known) => outages.note_failure(bucket, error, known).await.map(|()| None),
        };
        reported |= matches!(result, Ok(None));
        settled.push((bucket, result));
    }
    for detached in known.iter().filter(|known| env.config.buckets().all(|bucket| *bucket != known.value.bucket)) {
        outages.end(detached).await?;
    }
    if reported {
        findings.outbox.send(&outages.batch).await?;
    }
    Ok(settled)
}

struct Outages<'a> {
    env: &'a Env,
    store: &'a Store,
    findings: &'a Findings,
    lister: Lister,
    batch: Batch,
    began: Timestamp,
}

impl Outages<'_> {
    /// A job that loses the race for the record is added to it by its next failure.
    async fn note_failure(&self, bucket: &Location, error: Error, known: Option<&Stored<Outage>>) -> Result<()> {
        let first = || Outage { bucket: bucket.clone(), since: self.env.now(), failing: BTreeSet::new() };
        let mut outage = known.map_or_else(first, |known| known.value.clone());
        if outage.failing.insert(self.lister) {
            self.store.put(&state_key(bucket), outage.clone(), unchanged(known)).await?;
        }
        if outage::judge(error.is_transient(), outage.since, self.env.now()) == Verdict::Retry {
            return Err(error);
        }
        tracing::error!(%error, %bucket, "not listed");
        let finding = outage::finding(bucket, &error.to_string());
        self.findings.observe(bucket, &Seen::all(Check::Listing, Some(finding), self.began), &self.batch).await
    }

    async fn note_recovery(&self, known: &Stored<Outage>) -> Result<()> {
        let mut outage = known.value.clone();
        match (outage.failing.remove(&self.lister), outage.failing.is_empty()) {
            (_, true) => self.end(known).await,
            (true, false) => self.store.put(&known.key, outage, unchanged(Some(known))).await.map(drop),
            (false, false) => Ok(()),
        }
    }

    /// The record stays for as long as the finding does, which a newer failure may have kept open.
    async fn end(&self, known: &Stored<Outage>) -> Result<()> {
        let bucket = &known.value.bucket;
        self.findings.observe(bucket, &Seen::all(Check::Listing, None, self.began), &self.batch).await?;
        if self.findings.open(Some(bucket)).await?.iter().all(|open| open.check != Check::Listing) {
            self.store.delete_unless_changed(known).await?;
        }
        Ok(())
    }
}
