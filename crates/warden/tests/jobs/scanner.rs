//! A provider of one type, and a queue that runs until it is empty, for scans that need a clock that can be moved.

use std::sync::Arc;

use async_trait::async_trait;
use rules::drift::Reading;
use serde_json::{Value, json};
use tfstate::{Object, Schema, Type};
use warden::drift::{Job, Worked, Worker};
use warden::ports::*;

use crate::world::World;

pub const ACCOUNT: &str = "111111111111";

impl World {
    /// Writes a state that holds one queue of size 1, with the key as its id.
    pub fn apply(&self, key: &str) {
        let instance = json!({"attributes": {"id": key, "region": "us-east-1", "size": 1}});
        let resource = json!({"mode": "managed", "type": "aws_sqs_queue", "name": "q", "provider": "provider.aws", "instances": [instance]});
        self.get().put(key, Some(&json!({"version": 4, "resources": [resource]}).to_string()));
    }

    pub fn resize(&self, id: &str, size: u32) {
        self.get().sizes.insert(id.into(), size);
    }

    pub fn worker(&self, config: &str) -> Worker {
        let (provider, accounts) = (Arc::new(Provider(self.clone())), Arc::new(self.clone()));
        Worker::new(self.deployed(&format!("drift.reads_per_second.default = 1000\n{config}")), provider, accounts)
    }

    /// Does the jobs that are queued now, and leaves those that they queue.
    pub async fn work_once(&self, worker: &Worker) -> Vec<Worked> {
        let (jobs, mut worked) = (std::mem::take(&mut self.get().jobs), Vec::new());
        for job in jobs {
            worked.push(worker.work(&job, None).await.unwrap());
        }
        worked
    }

    /// Returns whether the run ended.
    pub async fn scheduled_scan(&self, config: &str) -> bool {
        let (worker, id) = (self.worker(config), format!("run {}", self.get().counters.len()));
        self.get().jobs = vec![Job::Run { id, scope: None, scheduled: true }];
        let worked = [self.work_once(&worker).await, self.work_once(&worker).await];
        worked.iter().flatten().any(|worked| worked.ended_scheduled_run)
    }

    pub fn take_titles(&self) -> Vec<String> {
        std::mem::take(&mut self.get().alerts).into_iter().map(|alert| alert.title).collect()
    }
}

#[derive(Clone)]
struct Provider(World);

impl Schemas for Provider {
    fn version(&self) -> &str {
        "6.46.0"
    }
    fn resource(&self, _: &str) -> Option<Arc<Schema>> {
        let root = Type::from_expression(&json!(["object", {"id": "string", "region": "string", "size": "number"}]))?;
        Some(Arc::new(Schema { version: 0, root }))
    }
    fn listable(&self) -> Vec<String> {
        vec!["aws_sqs_queue".into()]
    }
}

#[async_trait]
impl Providers for Provider {
    async fn schemas(&self, _: &Plugin) -> Result<Arc<dyn Schemas>> {
        Ok(Arc::new(self.clone()))
    }
    async fn warm(&self, _: &Target) {}
    async fn read(&self, _: &Target, object: &Object) -> Result<Reading, ReadFailure> {
        let (stored, mut live) = (object.attributes.value(), object.attributes.value());
        live["size"] = self.0.get().sizes.get(&object.id().unwrap()).copied().unwrap_or(1).into();
        Ok(Reading { stored, live })
    }
    async fn list(&self, _: &Target, _: &str) -> Result<Vec<Value>, ReadFailure> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl Accounts for World {
    fn default_region(&self) -> String {
        "us-east-1".into()
    }
    async fn account(&self, _: Option<&str>) -> Result<String> {
        self.unless_broken("account").map(|()| ACCOUNT.into())
    }
    async fn environment(&self, _: Option<&str>) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }
    async fn bucket_exists(&self, _: Option<&str>, _: &str, _: &str) -> Result<bool> {
        Ok(true)
    }
}
