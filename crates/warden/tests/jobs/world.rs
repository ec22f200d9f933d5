//! An in-memory world, for the faults and interleavings that real services can't be made to produce on demand.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use rules::alert::Alert;
use rules::lock::{LockPart, Mechanism};
use rules::{Finding, Location, Span};
use serde_json::{Value, json};
use tfstate::LockRecord;
use tokio::time::Instant;
use warden::ports::{Body, Item, Job, Version};
use warden::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Refuse,
    Deny,
    LoseReply,
    /// This call and all after it fail, as if the process had died.
    Die,
}

/// A fault that the product once had, which the services can imitate to show that a test would catch it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OldFault {
    ReadTimesAreIgnored,
    /// An alert is queued even though its record's write was lost.
    LostWritesCount,
    AlertsAreCut,
}

#[derive(Clone, Default)]
pub struct Inner {
    base: Timestamp,
    started: Option<Instant>,
    ticks: u64,
    /// Oldest first.
    pub objects: BTreeMap<String, Vec<Body>>,
    pub locks: Vec<LockPart>,
    pub digests: BTreeMap<String, String>,
    pub records: BTreeMap<(String, String), Item>,
    pub alerts: Vec<Alert>,
    /// The titles on the topic for people.
    pub texts: Vec<String>,
    pub jobs: Vec<Job>,
    pub listings: usize,
    /// Now and then a call takes seconds.
    pub stalls: bool,
    /// Each item that has been put, with its partition, once a test asks for that.
    pub log: Option<Vec<(&'static str, String)>>,
    pub put_back: Option<OldFault>,
    pub seed: u64,
    /// A new holder takes the lock just before each delete arrives.
    pub usurper: bool,
    pub unconditional_deletes: bool,
    pub deleted_locks: Vec<LockPart>,
    pub written: usize,
    pub counters: BTreeMap<String, u32>,
    /// Against the cap on reads.
    pub reads_reserved: u32,
    pub blobs: BTreeMap<String, Bytes>,
    /// Calls that keep failing, by the name of the method.
    pub broken: BTreeMap<&'static str, Error>,
    /// The same for one key, partition or blob.
    pub broken_at: BTreeMap<(&'static str, String), Error>,
    /// The attributes that the cloud has changed, by id. Null is a deleted object.
    pub cloud: BTreeMap<String, Value>,
    /// The error that a read gets, by id.
    pub read_errors: BTreeMap<String, String>,
    /// Each change that a provider was asked to make.
    pub acted: Vec<String>,
    /// A provider's read counts as a call, and can be the one that fails.
    pub reads_are_calls: bool,
    /// What a listing of queues finds.
    pub queues: Vec<Value>,
    /// How many reads of an id get a 503 before one succeeds.
    pub outages: BTreeMap<String, usize>,
    /// How long the reply to every read takes, and to the next read of an id.
    pub read_time: Duration,
    pub held_reads: BTreeMap<String, Duration>,
}

#[derive(Clone)]
pub struct World {
    inner: Arc<Mutex<Inner>>,
    process: Arc<Mutex<Process>>,
    /// Its name in `policies.tf`.
    pub role: &'static str,
}

#[derive(Default)]
struct Process {
    calls: usize,
    fault: Option<(usize, Fault)>,
}

pub fn state(lineage: &str, serial: u64, names: impl IntoIterator<Item = usize>) -> String {
    let resource = |n| json!({"mode": "managed", "type": "t", "name": format!("r{n}"), "provider": "provider.aws", "instances": [{"attributes": {"id": format!("i{n}")}}]});
    json!({"version": 4, "serial": serial, "lineage": lineage, "resources": names.into_iter().map(resource).collect::<Vec<_>>()}).to_string()
}

pub fn denied() -> Error {
    Error::Denied("AccessDenied".into())
}

pub fn unavailable() -> Error {
    Error::Unavailable("503".into())
}

pub fn at(key: &str) -> Location {
    Location::s3("b", key)
}

impl Inner {
    /// While the clock runs, no two moments are the same.
    pub fn now(&mut self) -> Timestamp {
        self.ticks += 1;
        self.base + self.started.map_or(Duration::ZERO, |started| started.elapsed() + Duration::from_nanos(self.ticks))
    }

    pub fn put(&mut self, key: &str, text: Option<&str>) -> String {
        self.written += 1;
        let (id, bytes) = (format!("v{}", self.written), Bytes::from(text.unwrap_or_default().to_string()));
        let version = Version {
            id: id.clone(),
            etag: rules::digest::md5(&bytes),
            modified: self.now(),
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
            created: Some(self.now().to_string()),
            ..LockRecord::default()
        };
        self.locks.retain(|part| part.key != key);
        for mechanism in [Mechanism::Lockfile, Mechanism::Dynamodb] {
            self.locks.push(LockPart::new(key, mechanism, id.into(), Some(record.clone())));
        }
    }

    pub fn current(&self, key: &str) -> Option<&Body> {
        self.objects.get(key)?.last().filter(|body| !body.version.deleted)
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let inner = Inner { base: "2026-01-01T00:00:00Z".parse().unwrap(), seed, ..Inner::default() };
        World { inner: Arc::new(Mutex::new(inner)), process: Arc::default(), role: "operator" }
    }

    pub fn get(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap()
    }

    pub fn wait(&self, span: Span) {
        let mut inner = self.get();
        inner.base = span.after(inner.base);
    }

    /// The time now follows tokio's, and each call takes a little of it.
    pub fn start_clock(&self) {
        self.get().started = Some(Instant::now());
    }

    /// From now on, this call fails.
    pub fn fail_at(&self, fault: Option<(usize, Fault)>) {
        *self.process.lock().unwrap() = Process { calls: 0, fault };
    }

    pub fn calls(&self) -> usize {
        self.process.lock().unwrap().calls
    }

    /// The same world, as another process sees it.
    pub fn another_process(&self, fault: Option<(usize, Fault)>) -> Self {
        World { process: Arc::new(Mutex::new(Process { calls: 0, fault })), ..self.clone() }
    }

    /// Another world, which is as this one is now.
    pub fn copy(&self) -> Self {
        World { inner: Arc::new(Mutex::new(self.get().clone())), process: Arc::default(), role: self.role }
    }

    pub fn as_role(&self, role: &'static str) -> Self {
        World { role, ..self.clone() }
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

    pub fn unless_broken_at(&self, method: &'static str, name: &str) -> Result<()> {
        self.unless_broken(method)?;
        self.get().broken_at.get(&(method, name.into())).cloned().map_or(Ok(()), Err)
    }

    pub fn break_at(&self, method: &'static str, name: &str, error: Error) {
        self.get().broken_at.insert((method, name.into()), error);
    }

    pub fn mend(&self) {
        let mut world = self.get();
        world.broken.clear();
        world.broken_at.clear();
        world.read_errors.clear();
    }

    pub async fn call<T>(&self, effect: impl FnOnce(&mut Inner) -> T) -> Result<T> {
        let (dice, clock_runs) = {
            let mut inner = self.get();
            inner.seed = fastrand::Rng::with_seed(inner.seed).u64(..);
            (inner.seed, inner.started.is_some())
        };
        match clock_runs {
            true if self.get().stalls && dice.is_multiple_of(24) => {
                tokio::time::sleep(Duration::from_millis(dice % 6007)).await
            }
            true if dice.is_multiple_of(8) => tokio::time::sleep(Duration::from_millis(dice % 401)).await,
            true => {}
            false => {
                for _ in 0..dice % 4 {
                    tokio::task::yield_now().await;
                }
            }
        }
        let (mut inner, mut process) = (self.get(), self.process.lock().unwrap());
        process.calls += 1;
        match process.fault.filter(|(at, fault)| *at == process.calls || (*at < process.calls && *fault == Fault::Die))
        {
            None => return Ok(effect(&mut inner)),
            Some((_, Fault::LoseReply)) => drop(effect(&mut inner)),
            Some((_, Fault::Deny)) => return Err(Error::Denied("AccessDenied: injected".into())),
            Some(_) => {}
        }
        Err(Error::Unavailable("injected".into()))
    }
}
