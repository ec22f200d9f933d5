//! The scheduled reaper: notes each lock, warns, and later releases. It records its intent before it deletes, so that
//! no release goes unreported.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use rules::lock::{History, Lock, Verdict, cap_reached};
use rules::{Finding, Kind, Location, Span};
use serde::{Deserialize, Serialize};

use crate::drift::Job;
use crate::locks::{Judge, Release};
use crate::outages::Lister;
use crate::ports::Expect;
use crate::records::{Batch, Record, Stored};
use crate::{Deployed, PARALLEL_CALLS, Result, first_error, join_limited};

/// An intent this old belongs to a reaper that has stopped. It is longer than the function's timeout.
const INTENT_LEASE: Span = Span::minutes(4);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SeenLock {
    pub lock: Lock,
    pub first_seen: Timestamp,
    pub warned_at: Option<Timestamp>,
    /// When a reaper set out to release it.
    pub intent: Option<Timestamp>,
}

impl Record for SeenLock {
    const PARTITION: &'static str = "lock";
}

impl SeenLock {
    pub fn history(&self, muted: bool) -> History {
        History { first_seen: Some(self.first_seen), warned_at: self.warned_at, muted }
    }
}

impl Deployed {
    /// What the reaper knows of each lock, by id.
    pub async fn lock_histories(&self) -> Result<HashMap<String, History>> {
        let (batch, sightings) = futures::try_join!(self.batch(String::new()), self.book.list::<SeenLock>(""))?;
        Ok(sightings
            .into_iter()
            .map(|s| (s.key, s.value.history(batch.mutes(&s.value.lock.state.to_string()))))
            .collect())
    }

    /// Returns how many locks it released.
    pub async fn reap(&self) -> Result<usize> {
        let batch = self.batch("locks".into()).await?;
        // Sightings are read first, so that one which another reaper adds meanwhile is not taken for a vanished lock.
        let mut sightings: HashMap<_, _> =
            self.book.list::<SeenLock>("").await?.into_iter().map(|s| (s.key.clone(), s)).collect();
        let scopes: Vec<_> = self.buckets().collect();
        let surveys = join_limited(4, scopes.iter().map(|scope| self.survey_locks(scope))).await;
        let surveys = self.settle_listings(Lister::Locks, surveys).await?;
        let locks: HashMap<_, _> = surveys.iter().flatten().flatten().flatten().map(|lock| (lock.id(), lock)).collect();
        let present: Vec<_> = locks.iter().map(|(id, lock)| (*lock, sightings.remove(id))).collect();
        let failed: Vec<_> = scopes
            .iter()
            .zip(&surveys)
            .filter(|(_, survey)| !matches!(survey, Ok(Some(_))))
            .map(|(scope, _)| *scope)
            .collect();
        let gone =
            sightings.values().filter(|sighting| !failed.iter().any(|scope| scope.covers(&sighting.value.lock.state)));
        let mut results = join_limited(PARALLEL_CALLS, gone.map(|sighting| self.forget(sighting, &batch))).await;

        let noted =
            join_limited(PARALLEL_CALLS, present.into_iter().map(|(lock, known)| self.note(lock, known, &batch))).await;
        let mut expired: Vec<_> = noted.iter().flatten().flatten().collect();
        expired.sort_by_key(|sighting| (sighting.value.first_seen, &sighting.key));
        let cap = self.config.locks.max_releases;
        let waiting: Vec<_> = expired.iter().skip(cap).map(|sighting| &sighting.value.lock).collect();
        results.push(self.report_cap(&scopes, &waiting, &batch).await);
        let releases = join_limited(
            PARALLEL_CALLS,
            expired.iter().take(cap).map(|sighting| self.release_sighted(sighting, &batch)),
        )
        .await;
        let released = releases.iter().filter(|released| **released == Ok(true)).count();

        results.push(self.flush(Some(batch.name())).await);
        results.extend(releases.into_iter().map(|result| result.map(drop)));
        results.extend(noted.into_iter().map(|result| result.map(drop)));
        first_error(surveys.into_iter().map(|result| result.map(drop)).chain(results)).map(|_| released)
    }

