//! Typed access to our table and bucket. What is stored here must open in every later release.

mod findings;
mod outbox;

use std::sync::Arc;

use jiff::Timestamp;
use rules::{KeyedHasher, Location, short_hash};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use findings::FindingRecord;
pub use outbox::Batch;

use crate::ports::{Blobs, Expect, Item, Records};
use crate::{Error, Result};

pub const FORMAT: u32 = 1;

/// A kind of record. Each has a partition of its own, which is what IAM policies grant.
pub trait Record: Serialize + DeserializeOwned + Send + Sync {
    const PARTITION: &'static str;

    fn expires(&self) -> Option<Timestamp> {
        None
    }
}

#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub key: String,
    pub revision: String,
    pub value: T,
}

/// The condition that nothing has changed since `stored` was read.
pub fn unchanged<T>(stored: Option<&Stored<T>>) -> Expect<'_> {
    stored.map_or(Expect::Absent, |stored| Expect::Revision(&stored.revision))
}

/// A state's key can be longer than a record's.
pub fn state_key(state: &str) -> String {
    short_hash([state])
}

pub fn key_of(state: &Location) -> String {
    state_key(&state.to_string())
}

#[derive(Clone)]
pub struct Store(pub Arc<dyn Records>);

#[derive(Serialize, Deserialize)]
struct HashKey {
    bytes: [u8; 32],
}

impl Record for HashKey {
    const PARTITION: &'static str = "key";
}

impl Store {
    pub async fn get<T: Record>(&self, key: &str) -> Result<Option<Stored<T>>> {
        self.0.get(T::PARTITION, key).await?.map(open).transpose()
    }

    pub async fn value<T: Record>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.get(key).await?.map(|stored| stored.value))
    }

    pub async fn list<T: Record>(&self, prefix: &str) -> Result<Vec<Stored<T>>> {
        self.0.query(T::PARTITION, prefix).await?.into_iter().map(open).collect()
    }

    pub async fn values<T: Record>(&self, prefix: &str) -> Result<Vec<T>> {
        Ok(self.list(prefix).await?.into_iter().map(|stored| stored.value).collect())
    }

    /// The new revision, or `None` if someone else wrote first.
    pub async fn put<T: Record>(&self, key: &str, value: &T, expect: Expect<'_>) -> Result<Option<String>> {
        let revision = hex::encode(crate::random::<8>()?);
        let item = Item {
            key: key.into(),
            format: FORMAT,
            revision: revision.clone(),
            json: json(value)?,
            expires: value.expires(),
        };
        Ok(self.0.put(T::PARTITION, item, expect).await?.then_some(revision))
    }

    pub async fn set<T: Record>(&self, key: &str, value: &T) -> Result<()> {
        self.put(key, value, Expect::Anything).await.map(drop)
    }

    pub async fn delete_unless_changed<T: Record>(&self, stored: &Stored<T>) -> Result<()> {
        self.0.delete(T::PARTITION, &stored.key, &stored.revision).await
    }

    /// Writes the value unless there is one, and returns whichever stands.
    pub async fn first<T: Record>(&self, key: &str, value: T) -> Result<T> {
        if let Some(existing) = self.value(key).await? {
            return Ok(existing);
        }
        match self.put(key, &value, Expect::Absent).await? {
            Some(_) => Ok(value),
            None => Ok(self.value(key).await?.unwrap_or(value)),
        }
    }

    pub async fn key(&self) -> Result<KeyedHasher> {
        Ok(KeyedHasher::new(&self.first("hash", HashKey { bytes: crate::random()? }).await?.bytes))
    }
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::Invalid(error.to_string()))
}

fn open<T: Record>(item: Item) -> Result<Stored<T>> {
    let name = format!("the record {}/{}", T::PARTITION, item.key);
    Ok(Stored { value: decode(&name, item.format, item.json.as_bytes())?, key: item.key, revision: item.revision })
}

fn decode<T: DeserializeOwned>(name: &str, format: u32, json: &[u8]) -> Result<T> {
    if format > FORMAT {
        return Err(Error::Invalid(format!("{name} was written by a newer tfwarden; upgrade this one")));
    }
    serde_json::from_slice(json).map_err(|error| Error::Invalid(format!("{name} can't be read: {error}")))
}

#[derive(Serialize, Deserialize)]
struct Saved<T> {
    format: u32,
    value: T,
}

pub async fn save(blobs: &dyn Blobs, name: &str, value: &impl Serialize) -> Result<()> {
    blobs.put(name, json(&Saved { format: FORMAT, value })?.into()).await
}

pub async fn load<T: DeserializeOwned>(blobs: &dyn Blobs, name: &str) -> Result<Option<T>> {
    let Some(bytes) = blobs.get(name).await? else { return Ok(None) };
    let Saved::<Box<serde_json::value::RawValue>> { format, value } = decode(name, FORMAT, &bytes)?;
    decode(name, format, value.get().as_bytes()).map(Some)
}
