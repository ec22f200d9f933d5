//! The index of every watched state. A listing brings it up to date by comparing ETags, so it never depends on an event
//! having arrived. The listing is saved, so that the jobs of a run need not each make their own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use rules::arn::account_of_arn;
use rules::drift::account_region::role_of;
use rules::drift::coverage::LastScan;
use rules::index::{Contents, Indexed};
use rules::{Cause, Location};
use tokio::sync::Mutex;

use crate::findings::Findings;
use crate::outages::list_buckets;
use crate::ports::{Accounts, Blobs, Version};
use crate::states::{Opened, candidates, open_candidate};
use crate::store::{LISTING_NAME, Lister, Listing, Store, index_name, load, save};
use crate::{Env, Result, first_error, join_limited};

type Entries = BTreeMap<Location, Arc<Indexed>>;

#[derive(Default)]
pub struct Index {
    pub listing: Listing,
    pub states: Entries,
}

impl Index {
    pub fn is_unlisted(&self, state: &Location) -> bool {
        self.listing.unlisted.iter().any(|bucket| bucket.covers(state))
    }
}

pub struct Indexer {
    env: Env,
    store: Store,
    findings: Findings,
    blobs: Arc<dyn Blobs>,
    accounts: Arc<dyn Accounts>,
    cache: Mutex<Entries>,
}

impl Indexer {
    pub fn new(env: Env, store: Store, findings: Findings, blobs: Arc<dyn Blobs>, accounts: Arc<dyn Accounts>) -> Self {
        Indexer { env, store, findings, blobs, accounts, cache: Mutex::default() }
    }

    /// Lists every bucket.
    pub async fn list(&self) -> Result<Index> {
        let (env, cached) = (&self.env, self.cache.lock().await.clone());
        let (mut listing, mut objects) = (Listing { at: env.now(), ..Listing::default() }, Vec::new());
        for (bucket, listed) in
            list_buckets(env, &self.store, &self.findings, Lister::Scans, |bucket| candidates(env, bucket)).await?
        {
            match listed? {
                Some(listed) => objects.extend(listed),
                None => listing.unlisted.push(bucket.clone()),
            }
        }
        let refresh = objects.iter().map(|(state, version)| self.refreshed(state, version, cached.get(state)));
        let refreshed = first_error(join_limited(8, refresh).await)?;
        let mut entries = self.last_known(&listing.unlisted).await?;
        listing.states = entries.keys().map(|state| (state.clone(), String::new())).collect();
        for ((state, version), entry) in objects.into_iter().zip(refreshed) {
            listing.states.extend(entry.is_state.then(|| (state.clone(), version.etag)));
            entries.insert(state, entry);
        }
        save(&*self.blobs, LISTING_NAME, &listing).await?;
        self.cache.lock().await.clone_from(&entries);
        entries.retain(|_, entry| entry.is_state);
        Ok(Index { listing, states: entries })
    }

    /// The index as it was last listed, unless that was before `oldest`.
    pub async fn listed_since(&self, oldest: Timestamp) -> Result<Index> {
        let Some(mut listing) = load::<Listing>(&*self.blobs, LISTING_NAME).await?.filter(|saved| saved.at >= oldest)
        else {
            return self.list().await;
        };
        listing.states.retain(|state, _| self.env.config.watches(state));
        let (cached, mut states) = (self.cache.lock().await.clone(), Entries::new());
        let each = listing.states.iter().map(|(state, etag)| self.saved(state, etag, cached.get(state)));
        states.extend(listing.states.keys().cloned().zip(first_error(join_limited(8, each).await)?));
        self.cache.lock().await.extend(states.clone());
        Ok(Index { listing, states })
    }

    /// Indexes one state that has been written since the last listing.
    pub async fn note_write(&self, state: &Location, version: &Version) -> Result<()> {
        self.refreshed(state, version, None).await?;
        let Some(mut listing) = load::<Listing>(&*self.blobs, LISTING_NAME).await? else { return Ok(()) };
        listing.states.insert(state.clone(), version.etag.clone());
        save(&*self.blobs, LISTING_NAME, &listing).await
    }

    async fn last_known(&self, unlisted: &[Location]) -> Result<Entries> {
        if unlisted.is_empty() {
            return Ok(Entries::new());
        }
        let scanned = self.store.values::<LastScan>("").await?.into_iter().map(|scan| scan.state);
        let states: BTreeSet<_> = scanned.filter(|state| unlisted.iter().any(|bucket| bucket.covers(state))).collect();
        let entries = first_error(join_limited(8, states.iter().map(|state| self.stored(state))).await)?;
        Ok(states.into_iter().zip(entries.into_iter().map(Arc::new)).collect())
    }

    async fn stored(&self, state: &Location) -> Result<Indexed> {
        Ok(load(&*self.blobs, &index_name(state)).await?.unwrap_or_default())
    }

    /// The stored entry will do, even if it is newer than the listing. An empty ETag means that there is no other.
    async fn saved(&self, state: &Location, etag: &str, cached: Option<&Arc<Indexed>>) -> Result<Arc<Indexed>> {
        let role = self.env.config.settings(state).reader();
        if let Some(cached) = cached.filter(|cached| cached.is_current(etag, role.as_deref())) {
            return Ok(cached.clone());
        }
        match self.stored(state).await? {
            stored if etag.is_empty() || stored.is_usable(role.as_deref()) => Ok(Arc::new(stored)),
            old => self.build(state, &Version { etag: etag.into(), ..Version::default() }, old).await,
        }
    }

    async fn refreshed(
        &self,
        state: &Location,
        version: &Version,
        cached: Option<&Arc<Indexed>>,
    ) -> Result<Arc<Indexed>> {
        let role = self.env.config.settings(state).reader();
        if let Some(cached) = cached.filter(|cached| cached.is_current(&version.etag, role.as_deref())) {
            return Ok(cached.clone());
        }
        match self.stored(state).await? {
            stored if stored.is_current(&version.etag, role.as_deref()) => Ok(Arc::new(stored)),
            old => self.build(state, version, old).await,
        }
    }

    async fn build(&self, state: &Location, version: &Version, old: Indexed) -> Result<Arc<Indexed>> {
        let (env, settings) = (&self.env, self.env.config.settings(state));
        let role = settings.reader();
        let next = |old: Indexed, contents: Contents| old.next(&version.etag, role.as_deref(), contents, &env.hasher);
        let entry = match open_candidate(env, state, version).await? {
            Some(Opened::State(loaded)) => {
                let account = self.account(role_of(&loaded.state, &settings).as_deref()).await?;
                next(old, Contents::State(&loaded.state, &account))
            }
            Some(Opened::Unscannable(unread)) if unread.cause != Cause::Encrypted => {
                return Ok(Arc::new(old.unreadable()));
            }
            Some(_) => next(old, Contents::Opaque),
            None => next(old, Contents::NoState),
        };
        save(&*self.blobs, &index_name(state), &entry).await?;
        Ok(Arc::new(entry))
    }

    /// The role is not assumed, so that a broken one keeps no sibling out of the index.
    async fn account(&self, role: Option<&str>) -> Result<String> {
        let home = self.env.config.deployment.as_ref().and_then(|home| home.reader_role.as_deref());
        match role.or(home).and_then(account_of_arn) {
            Some(account) => Ok(account.into()),
            None => self.accounts.account(None).await,
        }
    }
}