    /// Brings a lock's sighting and warning up to date. Returns the sighting if the lock has expired.
    async fn note(
        &self,
        lock: &Lock,
        known: Option<Stored<SeenLock>>,
        batch: &Batch,
    ) -> Result<Option<Stored<SeenLock>>> {
        let (url, now) = (lock.state.to_string(), self.now());
        let first = || SeenLock { lock: lock.clone(), first_seen: now, warned_at: None, intent: None };
        let mut sighting =
            SeenLock { lock: lock.clone(), ..known.as_ref().map_or_else(first, |known| known.value.clone()) };
        let judge = |sighting: &SeenLock| self.verdict(lock, Judge::Schedule, sighting.history(batch.mutes(&url)));
        // A warning from before the latest sign of life is spent, and the next needs an alert of its own.
        let revived = known.as_ref().is_some_and(|known| known.value.lock.last_write != lock.last_write);
        if revived {
            sighting.warned_at = None;
            self.close_quietly(&url, |finding| is_about(finding, lock), batch).await?;
        }
        if let Some(warning) =
            lock.warning(judge(&sighting), &self.config.settings(&lock.state), sighting.history(false), now)
            && sighting.warned_at.is_none()
        {
            let entry = self.raise(warning, Vec::new(), batch).await?;
            sighting.warned_at = self.sent_at(&entry.letter_key()).await?;
        }
        let revision = match &known {
            Some(known) if known.value.lock == *lock && known.value.warned_at == sighting.warned_at => {
                Some(known.revision.clone())
            }
            known => self.book.put(&lock.id(), &sighting, crate::records::unchanged(known.as_ref())).await?,
        };
        let free = sighting.intent.is_none_or(|intent| INTENT_LEASE.after(intent) <= now);
        let expired = free && judge(&sighting) == Verdict::Expired;
        Ok(revision.filter(|_| expired).map(|revision| Stored { key: lock.id(), revision, value: sighting }))
    }

    async fn release_sighted(&self, stored: &Stored<SeenLock>, batch: &Batch) -> Result<bool> {
        let value = SeenLock { intent: Some(self.now()), ..stored.value.clone() };
        let Some(revision) = self.book.put(&stored.key, &value, Expect::Revision(&stored.revision)).await? else {
            return Ok(false);
        };
        let claimed = Stored { key: stored.key.clone(), revision, value };
        match self.release(&claimed.value.lock).await? {
            // An earlier attempt's intent stays on record: that one may have deleted a part.
            Release::NotOurs => {
                self.book.put(&stored.key, &stored.value, Expect::Revision(&claimed.revision)).await.map(|_| false)
            }
            done => self.announce_release(&claimed, done == Release::Confirmed, batch).await.map(|()| true),
        }
    }

    async fn announce_release(&self, stored: &Stored<SeenLock>, confirmed: bool, batch: &Batch) -> Result<()> {
        let (lock, at) = (&stored.value.lock, stored.value.intent.unwrap_or(self.now()));
        let finding = lock.reaped(confirmed, &self.config.settings(&lock.state), stored.value.history(false), at);
        self.raise(finding, Vec::new(), &batch.clone().unmuted()).await?;
        if lock.may_have_changed_things() {
            self.queue
                .send(&[Job::run(format!("reaped-{}", stored.key), Some(lock.state.clone()))], Duration::ZERO)
                .await?;
        }
        self.drop_sighting(stored, batch).await
    }

    async fn forget(&self, stored: &Stored<SeenLock>, batch: &Batch) -> Result<()> {
        match stored.value.intent {
            None => self.drop_sighting(stored, batch).await,
            Some(intent) if INTENT_LEASE.after(intent) <= self.now() => {
                self.announce_release(stored, false, batch).await
            }
            Some(_) => Ok(()),
        }
    }

    async fn drop_sighting(&self, stored: &Stored<SeenLock>, batch: &Batch) -> Result<()> {
        let lock = &stored.value.lock;
        self.close_quietly(&lock.state.to_string(), |finding| is_about(finding, lock), batch).await?;
        self.book.delete_unless_changed(stored).await
    }

    /// One alert for as long as the cap keeps being hit.
    async fn report_cap(&self, scopes: &[&Location], waiting: &[&Lock], batch: &Batch) -> Result<()> {
        for scope in scopes {
            let count = waiting.iter().filter(|lock| scope.covers(&lock.state)).count();
            let finding = cap_reached(scope, self.config.locks.max_releases, count);
            match count {
                0 => self.close_quietly(&finding.state, |open| open.id == finding.id, batch).await?,
                _ => drop(self.raise(finding, Vec::new(), batch).await?),
            }
        }
        Ok(())
    }
}

fn is_about(finding: &Finding, lock: &Lock) -> bool {
    [Kind::LockStale, Kind::LockUnreadable].into_iter().any(|kind| finding.id == lock.finding_id(kind))
}
