//! The calls that only a drill makes.

use std::time::Duration;

use async_trait::async_trait;
use rules::Location;
use rules::drill::Schedule;
use serde_json::Value;

use crate::Result;

#[derive(Clone, Debug)]
pub struct Subscriber {
    pub protocol: String,
    pub endpoint: String,
    pub confirmed: bool,
}

/// A function goes by its name without the deployment's, such as `state-check`.
#[async_trait]
pub trait DrillCalls: Send + Sync {
    /// Refuses any key that is not a drill's. Returns the new version's id.
    async fn put(&self, object: &Location, text: String) -> Result<String>;
    /// Deletes it and, where that is allowed, its versions.
    async fn remove(&self, object: &Location) -> Result<()>;
    /// Waits for the answer, and never tries twice.
    async fn invoke(&self, function: &str, payload: Value, patience: Duration) -> Result<Value>;
    async fn schedule(&self, function: &str) -> Result<Option<Schedule>>;
    async fn is_work_queue_connected(&self) -> Result<bool>;
    async fn subscribers(&self, topic_arn: &str) -> Result<Vec<Subscriber>>;
}
