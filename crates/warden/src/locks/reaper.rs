//! The scheduled reaper: notes each lock, warns, and later releases. It records its intent before it deletes, so that
//! no release goes unreported.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use rules::finding::{Check, FindingRecord, Found, Seen, Silences};
use rules::lock::{History, Lock, Verdict, cap_reached};
use rules::{Finding, Location, Span};

use super::release::{Release, release, survey};
use super::review::Judge;
use crate::concurrent::PARALLEL_CALLS;
use crate::findings::outages::list_buckets;
use crate::findings::outbox::Batch;
use crate::findings::{Findings, silences};
use crate::ports::{Job, Queue};
use crate::queue::ask_for_audit;
use crate::store::{Lister, SeenLock, Store, Stored, unchanged};
use crate::{Env, Result, first_error, join_limited};

/// An intent this old belongs to a reaper that has stopped. It is longer than the function's timeout.
const INTENT_LEASE: Span = Span::minutes(4);

/// Returns how many locks it released.
#[tracing::instrument(skip_all)]
pub async fn reap(env: &Env, store: &Store, findings: &Findings, queue: &dyn Queue) -> Result<usize> {
    // These are read first, so that a lock which another reaper notes meanwhile is not taken for a vanished one.
    let (known, silences) = futures::try_join!(store.list::<SeenLock>(""), silences::load(store))?;
    let mut known: HashMap<_, _> = known.into_iter().map(|seen| (seen.key.clone(), seen)).collect();
    let reaper = Reaper { env, store, findings, queue, silences, batch: Batch::new("locks"), began: env.now() };
    let surveys = list_buckets(env, store, findings, Lister::Locks, |bucket| survey(env, bucket)).await?;
    let locks: HashMap<_, _> =
        surveys.iter().flat_map(|(_, locks)| locks).flatten().flatten().map(|lock| (lock.id(), lock)).collect();
    let present: Vec<_> = locks.iter().map(|(id, lock)| (*lock, known.remove(id))).collect();
    let (listed, failed): (Vec<_>, Vec<_>) = surveys.iter().partition(|(_, locks)| matches!(locks, Ok(Some(_))));
    let gone = known.values().filter(|seen| !failed.iter().any(|(bucket, _)| bucket.covers(&seen.value.lock.state)));
    let mut results = join_limited(PARALLEL_CALLS, gone.map(|seen| reaper.forget(seen))).await;

    let noted = join_limited(PARALLEL_CALLS, present.into_iter().map(|(lock, known)| reaper.note(lock, known))).await;
    let (mut expired, staying): (Vec<_>, Vec<_>) =
        noted.iter().flatten().flatten().partition(|seen| reaper.has_expired(&seen.value));
    expired.sort_by_key(|seen| (seen.value.first_seen, &seen.key));
    let (due, waiting) = expired.split_at(env.config.locks.max_releases.min(expired.len()));
    for (bucket, _) in listed {
        results.push(reaper.report_cap(bucket, waiting).await);
    }
    let releases = join_limited(PARALLEL_CALLS, due.iter().map(|seen| reaper.release(seen))).await;
    let released = releases.iter().filter(|released| **released == Ok(true)).count();

    results.push(findings.outbox.send(&reaper.batch).await);
    results.extend(join_limited(PARALLEL_CALLS, staying.iter().map(|seen| reaper.note_warning(seen))).await);
    results.extend(releases.into_iter().map(|result| result.map(drop)));
    results.extend(noted.into_iter().map(|result| result.map(drop)));
    first_error(surveys.into_iter().map(|(_, result)| result.map(drop)).chain(results)).map(|_| released)
}

struct Reaper<'a> {
    env: &'a Env,
    store: &'a Store,
    findings: &'a Findings,
    queue: &'a dyn Queue,
    silences: Silences,
    batch: Batch,
    /// Before any lock was listed.
    began: Timestamp,
}

