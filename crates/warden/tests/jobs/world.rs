//! An in-memory world, for the faults and interleavings that real services can't be made to produce on demand.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use rules::alert::Alert;
use rules::config::Config;
use rules::lock::{LockPart, Mechanism};
use rules::{Finding, KeyedHasher, Location, Span};
use serde_json::{Value, json};
use tfstate::LockRecord;
use warden::drift::Job;
use warden::ports::*;
use warden::records::Store;
use warden::{Deployed, Env};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Refuse,
    LoseReply,
    /// This call and all after it fail, as if the process had died.
    Die,
}

#[derive(Default)]
pub struct Inner {
    pub now: Timestamp,
    /// Oldest first.
    pub objects: BTreeMap<String, Vec<Body>>,
    pub locks: Vec<LockPart>,
    pub digests: BTreeMap<String, String>,
    pub records: BTreeMap<(String, String), Item>,
    pub alerts: Vec<Alert>,
    pub jobs: Vec<Job>,
    pub calls: usize,
    pub fault: Option<(usize, Fault)>,
    pub seed: u64,
    /// A new holder takes the lock just before each delete arrives.
    pub usurper: bool,
    pub unconditional_deletes: bool,
    pub deleted_locks: Vec<LockPart>,
    pub written: usize,
    pub counters: BTreeMap<String, u32>,
    pub blobs: BTreeMap<String, Bytes>,
    /// Calls that keep failing, by the name of the method.
    pub broken: BTreeMap<&'static str, Error>,
    /// The attributes that the cloud has changed, by id. Null is a deleted object.
    pub cloud: BTreeMap<String, Value>,
    /// The error that a read gets, by id.
    pub read_errors: BTreeMap<String, String>,
    /// What a listing of queues finds.
    pub queues: Vec<Value>,
}

#[derive(Clone)]
pub struct World(Arc<Mutex<Inner>>);

pub fn state(lineage: &str, serial: u64, names: impl IntoIterator<Item = usize>) -> String {
    let resource = |n| json!({"mode": "managed", "type": "t", "name": format!("r{n}"), "provider": "provider.aws", "instances": [{"attributes": {"id": format!("i{n}")}}]});
    json!({"version": 4, "serial": serial, "lineage": lineage, "resources": names.into_iter().map(resource).collect::<Vec<_>>()}).to_string()
}

pub fn at(key: &str) -> Location {
    Location::s3("b", key)
}

impl Inner {
    pub fn put(&mut self, key: &str, text: Option<&str>) -> String {
        self.written += 1;
        let (id, bytes) = (format!("v{}", self.written), Bytes::from(text.unwrap_or_default().to_string()));
        let version = Version {
            id: id.clone(),
            etag: rules::digest::md5(&bytes),
            modified: self.now,
            size: bytes.len() as u64,
            deleted: text.is_none(),
        };
        self.objects.entry(key.into()).or_default().push(Body { bytes, version, ..Body::default() });
        id
    }

    pub fn lock(&mut self, key: &str, id: &str, operation: &str) {
        let record = LockRecord {
            id: id.into(),
            operation: operation.into(),
            created: Some(self.now.to_string()),
            ..LockRecord::default()
        };
        self.locks.retain(|part| part.key != key);
        for mechanism in [Mechanism::Lockfile, Mechanism::Dynamodb] {
            self.locks.push(LockPart {
                key: key.into(),
                mechanism,
                token: id.into(),
                record: Some(record.clone()),
                written: None,
            });
        }
    }

    pub fn current(&self, key: &str) -> Option<&Body> {
        self.objects.get(key)?.last().filter(|body| !body.version.deleted)
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        World(Arc::new(Mutex::new(Inner { now: "2026-01-01T00:00:00Z".parse().unwrap(), seed, ..Inner::default() })))
    }

    pub fn get(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap()
    }

    pub fn wait(&self, span: Span) {
        let mut inner = self.get();
        inner.now = span.after(inner.now);
    }

    pub fn fail_at(&self, fault: Option<(usize, Fault)>) {
        let mut inner = self.get();
        (inner.calls, inner.fault) = (0, fault);
    }

    pub fn deployed(&self, config: &str) -> Deployed {
        let config = Config::parse(
            format!("{config}\n[[backends]]\nurl = 's3://b'\nlock_table = 't'\n[locks]\nrelease_after = '12h'")
                .as_bytes(),
        )
        .unwrap();
        let (world, clock) = (Arc::new(self.clone()), self.clone());
        let env = Env {
            config: config.into(),
            backends: world.clone(),
            clock: Arc::new(move || clock.get().now),
            hasher: KeyedHasher::new(&[7; 32]),
        };
        Deployed { env, book: Store(world.clone()), blobs: world.clone(), topic: world.clone(), queue: world }
    }

    /// As `notify` sees them: an alert that is repeated under its id counts once.
    pub fn alerted(&self) -> Vec<Finding> {
        let mut ids = HashSet::new();
        self.get()
            .alerts
            .iter()
            .filter(|alert| ids.insert(alert.id.clone()))
            .flat_map(|alert| alert.findings.clone())
            .collect()
    }

