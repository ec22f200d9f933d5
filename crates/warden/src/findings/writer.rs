//! The only writer of findings. It loads a state's records, lets `reconcile` decide, and commits each step together
//! with its alert. After a lost write it loads and decides again.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use rules::drift::evidence::Recorded;
use rules::finding::{
    ADDRESS_CHARS, Check, Ending, FindingRecord, Found, Inherited, Observation, Reason, Seen, Transition, reconcile,
};
use rules::log::Entry;
use rules::{Finding, Location, shortened};

use crate::concurrent::PARALLEL_CALLS;
use crate::findings::outbox::{Batch, Outbox};
use crate::findings::silences::StoredSilences;
use crate::store::{Ack, Store, Stored, delete, entry_write, finding_key, put, state_prefix, unchanged};
use crate::{Env, Error, Result, first_error, join_limited};

/// Every shard of a large state may be writing the same record.
const ATTEMPTS: u64 = 12;

#[derive(Clone)]
pub struct Findings {
    env: Env,
    store: Store,
    pub outbox: Outbox,
}

/// What one decision was made from.
struct Loaded {
    records: HashMap<String, Stored<FindingRecord>>,
    silences: StoredSilences,
}

impl Findings {
    pub(crate) fn new(env: Env, store: Store, outbox: Outbox) -> Self {
        Findings { env, store, outbox }
    }

    /// Of one state, or of all.
    pub async fn open(&self, state: Option<&Location>) -> Result<Vec<FindingRecord>> {
        let mut records = self.store.values::<FindingRecord>(&state.map(state_prefix).unwrap_or_default()).await?;
        records.retain(FindingRecord::is_open);
        Ok(records)
    }

    /// What a scan of the state needs to know of its earlier drift.
    pub async fn recorded(&self, state: &Location) -> Result<Recorded> {
        Ok(Recorded::new(self.store.values(&state_prefix(state)).await?))
    }

    /// Records what a check saw of a state, and puts the alerts that follow from it in the outbox.
    pub async fn observe(&self, state: &Location, seen: &impl Observation, batch: &Batch) -> Result<()> {
        let seen = Storable::new(seen, self.env.config.settings(state).owner);
        for attempt in 1..=ATTEMPTS {
            let records = self.store.list::<FindingRecord>(&state_prefix(state)).await?;
            let known: Vec<_> = records.iter().map(|stored| stored.value.clone()).collect();
            if seen.found.is_empty() && seen.inherited().is_none() && !known.iter().any(FindingRecord::is_followed) {
                return Ok(());
            }
            let records = records.into_iter().map(|stored| (stored.key.clone(), stored)).collect();
            let loaded = Loaded { records, silences: StoredSilences::load(&self.store).await? };
            let transitions = reconcile(&known, &seen, &loaded.silences.values(), self.env.now());
            let (first, rest): (Vec<_>, Vec<_>) = transitions.iter().partition(|one| one.why == Reason::Undone);
            if self.commit_all(&first, &loaded, batch).await? && self.commit_all(&rest, &loaded, batch).await? {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..20 * attempt))).await;
        }
        Err(Error::Unavailable(format!("other workers keep changing the findings of {state}")))
    }

    async fn commit_all(&self, transitions: &[&Transition], loaded: &Loaded, batch: &Batch) -> Result<bool> {
        let commits = transitions.iter().map(|transition| self.commit(transition, loaded, batch));
        Ok(first_error(join_limited(PARALLEL_CALLS, commits).await)?.into_iter().all(|committed| committed))
    }

    /// False if someone else wrote first.
    async fn commit(&self, transition: &Transition, loaded: &Loaded, batch: &Batch) -> Result<bool> {
        let Transition { record, alert, why, replaced, acknowledgement } = transition;
        let mut writes = Vec::new();
        for (record, wanted) in [(record, acknowledgement)].into_iter().chain(replaced.iter().map(|old| (old, &None))) {
            let key = finding_key(&record.finding);
            let ack = loaded.silences.ack(record);
            writes.push(put(&key, record, unchanged(loaded.records.get(&key)))?.0);
            let before = loaded.records.get(&key).map(|stored| &stored.value);
            for entry in Entry::between(before, record, wanted.as_ref(), self.env.now()) {
                writes.push(entry_write(&entry)?);
            }
            match wanted {
                Some(wanted) if ack.is_none_or(|ack| ack.value.0 != *wanted) => {
                    writes.push(put(&record.episode_key(), &Ack(wanted.clone()), unchanged(ack))?.0);
                }
                // Deleting one that is absent makes the commit fail if someone has just written it.
                None if ack.is_some() || !record.is_open() => {
                    writes.push(delete::<Ack>(&record.episode_key(), unchanged(ack)))
                }
                _ => {}
            }
        }
        let committed = match alert {
            Some(alert) => self.outbox.commit_with(writes, record, alert, batch).await?,
            None => self.store.commit(writes).await?,
        };
        let Finding { id, kind, status, state, .. } = &record.finding;
        tracing::info!(id, %kind, %status, state, ?why, alerted = alert.is_some(), committed, "finding");
        Ok(committed)
    }

    /// Alerts what a mute or an acknowledgement no longer hides, and deletes the silences that are spent. Returns the
    /// open findings.
    pub async fn review_silences(&self, batch: &Batch) -> Result<Vec<FindingRecord>> {
        // In this order, an acknowledgement is never read before the finding that it is for.
        let stored = StoredSilences::load(&self.store).await?;
        let now = self.env.now();
        let open = self.open(None).await?;
        let nothing = Seen::only(Check::Setup, Vec::new());
        let reminders = reconcile(&open, &nothing, &stored.values(), now);
        let states: BTreeSet<Location> =
            reminders.iter().filter_map(|one| one.record.finding.state.parse().ok()).collect();
        first_error(join_limited(4, states.iter().map(|state| self.observe(state, &nothing, batch))).await)?;
        let episodes: HashSet<_> = open.iter().map(FindingRecord::episode_key).collect();
        for ack in stored.acks.iter().filter(|ack| !episodes.contains(&ack.key)) {
            self.store.delete_unless_changed(ack).await?;
        }
        for mute in stored.mutes.iter().filter(|mute| !mute.value.0.is_active(now)) {
            self.store.delete_unless_changed(mute).await?;
        }
        Ok(open)
    }
}

/// An observation whose findings have their owner, and fit a record.
struct Storable<'a, O> {
    seen: &'a O,
    found: Vec<Found>,
}

impl<'a, O: Observation> Storable<'a, O> {
    fn new(seen: &'a O, owner: Option<String>) -> Self {
        let storable = |mut found: Found| {
            found.finding = Finding { owner: owner.clone(), ..found.finding }.bounded();
            found
        };
        Storable { seen, found: seen.found().iter().cloned().map(storable).collect() }
    }
}

impl<O: Observation> Observation for Storable<'_, O> {
    fn check(&self) -> Check {
        self.seen.check()
    }

    fn found(&self) -> &[Found] {
        &self.found
    }

    fn ended(&self, open: &FindingRecord) -> Option<(Ending, Timestamp)> {
        self.seen.ended(open)
    }

    fn undone_by_apply(&self, open: &FindingRecord) -> bool {
        self.seen.undone_by_apply(open)
    }

    fn inherited(&self) -> Option<&Inherited> {
        self.seen.inherited()
    }

    fn address_now(&self, open: &FindingRecord) -> Option<String> {
        self.seen.address_now(open).map(|address| shortened(&address, ADDRESS_CHARS))
    }
}
