//! Typed access to our table.

use std::sync::Arc;

use jiff::Timestamp;
use rules::KeyedHasher;
use rules::log::Entry;

use super::format::{FORMAT, decode, encode};
use super::records::{Counter, HashKey, Record};
use super::upgrade::upgraded;
use crate::env::random;
use crate::ports::{Expect, Item, Table, Write};
use crate::{Error, Result};

const UPDATE_ATTEMPTS: usize = 10;

#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub key: String,
    pub revision: String,
    pub value: T,
}

/// The condition that nothing has changed since `stored` was read.
pub fn unchanged<T>(stored: Option<&Stored<T>>) -> Expect {
    stored.map_or(Expect::Absent, |stored| Expect::Revision(stored.revision.clone()))
}

/// A write for [`Store::commit`], and the revision that it will have.
pub fn put<T: Record>(key: &str, value: &T, expect: Expect) -> Result<(Write, String)> {
    let revision = hex::encode(random::<8>()?);
    let json = encode(value)?;
    let expires = value.expires();
    let item = Item { key: key.into(), format: FORMAT, revision: revision.clone(), json, expires };
    Ok((Write::Put { partition: T::PARTITION, item, expect }, revision))
}

/// A line of the log, for the commit that makes the change which it tells of.
pub(crate) fn entry_write(entry: &Entry) -> Result<Write> {
    Ok(put(&format!("{:.9}#{}", entry.at, entry.id), entry, Expect::Anything)?.0)
}

pub fn delete<T: Record>(key: &str, expect: Expect) -> Write {
    Write::Delete { partition: T::PARTITION, key: key.into(), expect }
}

#[derive(Clone)]
pub struct Store(Arc<dyn Table>);

impl Store {
    pub fn new(table: Arc<dyn Table>) -> Self {
        Store(table)
    }

    pub async fn get<T: Record>(&self, key: &str) -> Result<Option<Stored<T>>> {
        self.0.get(T::PARTITION, key).await?.map_or(Ok(None), open)
    }

    pub async fn value<T: Record>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.get(key).await?.map(|stored| stored.value))
    }

    pub async fn list<T: Record>(&self, prefix: &str) -> Result<Vec<Stored<T>>> {
        self.0.query(T::PARTITION, prefix).await?.into_iter().filter_map(|item| open(item).transpose()).collect()
    }

    pub async fn values<T: Record>(&self, prefix: &str) -> Result<Vec<T>> {
        Ok(self.list(prefix).await?.into_iter().map(|stored| stored.value).collect())
    }

    /// Makes all the writes, or none if someone else wrote first.
    pub async fn commit(&self, writes: Vec<Write>) -> Result<bool> {
        self.0.put_all(writes).await
    }

    /// The record as stored, or `None` if someone else wrote first.
    pub async fn put<T: Record>(&self, key: &str, value: T, expect: Expect) -> Result<Option<Stored<T>>> {
        let (write, revision) = put(key, &value, expect)?;
        Ok(self.commit(vec![write]).await?.then(|| Stored { key: key.into(), revision, value }))
    }

    pub async fn set<T: Record>(&self, key: &str, value: T) -> Result<()> {
        self.put(key, value, Expect::Anything).await.map(drop)
    }

    /// Changes a record that other workers may be changing too. `change` gives `None` to leave it alone.
    pub async fn update<T: Record>(&self, key: &str, change: impl Fn(Option<&T>) -> Option<T>) -> Result<Option<T>> {
        for _ in 0..UPDATE_ATTEMPTS {
            let stored = self.get::<T>(key).await?;
            let Some(value) = change(stored.as_ref().map(|stored| &stored.value)) else { return Ok(None) };
            if let Some(written) = self.put(key, value, unchanged(stored.as_ref())).await? {
                return Ok(Some(written.value));
            }
        }
        Err(Error::Unavailable(format!("the record {}/{key} keeps changing", T::PARTITION)))
    }

    /// False if it has changed or gone.
    pub async fn delete_unless_changed<T: Record>(&self, stored: &Stored<T>) -> Result<bool> {
        self.commit(vec![delete::<T>(&stored.key, unchanged(Some(stored)))]).await
    }

    /// Writes the value unless there is one, and returns whichever stands.
    pub async fn first<T: Record>(&self, key: &str, value: T) -> Result<T> {
        if let Some(existing) = self.value(key).await? {
            return Ok(existing);
        }
        match self.commit(vec![put(key, &value, Expect::Absent)?.0]).await? {
            true => Ok(value),
            false => Ok(self.value(key).await?.unwrap_or(value)),
        }
    }

    /// Adds to a counter, and returns its new value.
    pub async fn add(&self, counter: Counter, key: &str, amount: u32, expires: Timestamp) -> Result<u32> {
        self.0.add(counter.partition(), key, amount, expires).await
    }

    /// `None` until a function has first run.
    pub async fn existing_hasher(&self) -> Result<Option<KeyedHasher>> {
        Ok(self.value::<HashKey>("hash").await?.map(|key| KeyedHasher::new(&key.bytes)))
    }

    /// The deployment's own key.
    pub async fn hasher(&self) -> Result<KeyedHasher> {
        Ok(KeyedHasher::new(&self.first("hash", HashKey { bytes: random()? }).await?.bytes))
    }
}

/// `None` for an item that no longer means anything.
fn open<T: Record>(item: Item) -> Result<Option<Stored<T>>> {
    let name = format!("the record {}/{}", T::PARTITION, item.key);
    let Some(json) = upgraded(T::PARTITION, item.json) else { return Ok(None) };
    Ok(Some(Stored { value: decode(&name, item.format, json.as_bytes())?, key: item.key, revision: item.revision }))
}
