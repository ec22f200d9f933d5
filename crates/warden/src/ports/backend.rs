//! The users' states, locks and digests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use rules::Location;
use rules::lock::LockPart;
use tfstate::LockRecord;

use crate::Result;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// Unique within its key, even where the store keeps no versions. Listings of current objects leave it empty.
    pub id: String,
    pub etag: String,
    pub modified: Timestamp,
    pub size: u64,
    /// A delete marker.
    pub deleted: bool,
}

/// It holds secrets, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Body {
    pub bytes: Bytes,
    pub version: Version,
    /// How the store encrypts it, in the backend's own terms.
    pub encryption: HashMap<String, String>,
}

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub parts: Vec<LockPart>,
    pub last_writes: HashMap<String, Timestamp>,
}

/// One protection that a bucket should have.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Safeguard {
    pub name: &'static str,
    /// `None` if it could not be read.
    pub on: Option<bool>,
    pub detail: String,
}

#[async_trait]
pub trait Backends: Send + Sync {
    async fn open(&self, location: &Location) -> Result<Backend>;
}

/// One bucket or folder of states. Nothing in it can write a state.
#[derive(Clone)]
pub struct Backend {
    pub states: Arc<dyn States>,
    pub locks: Arc<dyn Locks>,
    /// Only a backend with a lock table has digests.
    pub digests: Option<Arc<dyn Digests>>,
}

impl Backend {
    pub fn without_digests(both: Arc<impl States + Locks + 'static>) -> Self {
        Backend { states: both.clone(), locks: both, digests: None }
    }
}

/// A prefix matches as text; callers narrow it.
#[async_trait]
pub trait States: Send + Sync {
    async fn list(&self, prefix: &str) -> Result<Vec<(String, Version)>>;
    /// The newest version of every key, delete markers included.
    async fn list_newest(&self, prefix: &str) -> Result<Vec<(String, Version)>>;
    /// Up to `limit` versions of every key, newest first. `None` where that takes a call for each key.
    async fn list_histories(&self, _prefix: &str, _limit: usize) -> Result<Option<Vec<(String, Vec<Version>)>>> {
        Ok(None)
    }
    /// Newest first. It stops after one of the ids in `until`, or at `limit`.
    async fn versions(&self, key: &str, until: &[String], limit: usize) -> Result<Vec<Version>>;
    async fn head(&self, key: &str) -> Result<Option<Version>>;
    /// The current version if none is named. An object past the size limit is `Invalid`.
    async fn read(&self, key: &str, version: Option<&str>) -> Result<Option<Body>>;
    /// The first few kilobytes.
    async fn peek(&self, key: &str, version: Option<&str>) -> Result<Bytes>;
    /// Whether `current` will still be there as a version once it has been overwritten. False if that is not known.
    async fn keeps_when_replaced(&self, current: &Version) -> Result<bool>;
    async fn safeguards(&self) -> Result<Vec<Safeguard>> {
        Ok(Vec::new())
    }
}

#[async_trait]
pub trait Locks: Send + Sync {
    async fn survey(&self, prefix: &str) -> Result<Survey>;
    async fn locks_on(&self, key: &str) -> Result<Vec<LockPart>>;
    /// When Terraform last took or let go a lock file for this state. `None` if there is no trace of one.
    async fn lockfile_seen(&self, _key: &str) -> Result<Option<Timestamp>> {
        Ok(None)
    }
    /// Deletes that very part, in one attempt. False if it has changed or gone.
    async fn release(&self, part: &LockPart) -> Result<bool>;
}

#[async_trait]
pub trait Digests: Send + Sync {
    fn table(&self) -> &str;
    /// Why Terraform can't use the table, if it can't.
    async fn problem(&self) -> Result<Option<String>>;
    async fn all(&self, prefix: &str) -> Result<Vec<(String, String)>>;
    async fn get(&self, key: &str) -> Result<Option<String>>;
}

/// How long a write may take: enough for a link of 1 Mbit/s.
pub fn write_timeout(bytes: usize) -> Duration {
    Duration::from_secs(20 + bytes as u64 / 125_000)
}

/// Only the CLI builds one, and no `Env` leads to one, so no function can write a state.
#[async_trait]
pub trait StateWriter: Send + Sync {
    /// Takes every kind of lock that Terraform might. `None` if any is held, in which case none is kept.
    async fn acquire(&self, key: &str, record: &LockRecord, like: &Body) -> Result<Option<Vec<LockPart>>>;
    /// Writes only over `expected`, or over nothing. `None` if something else is there.
    async fn write(&self, key: &str, body: &Body, expected: Option<&Version>) -> Result<Option<Version>>;
    async fn set_digest(&self, _key: &str, _digest: Option<&str>) -> Result<()> {
        Ok(())
    }
}
