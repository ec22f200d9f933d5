//! A provider of a few types, and a queue that runs until it is empty, for scans that need a clock that can be moved.

use std::sync::Arc;

use async_trait::async_trait;
use rules::Cause;
use rules::compare::Reading;
use rules::drift::ChildQuery;
use rules::repair::Action;
use secrecy::SecretString;
use serde_json::{Value, json};
use tfstate::{Object, Schema, Type};
use warden::Result;
use warden::ports::{Job, *};
use warden::worker::{Worked, Worker, follow, work};

use crate::world::World;

pub const UNAVAILABLE: &str = "operation error SQS: GetQueueAttributes, https response error StatusCode: 503";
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
        self.apply_with(key, resources, json!({}));
    }

    /// `more` has other fields of the state.
    pub fn apply_with(&self, key: &str, resources: &[(&str, Value)], more: Value) {
        let resource = |(address, attributes): &(&str, Value)| {
            let mode = if address.starts_with("data.") { "data" } else { "managed" };
            let (type_name, name) = address.trim_start_matches("data.").split_once('.').unwrap();
            let mut attributes = attributes.clone();
            attributes["region"] = "us-east-1".into();
            json!({"mode": mode, "type": type_name, "name": name, "provider": "provider.aws", "instances": [{"attributes": attributes}]})
        };
        let mut world = self.get();
        let mut state = json!({"version": 4, "serial": world.written, "resources": resources.iter().map(resource).collect::<Vec<_>>()});
        state.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        world.put(key, Some(&state.to_string()));
    }

    /// Sets how the cloud's object differs from what was applied.
    pub fn change(&self, id: &str, attributes: Value) {
        self.get().cloud.insert(id.into(), attributes);
    }

    /// Until the queue is empty, with the time that a job may have been told to wait.
    pub async fn work_off(&self, config: &str) {
        while !self.get().jobs.is_empty() {
            self.wait(rules::Span::minutes(11));
            self.work_once(&self.worker(config)).await;
        }
    }

    pub fn worker(&self, config: &str) -> Worker {
        self.deployed(config).worker()
    }

    /// Does the jobs that are queued now, and leaves those that they queue.
    pub async fn work_once(&self, worker: &Worker) -> Vec<Worked> {
        let (jobs, mut worked) = (std::mem::take(&mut self.get().jobs), Vec::new());
        for job in jobs {
            worked.push(work(worker, &job, None).await.unwrap());
        }
        worked
    }

    /// Returns whether the run ended.
    pub async fn scheduled_scan(&self, config: &str) -> bool {
        let (worker, id) = (
            self.worker(config),
            format!("run {}", self.get().records.keys().filter(|(partition, _)| partition == "run").count() + 100),
        );
        self.get().jobs = vec![Job::Run { id, scope: None, scheduled: true }];
        let worked = [self.work_once(&worker).await, self.work_once(&worker).await];
        worked.iter().flatten().any(|worked| worked.ended_scheduled_run)
    }

    /// Hands over the CloudTrail record of a call that named `id`.
    pub async fn announce(&self, worker: &Worker, service: &str, id: &str) -> Result<()> {
        let (now, event) = {
            let mut world = self.get();
            world.written += 1;
            (world.now(), world.written)
        };
        let record = json!({"eventID": event.to_string(), "eventSource": format!("{service}.amazonaws.com"), "eventName": "Change",
            "eventTime": now, "awsRegion": "us-east-1", "recipientAccountId": ACCOUNT, "userIdentity": {"arn": "admin"}, "requestParameters": {"id": id}});
        follow(worker, &[record], None).await
    }

    /// The address and status of each finding that has been alerted since this was last asked.
    pub fn take_alerted(&self) -> Vec<String> {
        let line = |finding: rules::Finding| {
            format!("{} {}", finding.address.unwrap_or(finding.kind.to_string()), finding.status)
        };
        let lines = self.alerted().into_iter().map(line).collect();
        self.get().alerts.clear();
        lines
    }

    pub fn take_titles(&self) -> Vec<String> {
        std::mem::take(&mut self.get().alerts).into_iter().map(|alert| alert.title).collect()
    }
}

