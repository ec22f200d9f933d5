//! Asks for the index, as fresh as a job needs it. Nothing is read until then.

use std::sync::Arc;

use jiff::Timestamp;
use rules::index::{IndexedStates, Presence};
use rules::{Location, Missing};
use tokio::sync::Mutex;

use super::gather::{Known, gather, list_all};
use super::reach::Reach;
use super::stored::{self, Snapshot};
use crate::states::{none_under, scopes_around};
use crate::store::{ESTATE_NAME, load};
use crate::{Deployed, Env, MaybeDeployed, Result};

pub struct Index {
    source: Source,
    last: Mutex<Last>,
}

enum Source {
    /// The scanner, which stores what it has read for all others.
    Keeper(Box<Deployed>),
    Reader(Box<Reader>),
}

struct Reader {
    env: Env,
    deployment: MaybeDeployed,
    scopes: Vec<Location>,
    reach: Reach,
}

#[derive(Default)]
struct Last {
    snapshot: Option<Snapshot>,
    has_history: bool,
}

impl Index {
    pub(crate) fn kept_by(deployed: Deployed) -> Self {
        Index { source: Source::Keeper(deployed.into()), last: Mutex::default() }
    }

    /// With a deployment, `env` must have its key.
    pub fn of(env: &Env, deployment: &MaybeDeployed, scopes: &[Location], reach: Reach) -> Self {
        let reader = Reader { env: env.clone(), deployment: deployment.clone(), scopes: scopes.into(), reach };
        Index { source: Source::Reader(reader.into()), last: Mutex::default() }
    }

    /// Of the watched buckets, and of the state's own.
    pub fn around(env: &Env, deployment: &MaybeDeployed, state: &Location) -> Self {
        Index::of(env, deployment, &scopes_around(env, state), Reach::NOW)
    }

    /// However old the last listing is.
    pub async fn states(&self) -> Result<Arc<IndexedStates>> {
        self.listed_since(Timestamp::MIN).await
    }

    /// The buckets are listed again if the last listing began before `oldest`.
    pub async fn listed_since(&self, oldest: Timestamp) -> Result<Arc<IndexedStates>> {
        self.look(oldest, false).await
    }

    /// The same, and it knows what has left each state.
    pub(crate) async fn with_history(&self, oldest: Timestamp) -> Result<Arc<IndexedStates>> {
        self.look(oldest, true).await
    }

    /// Lists the buckets now.
    pub(crate) async fn listed_now(&self) -> Result<Arc<IndexedStates>> {
        self.listed_since(Timestamp::MAX).await
    }

    /// Lists the buckets now, and tries again the earlier versions that were denied before.
    pub(crate) async fn listed_thoroughly(&self) -> Result<Arc<IndexedStates>> {
        self.with_history(Timestamp::MAX).await
    }

    async fn look(&self, oldest: Timestamp, with_history: bool) -> Result<Arc<IndexedStates>> {
        let mut last = self.last.lock().await;
        let snapshot = match &self.source {
            Source::Keeper(deployed) => {
                let is_thorough = with_history && oldest == Timestamp::MAX;
                stored::listed_since(deployed, oldest, is_thorough, last.snapshot.take()).await?
            }
            Source::Reader(reader) => {
                let usable = last.snapshot.take().filter(|_| last.has_history || !with_history);
                last.has_history |= with_history;
                match usable {
                    Some(usable) if usable.index.at >= oldest => usable,
                    usable => reader.read(usable, last.has_history).await,
                }
            }
        };
        Ok(last.snapshot.insert(snapshot).index.clone())
    }

    /// Stores a change to the facts. `change` says whether it has made any. Only the scanner's index does anything.
    pub(crate) async fn change(&self, change: impl Fn(&mut Known) -> bool) -> Result<()> {
        let Source::Keeper(deployed) = &self.source else { return Ok(()) };
        let mut last = self.last.lock().await;
        let snapshot = stored::listed_since(deployed, Timestamp::MIN, false, last.snapshot.take()).await?;
        last.snapshot = Some(stored::change(deployed, snapshot, change).await?);
        Ok(())
    }
}

impl Reader {
    async fn read(&self, last: Option<Snapshot>, with_history: bool) -> Snapshot {
        let Reader { env, scopes, .. } = self;
        let mut reach = self.reach;
        if with_history && reach.history_since.is_none() {
            reach.history_since = Some(Timestamp::MIN);
        }
        let (known, stored_unread) = match last.map(|last| Arc::unwrap_or_clone(last.index)) {
            Some(last) => (last.states, last.stored_unread),
            None => match self.stored().await {
                Ok(known) => (known, None),
                Err(error) => (Known::new(), scopes.first().map(|scope| error.gap(scope, Missing::EarlierVersions))),
            },
        };
        let listings = list_all(env, scopes, &known, reach).await;
        let mut index = gather(env, listings, known, reach).await.index;
        index.stored_unread = stored_unread;
        Snapshot { etag: None, index: Arc::new(index) }
    }

    async fn stored(&self) -> Result<Known> {
        let overlaps = |bucket: &Location| self.scopes.iter().any(|scope| scope.covers(bucket) || bucket.covers(scope));
        match &self.deployment {
            _ if !self.env.config.buckets().any(overlaps) => Ok(Known::new()),
            MaybeDeployed::None => Ok(Known::new()),
            MaybeDeployed::Reached(deployed) => Ok(load(&*deployed.blobs, ESTATE_NAME).await?.unwrap_or_default()),
            MaybeDeployed::OutOfReach(error) => Err(error.clone()),
        }
    }
}

/// An answer that leaves out everything is an error.
pub fn unless_nothing_was_listed(index: &IndexedStates) -> Result<()> {
    match index.unlisted.first().filter(|_| index.listed.is_empty()) {
        Some(gap) => Err(gap.clone().into()),
        None => Ok(()),
    }
}

pub fn insist_on_a_state(index: &IndexedStates) -> Result<()> {
    let is_empty = index.unlisted.is_empty() && index.states.values().all(|facts| facts.presence == Presence::NoState);
    match index.listed.first().filter(|_| is_empty) {
        Some(scope) => Err(none_under(scope)),
        None => Ok(()),
    }
}
