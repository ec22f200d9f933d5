//! A provider of one type, and a queue that runs until it is empty, for scans that need a clock that can be moved.

use std::sync::Arc;

use async_trait::async_trait;
use rules::drift::{Cause, Reading};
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
        self.change(id, json!({"size": size}));
    }

    /// Writes a state of resources, each an address and its attributes.
    pub fn apply_all(&self, key: &str, resources: &[(&str, Value)]) {
        let resource = |(address, attributes): &(&str, Value)| {
            let ((type_name, name), mut attributes) = (address.split_once('.').unwrap(), attributes.clone());
            attributes["region"] = "us-east-1".into();
            json!({"mode": "managed", "type": type_name, "name": name, "provider": "provider.aws", "instances": [{"attributes": attributes}]})
        };
        let mut world = self.get();
        let state = json!({"version": 4, "serial": world.written, "resources": resources.iter().map(resource).collect::<Vec<_>>()});
        world.put(key, Some(&state.to_string()));
    }

    /// Sets how the cloud's object differs from what was applied.
    pub fn change(&self, id: &str, attributes: Value) {
        self.get().cloud.insert(id.into(), attributes);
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
    fn resource(&self, type_name: &str) -> Option<Arc<Schema>> {
        let mut fields = match type_name {
            "aws_dynamodb_table" => json!({"read_capacity": "number", "tags": ["map", "string"]}),
            "aws_db_instance" => json!({"publicly_accessible": "bool", "tags": ["map", "string"]}),
            "aws_wafv2_ip_set" => json!({"addresses": ["set", "string"]}),
            "aws_iam_role" => json!({"name": "string", "managed_policy_arns": ["set", "string"]}),
            "aws_iam_role_policy_attachment" => json!({"role": "string", "policy_arn": "string"}),
            _ => json!({"size": "number"}),
        };
        (fields["id"], fields["region"]) = ("string".into(), "string".into());
        let root = Type::from_expression(&json!(["object", fields]))?;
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
        let (world, id) = (self.0.get(), object.id().unwrap());
        if let Some(text) = world.read_errors.get(&id) {
            return Err(ReadFailure { cause: Cause::of_error(text), text: text.clone() });
        }
        match world.cloud.get(&id) {
            Some(Value::Object(changed)) => live.as_object_mut().unwrap().extend(changed.clone()),
            Some(_) => live = Value::Null,
            None => {}
        }
        Ok(Reading { stored, live })
    }
    async fn list(&self, _: &Target, _: &str) -> Result<Vec<Value>, ReadFailure> {
        Ok(self.0.get().queues.clone())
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
