//! A watched bucket that can't be listed is one finding, however many jobs run into it, and it stops no other bucket.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rules::Location;
use rules::drift::Cause;
use rules::outage::{self, Verdict};
use serde::{Deserialize, Serialize};

use crate::ports::Expect;
use crate::records::{Record, Stored, key_of, unchanged};
use crate::{Deployed, Error, Result};

const BATCH: &str = "outages";

/// Each has a role of its own, so one can be denied what another is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Lister {
    Versions,
    Locks,
    Scans,
}

#[derive(Clone, Serialize, Deserialize)]
struct Outage {
    bucket: Location,
    since: Timestamp,
    failing: BTreeSet<Lister>,
}

impl Record for Outage {
    const PARTITION: &'static str = "outage";
}

impl Deployed {
    pub(crate) fn buckets(&self) -> impl Iterator<Item = &Location> {
        self.config.backends.iter().map(|backend| &backend.url)
    }

    /// Takes one listing for each of [`Self::buckets`]. A failure becomes `None` once it has been reported.
    pub(crate) async fn settle_listings<T>(
        &self,
        lister: Lister,
        listings: Vec<Result<T>>,
    ) -> Result<Vec<Result<Option<T>>>> {
        let known = self.book.list::<Outage>("").await?;
        let (mut settled, mut reported) = (Vec::new(), false);
        for (bucket, listing) in self.buckets().zip(listings) {
            let known = known.iter().find(|known| known.value.bucket == *bucket);
            settled.push(match (listing, known) {
                (Ok(listed), None) => Ok(Some(listed)),
                (Ok(listed), Some(known)) => self.note_recovery(lister, known).await.map(|()| Some(listed)),
                (Err(error), known) => {
                    let noted = self.note_failure(lister, bucket, error, known).await;
                    reported |= noted.is_ok();
                    noted.map(|()| None)
                }
            });
        }
        for detached in known.iter().filter(|known| self.buckets().all(|bucket| *bucket != known.value.bucket)) {
            self.end_outage(detached).await?;
        }
        if reported {
            self.flush(Some(BATCH)).await?;
        }
        Ok(settled)
    }

    /// A job that loses the race for the record is added to it by its next failure.
    async fn note_failure(
        &self,
        lister: Lister,
        bucket: &Location,
        error: Error,
        known: Option<&Stored<Outage>>,
    ) -> Result<()> {
        let first = || Outage { bucket: bucket.clone(), since: self.now(), failing: BTreeSet::new() };
        let mut outage = known.map_or_else(first, |known| known.value.clone());
        if outage.failing.insert(lister) {
            self.book.put(&key_of(bucket), &outage, unchanged(known)).await?;
        }
        if outage::judge(error.is_transient(), outage.since, self.now()) == Verdict::Retry {
            return Err(error);
        }
        tracing::error!(%error, %bucket, "not listed");
        let finding = outage::finding(bucket, &error.to_string());
        self.raise(finding, Vec::new(), &self.batch(BATCH.into()).await?).await.map(drop)
    }

    async fn note_recovery(&self, lister: Lister, known: &Stored<Outage>) -> Result<()> {
        let mut outage = known.value.clone();
        match (outage.failing.remove(&lister), outage.failing.is_empty()) {
            (_, true) => self.end_outage(known).await,
            (true, false) => self.book.put(&known.key, &outage, Expect::Revision(&known.revision)).await.map(drop),
            (false, false) => Ok(()),
        }
    }

    async fn end_outage(&self, known: &Stored<Outage>) -> Result<()> {
        let (bucket, batch) = (known.value.bucket.to_string(), self.batch(BATCH.into()).await?);
        self.close_quietly(&bucket, |finding| finding.has_cause(Cause::Unlisted), &batch).await?;
        self.book.delete_unless_changed(known).await
    }
}
