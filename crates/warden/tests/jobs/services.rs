//! The world as a deployment's table, bucket, topic and queue, with the limits that AWS and the module put on them.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use rules::alert::Alert;
use rules::digest::md5;
use serde_json::{Value, json};
use warden::ports::*;
use warden::{Error, Result};

use crate::policies::may_write;
use crate::world::{Inner, OldFault, World};

const MAX_ITEM_BYTES: usize = 400 << 10;
const MAX_MESSAGE_BYTES: usize = 256 << 10;

fn target(write: &Write) -> ((String, String), &Expect) {
    match write {
        Write::Put { partition, item, expect } => ((partition.to_string(), item.key.clone()), expect),
        Write::Delete { partition, key, expect } => ((partition.to_string(), key.clone()), expect),
    }
}

impl Inner {
    fn holds(&self, write: &Write) -> bool {
        let (name, expect) = target(write);
        let actual = self.records.get(&name).map_or(Expect::Absent, |known| Expect::Revision(known.revision.clone()));
        *expect == Expect::Anything || *expect == actual
    }

    fn apply(&mut self, write: Write) {
        let name = target(&write).0;
        let Write::Put { partition, mut item, .. } = write else { return drop(self.records.remove(&name)) };
        if partition == "finding" && self.put_back == Some(OldFault::ReadTimesAreIgnored) {
            let mut record: Value = serde_json::from_str(&item.json).unwrap();
            record["read_at"] = json!(Timestamp::UNIX_EPOCH);
            item.json = record.to_string();
        }
        if let Some(log) = &mut self.log {
            log.push((partition, item.json.clone()));
        }
        self.records.insert(name, item);
    }
}

#[async_trait]
impl Table for World {
    async fn get(&self, partition: &str, key: &str) -> Result<Option<Item>> {
        self.call(|w| w.records.get(&(partition.into(), key.into())).cloned()).await
    }
    async fn query(&self, partition: &str, prefix: &str) -> Result<Vec<Item>> {
        self.unless_broken_at("query", partition)?;
        self.call(|w| {
            let from = w.records.range((partition.to_string(), prefix.to_string())..);
            from.take_while(|((p, key), _)| p == partition && key.starts_with(prefix))
                .map(|(_, item)| item.clone())
                .collect()
        })
        .await
    }
    async fn put_all(&self, writes: Vec<Write>) -> Result<bool> {
        let names: std::collections::BTreeSet<_> = writes.iter().map(|write| target(write).0).collect();
        assert!(names.len() == writes.len() && (1..=100).contains(&writes.len()), "DynamoDB would refuse {names:?}");
        names.iter().for_each(|(partition, _)| may_write(self.role, partition));
        if writes.iter().any(|write| matches!(write, Write::Put { item, .. } if item.json.len() > MAX_ITEM_BYTES)) {
            return Err(Error::Invalid("the item is too large".into()));
        }
        self.call(|w| {
            let about_a_finding = names.iter().any(|(partition, _)| partition == "finding");
            let careless = about_a_finding && w.put_back == Some(OldFault::LostWritesCount);
            let made = careless || writes.iter().all(|write| w.holds(write));
            for write in writes.into_iter().filter(|_| made) {
                if w.holds(&write) {
                    w.apply(write);
                }
            }
            made
        })
        .await
    }
    async fn add(&self, partition: &str, key: &str, amount: u32, _: Timestamp) -> Result<u32> {
        may_write(self.role, partition);
        // While the clock stands still, a spent quota would never come back.
        if partition == "quota" {
            self.get().reads_reserved += amount;
            return self.call(|_| amount).await;
        }
        self.call(|w| {
            let total = w.counters.entry(format!("{partition} {key}")).or_default();
            *total += amount;
            *total
        })
        .await
    }
}

#[async_trait]
impl Blobs for World {
    async fn get(&self, name: &str) -> Result<Option<Blob>> {
        self.unless_broken_at("blob", name)?;
        self.call(|w| w.blobs.get(name).map(|bytes| Blob { bytes: bytes.clone(), etag: md5(bytes) })).await
    }
    async fn replace(&self, name: &str, bytes: Bytes, etag: Option<&str>) -> Result<Option<String>> {
        self.call(|w| {
            let is_as_read = w.blobs.get(name).map(|bytes| md5(bytes)).as_deref() == etag;
            let written = md5(&bytes);
            is_as_read.then(|| w.blobs.insert(name.into(), bytes)).map(|_| written)
        })
        .await
    }
    async fn names(&self, prefix: &str) -> Result<Vec<String>> {
        self.call(|w| w.blobs.keys().filter(|name| name.starts_with(prefix)).cloned().collect()).await
    }
    async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.unless_broken("put_blob")?;
        self.call(|w| drop(w.blobs.insert(name.into(), bytes))).await
    }
}

#[async_trait]
impl Topic for World {
    async fn publish(&self, alert: &Alert) -> Result<()> {
        self.unless_broken("publish")?;
        if serde_json::to_string(alert).unwrap().len() > MAX_MESSAGE_BYTES {
            return Err(Error::Invalid("the message is too long".into()));
        }
        self.call(|w| {
            let (mut alert, mut bytes) = (alert.clone(), 0);
            if w.put_back == Some(OldFault::AlertsAreCut) {
                alert.findings.retain(|finding| {
                    bytes += finding.json_bytes();
                    bytes < 100_000
                });
            }
            w.alerts.push(alert);
        })
        .await
    }
    async fn publish_text(&self, alert: &Alert) -> Result<()> {
        self.unless_broken("publish_text")?;
        self.call(|w| w.texts.push(alert.title.clone())).await
    }
}

#[async_trait]
impl Queue for World {
    async fn send(&self, jobs: &[Job], _: Duration) -> Result<()> {
        let messages: Vec<_> = jobs.iter().map(|job| serde_json::to_string(job).unwrap()).collect();
        assert!(messages.iter().all(|message| message.len() < MAX_MESSAGE_BYTES));
        self.call(|w| w.jobs.extend(messages.iter().map(|message| serde_json::from_str::<Job>(message).unwrap()))).await
    }
}
