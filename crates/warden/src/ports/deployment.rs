//! What the module creates: our table and bucket, the topics and the queue.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use rules::alert::Alert;

use super::job::Job;
use crate::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub key: String,
    pub format: u32,
    /// Changes with every write.
    pub revision: String,
    pub json: String,
    /// The table may keep an item for days after this.
    pub expires: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expect {
    Anything,
    Absent,
    Revision(String),
}

#[derive(Clone, Debug)]
pub enum Write {
    Put { partition: &'static str, item: Item, expect: Expect },
    Delete { partition: &'static str, key: String, expect: Expect },
}

/// Our own table. Reads are strongly consistent.
#[async_trait]
pub trait Table: Send + Sync {
    async fn get(&self, partition: &str, key: &str) -> Result<Option<Item>>;
    async fn query(&self, partition: &str, prefix: &str) -> Result<Vec<Item>>;
    /// Makes up to 100 writes as one. False, with none of them made, if any `expect` did not hold.
    async fn put_all(&self, writes: Vec<Write>) -> Result<bool>;
    /// Adds to a counter, and returns its new value.
    async fn add(&self, partition: &str, key: &str, amount: u32, expires: Timestamp) -> Result<u32>;
}

pub struct Blob {
    pub bytes: Bytes,
    pub etag: String,
}

/// Our own bucket, for what is too large for the table.
#[async_trait]
pub trait Blobs: Send + Sync {
    async fn get(&self, name: &str) -> Result<Option<Blob>>;
    async fn names(&self, prefix: &str) -> Result<Vec<String>>;
    /// A name that ends in `.html` is served as a page.
    async fn put(&self, name: &str, bytes: Bytes) -> Result<()>;
    /// Writes only over the object that has this ETag, or over nothing. Returns the new ETag, or `None` if someone else
    /// wrote first.
    async fn replace(&self, name: &str, bytes: Bytes, etag: Option<&str>) -> Result<Option<String>>;
}

#[async_trait]
pub trait Topic: Send + Sync {
    /// As JSON, for `notify` and other programs.
    async fn publish(&self, alert: &Alert) -> Result<()>;
    /// As text, for people.
    async fn publish_text(&self, alert: &Alert) -> Result<()>;
}

#[async_trait]
pub trait Queue: Send + Sync {
    async fn send(&self, jobs: &[Job], delay: Duration) -> Result<()>;
}
