//! What the jobs need from the outside world.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use rules::Location;
use rules::alert::Alert;
use rules::drift::{Cause, Reading};
use rules::lock::LockPart;
use serde_json::Value;
use tfstate::{LockRecord, Object, Schema};

use crate::drift::Job;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each holds one line that names the cause and, where there is one, the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Denied(String),
    /// Trying again will not help.
    #[error("{0}")]
    Invalid(String),
    /// It may pass. The call may or may not have taken effect.
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    pub fn is_transient(&self) -> bool {
        matches!(self, Error::Unavailable(_))
    }
}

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

#[derive(Clone, Debug, Default)]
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
    async fn open(&self, location: &Location) -> Result<Arc<dyn Backend>>;
}

/// One bucket or folder of states, with its locks. A prefix matches as text; callers narrow it.
#[async_trait]
pub trait Backend: Send + Sync {
    async fn list(&self, prefix: &str) -> Result<Vec<(String, Version)>>;
    /// The newest version of every key, delete markers included.
    async fn list_newest(&self, prefix: &str) -> Result<Vec<(String, Version)>>;
    /// Newest first. It stops after one of the ids in `until`, or at `limit`.
    async fn versions(&self, key: &str, until: &[String], limit: usize) -> Result<Vec<Version>>;
    async fn head(&self, key: &str) -> Result<Option<Version>>;
    /// The current version if none is named. An object past the size limit is `Invalid`.
    async fn read(&self, key: &str, version: Option<&str>) -> Result<Option<Body>>;
    /// The first few kilobytes.
    async fn peek(&self, key: &str, version: Option<&str>) -> Result<Bytes>;
    /// Writes only over `expected`, or over nothing. `None` if something else is there.
    async fn write(&self, key: &str, body: &Body, expected: Option<&Version>) -> Result<Option<Version>>;

    async fn survey_locks(&self, prefix: &str) -> Result<Survey>;
    async fn locks_on(&self, key: &str) -> Result<Vec<LockPart>>;
    /// When a lock file for this state was last taken or let go. `None` if there is no trace of one.
    async fn lockfile_seen(&self, _key: &str) -> Result<Option<Timestamp>> {
        Ok(None)
    }
    /// Takes every kind of lock that Terraform might. `None` if any is held, in which case none is kept.
    async fn acquire(&self, key: &str, record: &LockRecord, like: &Body) -> Result<Option<Vec<LockPart>>>;
    /// Deletes that very part, in one attempt. False if it has changed or gone.
    async fn release(&self, part: &LockPart) -> Result<bool>;

    /// The table that holds locks and digests, where the backend has one.
    fn lock_table(&self) -> Option<&str> {
        None
    }
    async fn digests(&self, _prefix: &str) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }
    async fn digest(&self, _key: &str) -> Result<Option<String>> {
        Ok(None)
    }
    async fn set_digest(&self, _key: &str, _digest: Option<&str>) -> Result<()> {
        Ok(())
    }
    async fn safeguards(&self) -> Result<Vec<Safeguard>> {
        Ok(Vec::new())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub key: String,
    pub format: u32,
    /// Changes with every write.
    pub revision: String,
    pub json: String,
    /// The store may keep an item for days after this.
    pub expires: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect<'a> {
    Anything,
    Absent,
    Revision(&'a str),
}

/// Our own table. Reads are strongly consistent.
#[async_trait]
pub trait Records: Send + Sync {
    async fn get(&self, partition: &str, key: &str) -> Result<Option<Item>>;
    async fn query(&self, partition: &str, prefix: &str) -> Result<Vec<Item>>;
    /// False if `expect` did not hold.
    async fn put(&self, partition: &str, item: Item, expect: Expect<'_>) -> Result<bool>;
    /// Does nothing if the item has another revision.
    async fn delete(&self, partition: &str, key: &str, revision: &str) -> Result<()>;
    /// Adds to a counter, and returns its new value.
    async fn add(&self, partition: &str, key: &str, amount: u32, expires: Timestamp) -> Result<u32>;
}

/// Our own bucket, for what is too large for the table.
#[async_trait]
pub trait Blobs: Send + Sync {
    async fn get(&self, name: &str) -> Result<Option<Bytes>>;
    async fn put(&self, name: &str, bytes: Bytes) -> Result<()>;
}

#[async_trait]
pub trait Topic: Send + Sync {
    async fn publish(&self, alert: &Alert) -> Result<()>;
}

#[async_trait]
pub trait Queue: Send + Sync {
    async fn send(&self, jobs: &[Job], delay: Duration) -> Result<()>;
}

/// Secrets by reference: `env:NAME`, `file:PATH`, or the ARN of a secret or parameter.
#[async_trait]
pub trait SecretSource: Send + Sync {
    async fn fetch(&self, reference: &str) -> Result<String>;
}

/// The cloud accounts that providers read. With no role, the reader's own.
#[async_trait]
pub trait Accounts: Send + Sync {
    fn default_region(&self) -> String;
    async fn account(&self, role: Option<&str>) -> Result<String>;
    /// The environment variables that let a provider act as that role for at least the next 15 minutes.
    async fn environment(&self, role: Option<&str>) -> Result<Vec<(String, String)>>;
    async fn bucket_exists(&self, role: Option<&str>, region: &str, name: &str) -> Result<bool>;
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Plugin {
    pub source: String,
    /// `None` takes the newest at hand.
    pub version: Option<String>,
}

/// A provider, and where it should look.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub plugin: Plugin,
    pub role: Option<String>,
    pub region: String,
}

pub trait Schemas: Send + Sync {
    fn version(&self) -> &str;
    fn resource(&self, type_name: &str) -> Option<Arc<Schema>>;
    fn listable(&self) -> Vec<String>;
}

/// The text may quote secrets.
#[derive(Clone, Debug)]
pub struct ReadFailure {
    pub cause: Cause,
    pub text: String,
}

#[async_trait]
pub trait Providers: Send + Sync {
    async fn schemas(&self, plugin: &Plugin) -> Result<Arc<dyn Schemas>>;
    /// Starts a process early, so that it is ready by the first read.
    async fn warm(&self, target: &Target);
    async fn read(&self, target: &Target, object: &Object) -> Result<Reading, ReadFailure>;
    async fn list(&self, target: &Target, type_name: &str) -> Result<Vec<Value>, ReadFailure>;
}
