//! The one way to a state's earlier versions, and to the lock files that were once held on it.
//!
//! A version that has expired, or that Terraform could not have worked from, is passed over. Anything else that can't be
//! read is a gap.

use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use jiff::Timestamp;
use rules::{Cause, Gap, Location, Missing};
use tfstate::{Document, LockRecord, State};

use crate::ports::{States, Version};
use crate::{Env, Error};

const READS_AHEAD: usize = 4;

pub(crate) struct Past {
    states: Arc<dyn States>,
    state: Location,
}

pub(crate) struct Earlier {
    pub version: Version,
    /// `None` for the current version.
    pub replaced_at: Option<Timestamp>,
    /// `None` where the state was deleted or empty.
    pub state: Option<State>,
}

impl Past {
    pub async fn of(env: &Env, state: &Location) -> Result<Self, Gap> {
        let backend = env.backend(state).await.map_err(|error| error.gap(state, Missing::EarlierVersions))?;
        Ok(Past { states: backend.states, state: state.clone() })
    }

    /// Newest first, the current one included.
    pub async fn versions(&self, limit: usize) -> Result<Vec<Version>, Gap> {
        self.states.versions(&self.state.key, &[], limit).await.map_err(|error| match error {
            // The permission is on the bucket, so this is one gap for all its states.
            Error::Denied(_) if !self.state.bucket.is_empty() => {
                error.gap(&self.state.with_key(""), Missing::EarlierVersions)
            }
            _ => error.gap(&self.state, Missing::EarlierVersions),
        })
    }

    /// An empty id stands for the current version.
    pub async fn bytes(&self, version: &str) -> Result<Option<Bytes>, Gap> {
        match self.states.read(&self.state.key, Some(version).filter(|id| !id.is_empty())).await {
            Ok(body) => Ok(body.map(|body| body.bytes)),
            Err(Error::NotFound(_)) => Ok(None),
            Err(error) => Err(error.gap(&self.state, Missing::EarlierVersions)),
        }
    }

    pub async fn state(&self, version: &str) -> Result<Option<State>, Gap> {
        let bytes = self.bytes(version).await?;
        Ok(self.parse(version, bytes)?.flatten())
    }

    /// `None` for what is passed over, and `Some(None)` for an empty state.
    fn parse(&self, version: &str, bytes: Option<Bytes>) -> Result<Option<Option<State>>, Gap> {
        let gap = |cause, why: &str| {
            Gap::new(&self.state, Missing::EarlierVersions, cause, format!("in version {version}, {why}"))
        };
        match bytes.map(|bytes| tfstate::parse(&bytes)) {
            Some(Ok(Document::State(state))) => Ok(Some(Some(state))),
            Some(Ok(Document::Empty)) => Ok(Some(None)),
            Some(Ok(Document::Encrypted(_))) => Err(gap(Cause::Encrypted, "OpenTofu encrypted it")),
            Some(Err(error)) if error.is_our_limit() => Err(gap(Cause::Limit, &error.to_string())),
            Some(Err(_)) | None => Ok(None),
        }
    }

    /// Reads `versions`, which are as [`Self::versions`] gives them, from the position `first` on.
    pub fn states<'a>(
        &'a self,
        versions: &'a [Version],
        first: usize,
    ) -> impl Stream<Item = Result<Earlier, Gap>> + Unpin {
        let fetch = move |position: usize| async move {
            let version = &versions[position];
            let bytes = if version.deleted { Ok(Some(Bytes::new())) } else { self.bytes(&version.id).await };
            (position, bytes)
        };
        let parse = move |(position, bytes): (usize, Result<Option<Bytes>, Gap>)| {
            let version: &Version = &versions[position];
            let replaced_at = position.checked_sub(1).map(|newer| versions[newer].modified);
            let parsed = bytes.and_then(|bytes| self.parse(&version.id, bytes)).transpose();
            let earlier = |state| Earlier { version: version.clone(), replaced_at, state };
            std::future::ready(parsed.map(|parsed| parsed.map(earlier)))
        };
        Box::pin(futures::stream::iter(first..versions.len()).map(fetch).buffered(READS_AHEAD).filter_map(parse))
    }

    /// Only a versioned bucket keeps lock files once they are released.
    pub async fn locks(&self, limit: usize) -> Result<PastLocks<'_>, Gap> {
        let key = format!("{}.tflock", self.state.key);
        let listed = self.states.versions(&key, &[], limit).await;
        Ok(PastLocks { past: self, key, versions: listed.map_err(|error| error.gap(&self.state, Missing::Locks))? })
    }
}

pub(crate) struct PastLocks<'a> {
    past: &'a Past,
    key: String,
    /// Newest first.
    versions: Vec<Version>,
}

impl PastLocks<'_> {
    async fn record(&self, version: &Version) -> Result<Option<LockRecord>, Gap> {
        let body = self.past.states.read(&self.key, Some(&version.id)).await;
        let body = body.map_err(|error| error.gap(&self.past.state, Missing::Locks))?;
        Ok(body.and_then(|body| LockRecord::parse(&tfstate::text(&body.bytes))))
    }

    /// The locks under which a write at that time may have been made, oldest first. Times have whole seconds, so there
    /// may be several. A plan writes nothing.
    pub async fn held_at(&self, at: Timestamp) -> Result<Vec<LockRecord>, Gap> {
        let mut held = Vec::new();
        for (age, version) in self.versions.iter().enumerate().rev() {
            let is_released_after = age == 0 || self.versions[age - 1].modified >= at;
            if !version.deleted && version.modified <= at && is_released_after {
                held.extend(self.record(version).await?.filter(|lock| !lock.is_plan()));
            }
        }
        Ok(held)
    }

    /// When an apply last took the lock, if one has since then.
    pub async fn last_apply(&self, since: Timestamp) -> Result<Option<Timestamp>, Gap> {
        for version in self.versions.iter().filter(|version| !version.deleted && version.modified >= since) {
            if self.record(version).await?.is_some_and(|lock| lock.command() == "apply") {
                return Ok(Some(version.modified));
            }
        }
        Ok(None)
    }
}