    pub fn unless_broken(&self, method: &str) -> Result<()> {
        self.get().broken.get(method).cloned().map_or(Ok(()), Err)
    }

    async fn call<T>(&self, effect: impl FnOnce(&mut Inner) -> T) -> Result<T> {
        let pause = {
            let mut inner = self.get();
            inner.seed = fastrand::Rng::with_seed(inner.seed).u64(..);
            inner.seed % 4
        };
        for _ in 0..pause {
            tokio::task::yield_now().await;
        }
        let mut inner = self.get();
        inner.calls += 1;
        match inner.fault.filter(|(at, fault)| *at == inner.calls || (*at < inner.calls && *fault == Fault::Die)) {
            None => return Ok(effect(&mut inner)),
            Some((_, Fault::LoseReply)) => drop(effect(&mut inner)),
            Some(_) => {}
        }
        Err(Error::Unavailable("injected".into()))
    }
}

#[async_trait]
impl Backends for World {
    async fn open(&self, _: &Location) -> Result<Arc<dyn Backend>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Backend for World {
    async fn list(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        Ok(self.list_newest(prefix).await?.into_iter().filter(|(_, version)| !version.deleted).collect())
    }
    async fn list_newest(&self, _: &str) -> Result<Vec<(String, Version)>> {
        self.unless_broken("list")?;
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
        self.unless_broken("read")?;
        self.call(|w| {
            id.map_or(w.current(key), |id| w.objects.get(key)?.iter().find(|body| body.version.id == id)).cloned()
        })
        .await
    }
    async fn peek(&self, key: &str, id: Option<&str>) -> Result<Bytes> {
        Ok(self.read(key, id).await?.unwrap_or_default().bytes)
    }
    async fn write(&self, key: &str, body: &Body, expected: Option<&Version>) -> Result<Option<Version>> {
        self.call(|w| {
            (w.current(key).map(|now| &now.version) == expected)
                .then(|| w.put(key, Some(str::from_utf8(&body.bytes).unwrap())))?;
            w.current(key).map(|now| now.version.clone())
        })
        .await
    }
    async fn survey_locks(&self, prefix: &str) -> Result<Survey> {
        self.unless_broken("locks")?;
        let last_writes = self.list(prefix).await?.into_iter().map(|(key, version)| (key, version.modified)).collect();
        self.call(|w| Survey { parts: w.locks.clone(), last_writes }).await
    }
    async fn locks_on(&self, key: &str) -> Result<Vec<LockPart>> {
        self.unless_broken("locks")?;
        self.call(|w| w.locks.iter().filter(|part| part.key == key).cloned().collect()).await
    }

    async fn acquire(&self, key: &str, record: &LockRecord, _: &Body) -> Result<Option<Vec<LockPart>>> {
        self.call(|w| {
            w.locks.iter().all(|part| part.key != key).then(|| w.lock(key, &record.id, &record.operation))?;
            Some(w.locks.clone())
        })
        .await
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
    fn lock_table(&self) -> Option<&str> {
        Some("t")
    }
    async fn digest(&self, key: &str) -> Result<Option<String>> {
        self.call(|w| w.digests.get(key).cloned()).await
    }
    async fn set_digest(&self, key: &str, digest: Option<&str>) -> Result<()> {
        self.call(|w| drop(w.digests.insert(key.into(), digest.unwrap().into()))).await
    }
}

#[async_trait]
impl Records for World {
    async fn get(&self, partition: &str, key: &str) -> Result<Option<Item>> {
        self.call(|w| w.records.get(&(partition.into(), key.into())).cloned()).await
    }
    async fn query(&self, partition: &str, prefix: &str) -> Result<Vec<Item>> {
        self.call(|w| {
            w.records
                .iter()
                .filter(|((p, key), _)| p == partition && key.starts_with(prefix))
                .map(|(_, item)| item.clone())
                .collect()
        })
        .await
    }
    async fn put(&self, partition: &str, item: Item, expect: Expect<'_>) -> Result<bool> {
        self.call(|w| {
            let name = (partition.into(), item.key.clone());
            let actual = w.records.get(&name).map_or(Expect::Absent, |known| Expect::Revision(&known.revision));
            (expect == Expect::Anything || expect == actual).then(|| w.records.insert(name, item)).is_some()
        })
        .await
    }
    async fn delete(&self, partition: &str, key: &str, revision: &str) -> Result<()> {
        self.call(|w| {
            w.records.retain(|name, item| {
                (name.0.as_str(), name.1.as_str(), item.revision.as_str()) != (partition, key, revision)
            })
        })
        .await
    }
    async fn add(&self, partition: &str, key: &str, amount: u32, _: Timestamp) -> Result<u32> {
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
    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        self.call(|w| w.blobs.get(name).cloned()).await
    }
    async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.call(|w| drop(w.blobs.insert(name.into(), bytes))).await
    }
}

#[async_trait]
impl Topic for World {
    async fn publish(&self, alert: &Alert) -> Result<()> {
        self.call(|w| w.alerts.push(alert.clone())).await
    }
}

#[async_trait]
impl Queue for World {
    async fn send(&self, jobs: &[Job], _: Duration) -> Result<()> {
        self.call(|w| w.jobs.extend_from_slice(jobs)).await
    }
}