impl Reaper<'_> {
    fn history(&self, seen: &SeenLock) -> History {
        seen.lock.with_silences(seen.history(), &self.silences, self.env.now())
    }

    fn verdict(&self, seen: &SeenLock) -> Verdict {
        Judge::Schedule.verdict(self.env, &seen.lock, self.history(seen))
    }

    fn has_expired(&self, seen: &SeenLock) -> bool {
        seen.intent.is_none_or(|intent| INTENT_LEASE.after(intent) <= self.env.now())
            && self.verdict(seen) == Verdict::Expired
    }

    /// Says whether a lock deserves a warning.
    async fn observe(&self, lock: &Lock, warning: Option<Finding>) -> Result<()> {
        let found = warning.into_iter().map(|warning| Found::standing(warning, self.began)).collect();
        let looked_at = |open: &FindingRecord| lock.is_subject_of(&open.finding);
        self.findings
            .observe(&lock.state, &Seen { check: Check::Lock, found, looked_at, at: self.began }, &self.batch)
            .await
    }

    /// Brings a lock's record and warning up to date. `None` if another reaper is doing the same.
    async fn note(&self, lock: &Lock, known: Option<Stored<SeenLock>>) -> Result<Option<Stored<SeenLock>>> {
        let first = || SeenLock { lock: lock.clone(), first_seen: self.env.now(), warned_at: None, intent: None };
        let mut seen =
            SeenLock { lock: lock.clone(), ..known.as_ref().map_or_else(first, |known| known.value.clone()) };
        // A warning from before the latest sign of life is spent. An acknowledged one stays open, or a long migration
        // would lose its acknowledgement each time that it writes the state.
        let revived = known.as_ref().is_some_and(|known| known.value.lock.last_write != lock.last_write);
        if revived || matches!(self.verdict(&seen), Verdict::Fresh { .. }) {
            seen.warned_at = None;
            if known.is_some() && !self.history(&seen).acknowledged {
                self.observe(lock, None).await?;
            }
        }
        let settings = self.env.config.settings(&lock.state);
        let warning = lock.warning(self.verdict(&seen), &settings, self.history(&seen), self.env.now());
        let stored = match known {
            Some(known) if known.value == seen => Some(known),
            known => self.store.put(&lock.id(), seen, unchanged(known.as_ref())).await?,
        };
        if stored.is_some() && warning.is_some() {
            self.observe(lock, warning).await?;
        }
        Ok(stored)
    }

    /// The notice before a release counts from when its warning is known to be out.
    async fn note_warning(&self, stored: &Stored<SeenLock>) -> Result<()> {
        let seen = &stored.value;
        if seen.warned_at.is_some() || !matches!(self.verdict(seen), Verdict::Stale(_)) {
            return Ok(());
        }
        let open = self.findings.open(Some(&seen.lock.state)).await?;
        let Some(warning) = open.iter().find(|open| seen.lock.is_subject_of(&open.finding)) else { return Ok(()) };
        if self.findings.outbox.has_sent(warning).await? {
            self.look_for_orphans(seen).await?;
            let warned = SeenLock { warned_at: Some(self.env.now()), ..seen.clone() };
            self.store.put(&stored.key, warned, unchanged(Some(stored))).await?;
        }
        Ok(())
    }

    /// This function can read no state and no resource, so the scanner does that.
    async fn look_for_orphans(&self, seen: &SeenLock) -> Result<()> {
        match seen.lock.facts(seen.history(), self.env.now()).is_of_an_apply() {
            true => ask_for_audit(self.env, self.queue, true).await,
            false => Ok(()),
        }
    }

    async fn release(&self, stored: &Stored<SeenLock>) -> Result<bool> {
        // Someone may have asked to keep it since this run began.
        let lock = &stored.value.lock;
        let latest = lock.with_silences(stored.value.history(), &silences::load(self.store).await?, self.env.now());
        if Judge::Schedule.verdict(self.env, lock, latest) != Verdict::Expired {
            return Ok(false);
        }
        let intent = SeenLock { intent: Some(self.env.now()), ..stored.value.clone() };
        let Some(claimed) = self.store.put(&stored.key, intent, unchanged(Some(stored))).await? else {
            return Ok(false);
        };
        match release(self.env, lock).await? {
            // An earlier attempt's intent stays on record: that one may have deleted a part.
            Release::NotOurs => {
                self.store.put(&stored.key, stored.value.clone(), unchanged(Some(&claimed))).await.map(|_| false)
            }
            done => self.announce_release(&claimed, done == Release::Confirmed).await.map(|()| true),
        }
    }

    async fn announce_release(&self, stored: &Stored<SeenLock>, confirmed: bool) -> Result<()> {
        let lock = &stored.value.lock;
        let at = stored.value.intent.unwrap_or(self.env.now());
        let finding = lock.reaped(confirmed, &self.env.config.settings(&lock.state), stored.value.history(), at);
        self.findings.observe(&lock.state, &Seen::notice(Check::Lock, finding, at), &self.batch).await?;
        if lock.may_have_changed_things() {
            let scan = Job::run(format!("reaped-{}", stored.key), Some(lock.state.clone()));
            self.queue.send(&[scan], Duration::ZERO).await?;
        }
        self.look_for_orphans(&stored.value).await?;
        self.drop_record(stored).await
    }

    async fn forget(&self, stored: &Stored<SeenLock>) -> Result<()> {
        match stored.value.intent {
            None => self.drop_record(stored).await,
            Some(intent) if INTENT_LEASE.after(intent) <= self.env.now() => self.announce_release(stored, false).await,
            Some(_) => Ok(()),
        }
    }

    async fn drop_record(&self, stored: &Stored<SeenLock>) -> Result<()> {
        let lock = &stored.value.lock;
        let looked_at = |open: &FindingRecord| lock.is_subject_of(&open.finding);
        // A lock's ID is never used again, so no read can be newer than this one.
        let gone = Seen { check: Check::Lock, found: Vec::new(), looked_at, at: self.env.now() };
        self.findings.observe(&lock.state, &gone, &self.batch).await?;
        self.store.delete_unless_changed(stored).await.map(drop)
    }

    /// One alert for as long as the cap keeps being hit.
    async fn report_cap(&self, bucket: &Location, waiting: &[&Stored<SeenLock>]) -> Result<()> {
        let count = waiting.iter().filter(|seen| bucket.covers(&seen.value.lock.state)).count();
        let finding = cap_reached(bucket, self.env.config.locks.max_releases, count);
        let looked_at = |open: &FindingRecord| open.finding.id == finding.id;
        let found = (count > 0).then(|| Found::standing(finding.clone(), self.began)).into_iter().collect();
        self.findings.observe(bucket, &Seen { check: Check::Lock, found, looked_at, at: self.began }, &self.batch).await
    }
}
