//! The world as a bucket of states, with its locks and digests.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use rules::Location;
use rules::lock::LockPart;
use tfstate::LockRecord;
use warden::Result;
use warden::ports::*;

use crate::world::World;

#[async_trait]
impl Backends for World {
    async fn open(&self, _: &Location) -> Result<Backend> {
        let world = Arc::new(self.clone());
        Ok(Backend { digests: Some(world.clone()), ..Backend::without_digests(world) })
    }
}

#[async_trait]
impl States for World {
    async fn list(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        Ok(self.list_newest(prefix).await?.into_iter().filter(|(_, version)| !version.deleted).collect())
    }
    async fn list_newest(&self, _: &str) -> Result<Vec<(String, Version)>> {
        self.unless_broken("list")?;
        self.get().listings += 1;
        self.call(|w| {
            w.objects.iter().filter_map(|(key, all)| Some((key.clone(), all.last()?.version.clone()))).collect()
        })
        .await
    }
    async fn versions(&self, key: &str, until: &[String], limit: usize) -> Result<Vec<Version>> {
        let mut all: Vec<_> = self
            .call(|w| w.objects.get(key).into_iter().flatten().rev().map(|body| body.version.clone()).collect())
            .await?;
        all.truncate(all.iter().position(|version| until.contains(&version.id)).map_or(limit, |at| limit.min(at + 1)));
        Ok(all)
    }
    async fn head(&self, key: &str) -> Result<Option<Version>> {
        Ok(self.read(key, None).await?.map(|body| body.version))
    }
    async fn read(&self, key: &str, id: Option<&str>) -> Result<Option<Body>> {
        self.unless_broken_at("read", key)?;
        if id.is_some() {
            self.unless_broken_at("read version", key)?;
        }
        self.call(|w| {
            id.map_or(w.current(key), |id| w.objects.get(key)?.iter().find(|body| body.version.id == id)).cloned()
        })
        .await
    }
    async fn peek(&self, key: &str, id: Option<&str>) -> Result<Bytes> {
        Ok(self.read(key, id).await?.unwrap_or_default().bytes)
    }
    async fn keeps_when_replaced(&self, _: &Version) -> Result<bool> {
        Ok(true)
    }
}

#[async_trait]
impl Locks for World {
    async fn survey(&self, prefix: &str) -> Result<Survey> {
        self.unless_broken("locks")?;
        let last_writes = self.list(prefix).await?.into_iter().map(|(key, version)| (key, version.modified)).collect();
        self.call(|w| Survey { parts: w.locks.clone(), last_writes }).await
    }
    async fn locks_on(&self, key: &str) -> Result<Vec<LockPart>> {
        self.unless_broken("locks")?;
        self.call(|w| w.locks.iter().filter(|part| part.key == key).cloned().collect()).await
    }
    async fn release(&self, part: &LockPart) -> Result<bool> {
        self.call(|w| {
            if w.usurper {
                w.lock(&part.key, "live", "OperationTypeApply");
            }
            let is_it = |now: &LockPart| {
                (&now.key, now.mechanism) == (&part.key, part.mechanism)
                    && (now.token == part.token || w.unconditional_deletes)
            };
            let deleted = w.locks.iter().position(is_it).map(|at| w.locks.remove(at));
            w.deleted_locks.extend(deleted.clone());
            deleted.is_some()
        })
        .await
    }
}

#[async_trait]
impl StateWriter for World {
    async fn acquire(&self, key: &str, record: &LockRecord, _: &Body) -> Result<Option<Vec<LockPart>>> {
        self.call(|w| {
            w.locks.iter().all(|part| part.key != key).then(|| w.lock(key, &record.id, &record.operation))?;
            Some(w.locks.clone())
        })
        .await
    }
    async fn write(&self, key: &str, body: &Body, expected: Option<&Version>) -> Result<Option<Version>> {
        self.call(|w| {
            (w.current(key).map(|now| &now.version) == expected)
                .then(|| w.put(key, Some(str::from_utf8(&body.bytes).unwrap())))?;
            w.current(key).map(|now| now.version.clone())
        })
        .await
    }
    async fn set_digest(&self, key: &str, digest: Option<&str>) -> Result<()> {
        self.call(|w| drop(w.digests.insert(key.into(), digest.unwrap().into()))).await
    }
}

#[async_trait]
impl Digests for World {
    fn table(&self) -> &str {
        "t"
    }
    async fn problem(&self) -> Result<Option<String>> {
        Ok(None)
    }
    async fn all(&self, _: &str) -> Result<Vec<(String, String)>> {
        self.call(|w| w.digests.clone().into_iter().collect()).await
    }
    async fn get(&self, key: &str) -> Result<Option<String>> {
        self.call(|w| w.digests.get(key).cloned()).await
    }
}