#[derive(Clone)]
pub struct Provider(pub World);

impl Schemas for Provider {
    fn version(&self) -> &str {
        "6.46.0"
    }
    fn resource(&self, type_name: &str) -> Option<Arc<Schema>> {
        let mut fields = match type_name {
            "aws_dynamodb_table" => json!({"read_capacity": "number", "tags": ["map", "string"]}),
            "aws_db_instance" => {
                json!({"publicly_accessible": "bool", "tags": ["map", "string"], "apply_immediately": "bool",
                "blue_green_update": ["list", ["object", {"enabled": "bool"}]]})
            }
            "aws_wafv2_ip_set" => json!({"addresses": ["set", "string"]}),
            "aws_security_group" => json!({"tags": ["map", "string"], "ingress": ["set", ["object", {
                "protocol": "string", "from_port": "number", "to_port": "number", "cidr_blocks": ["list", "string"], "description": "string",
            }]]}),
            "aws_iam_role" => json!({"name": "string", "arn": "string", "managed_policy_arns": ["set", "string"]}),
            "aws_iam_role_policy_attachment" => json!({"role": "string", "policy_arn": "string"}),
            "aws_iam_role_policy" => json!({"role": "string", "name": "string", "policy": "string"}),
            "aws_iam_access_key" => json!({"status": "string"}),
            "aws_lambda_function" => json!({"environment": ["list", ["object", {"variables": ["map", "string"]}]]}),
            "aws_s3_bucket_policy" => json!({"bucket": "string", "policy": "string"}),
            "aws_launch_template" => {
                json!({"default_version": "number", "metadata_options": ["list", ["object", {"http_tokens": "string"}]]})
            }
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
    async fn plan(
        &self,
        _: &Target,
        _: &warden::ports::Prior<'_>,
        _: &rules::compare::Proposal,
    ) -> Result<rules::plan::instance::PlannedValues, ReadFailure> {
        Err(ReadFailure { cause: Cause::ProviderFailed, text: "this provider plans nothing".into() })
    }
    async fn import(&self, _: &Target, _: &str, id: &str) -> Result<Option<warden::ports::Imported>, ReadFailure> {
        let is_gone = self.0.get().cloud.get(id).is_some_and(Value::is_null);
        Ok((!is_gone).then(|| warden::ports::Imported { attributes: json!({"id": id}), private: Vec::new() }))
    }
    async fn read(&self, _: &Target, object: &Object) -> Result<Reading, ReadFailure> {
        if self.0.get().reads_are_calls {
            self.0.call(|_| ()).await.map_err(|error| ReadFailure::of(&error, Cause::Denied))?;
        }
        let stored = object.attributes.value();
        let mut live = stored.clone();
        let wait = {
            let (mut world, id) = (self.0.get(), object.id().unwrap());
            let outage = world.outages.get_mut(&id).filter(|left| **left > 0).map(|left| *left -= 1);
            if let Some(text) = outage.map(|()| UNAVAILABLE.into()).or(world.read_errors.get(&id).cloned()) {
                return Err(ReadFailure { cause: Cause::of_error(&text), text });
            }
            match world.cloud.get(&id) {
                Some(Value::Object(changed)) => live.as_object_mut().unwrap().extend(changed.clone()),
                Some(_) => live = Value::Null,
                None => {}
            }
            world.held_reads.remove(&id).unwrap_or(world.read_time)
        };
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        Ok(Reading::new(stored, live))
    }
    async fn children(&self, _: &Target, query: &ChildQuery) -> Result<Option<Vec<Value>>, ReadFailure> {
        let mut object = Value::from(query.arguments.clone());
        let world = self.0.get();
        let in_cloud = |id: &Value| world.cloud.get(id.as_str().unwrap()).cloned().unwrap_or_default();
        match query.type_name.as_str() {
            "aws_iam_role_policy_attachment" => {
                let attached = in_cloud(&object["role"])["managed_policy_arns"].clone();
                if !attached.as_array().is_some_and(|all| all.contains(&object["policy_arn"])) {
                    object = Value::Null;
                }
            }
            "aws_iam_policy" => object = in_cloud(&object["id"]),
            // Every table has an autoscaler, unless a test says otherwise.
            "aws_appautoscaling_target" => object = world.cloud.get("autoscaler").cloned().unwrap_or(object),
            _ => return Ok(None),
        }
        Ok(Some(vec![object]))
    }
    async fn respelt(&self, _: &Target, _: &Object, _: &Reading) -> Result<Vec<String>, ReadFailure> {
        Ok(Vec::new())
    }
    async fn list(&self, _: &Target, _: &str) -> Result<Vec<Value>, ReadFailure> {
        Ok(self.0.get().queues.clone())
    }
}

#[async_trait]
impl ProviderWriter for Provider {
    async fn check(&self, _: &Target, _: &Action) -> Result<(), ReadFailure> {
        Ok(())
    }
    async fn apply(&self, _: &Target, action: &Action) -> Result<Value, ReadFailure> {
        let mut world = self.0.get();
        let attachment = |arguments: &Value, is_wanted: bool| {
            let role = world.cloud[arguments["role"].as_str().unwrap()].clone();
            let mut policies = role["managed_policy_arns"].as_array().unwrap().clone();
            policies.retain(|one| *one != arguments["policy_arn"]);
            policies.extend(is_wanted.then(|| arguments["policy_arn"].clone()));
            (role, [("managed_policy_arns".to_string(), policies.into())].into_iter().collect())
        };
        let (object, changes) = match action {
            Action::Update(update) => (update.live.clone(), update.changes.clone()),
            Action::Create(creation) => attachment(&creation.configuration, true),
            Action::Remove(query) => attachment(&query.arguments.clone().into(), false),
        };
        assert_ne!(object["apply_immediately"], true);
        let id = object["id"].as_str().unwrap().to_string();
        let changed = world.cloud.entry(id.clone()).or_insert(json!({}));
        let live = |name: &str| object[name].clone();
        let mut acts = Vec::new();
        for (name, after) in &changes {
            match (live(name), after) {
                (Value::Array(before), Value::Array(after)) => {
                    acts.extend(
                        before.iter().filter(|one| !after.contains(one)).map(|one| format!("{id}: remove {one}")),
                    );
                    acts.extend(after.iter().filter(|one| !before.contains(one)).map(|one| format!("{id}: add {one}")));
                }
                _ => acts.push(format!("{id}: set {name} to {after}")),
            }
        }
        changed.as_object_mut().unwrap().extend(changes);
        world.acted.extend(acts);
        Ok(Value::Null)
    }
}

#[async_trait]
impl Accounts for World {
    async fn secret_deleted_at(&self, _: Option<&str>, _: &str, _: &str) -> Result<Option<jiff::Timestamp>> {
        Ok(None)
    }
    fn default_region(&self) -> String {
        "us-east-1".into()
    }
    async fn account(&self, _: Option<&str>) -> Result<String> {
        self.unless_broken("account").map(|()| ACCOUNT.into())
    }
    async fn environment(&self, _: Option<&str>) -> Result<Vec<(String, SecretString)>> {
        Ok(Vec::new())
    }
    async fn own_keys(&self) -> Result<Vec<String>> {
        Ok(vec!["AKIAOWN".into()])
    }
    async fn subscriptions(&self, _: Option<&str>, _: &str, _: &str) -> Result<Vec<Value>> {
        Ok(Vec::new())
    }
    async fn bucket_exists(&self, _: Option<&str>, _: &str, _: &str) -> Result<bool> {
        Ok(true)
    }
}
