//! The calls that only a drill makes.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_scheduler::types::ScheduleState;
use jiff::Timestamp;
use rules::config::{Config, Deployment};
use rules::drill::Schedule;
use rules::{Location, keys};
use serde_json::Value;
use tokio::time::{Instant, sleep};
use warden::ports::{DrillCalls, Subscriber};
use warden::{Error, Result};

use crate::error::{failure, invalid, status};
use crate::{Aws, S3Backends};

pub struct Drilling {
    sdk: SdkConfig,
    config: Arc<Config>,
    deployment: Deployment,
    buckets: S3Backends,
}

impl Drilling {
    pub fn new(aws: &Aws, config: Arc<Config>) -> Result<Self> {
        let deployment = crate::deployment::deployment(&config)?.clone();
        let buckets = S3Backends::new(aws.clone(), config.clone());
        Ok(Drilling { sdk: aws.in_region(&deployment.region), config, deployment, buckets })
    }

    fn function(&self, name: &str) -> String {
        format!("{}-{name}", self.deployment.name)
    }
}

fn reserved(object: &Location) -> Result<&str> {
    let is_reserved = keys::is_drill(object.key.strip_suffix(".tflock").unwrap_or(&object.key));
    is_reserved.then_some(object.key.as_str()).ok_or_else(|| invalid(format!("{object} is no drill's object")))
}

#[async_trait]
impl DrillCalls for Drilling {
    async fn put(&self, object: &Location, text: String) -> Result<String> {
        let kms_key = self.config.backend(object).and_then(|backend| backend.kms_key.as_deref());
        self.buckets.bucket(object).await?.put_throwaway(reserved(object)?, text, kms_key).await
    }

    async fn remove(&self, object: &Location) -> Result<()> {
        self.buckets.bucket(object).await?.remove_throwaway(reserved(object)?).await
    }

    async fn invoke(&self, function: &str, payload: Value, patience: Duration) -> Result<Value> {
        let timeouts = TimeoutConfig::builder().connect_timeout(Duration::from_secs(4)).read_timeout(patience);
        let settings = self.sdk.to_builder().retry_config(RetryConfig::disabled()).timeout_config(timeouts.build());
        let name = self.function(function);
        let began = Instant::now();
        let request = aws_sdk_lambda::Client::new(&settings.build())
            .invoke()
            .function_name(&name)
            .payload(payload.to_string().into_bytes().into());
        let answer = loop {
            match request.clone().send().await.map_err(|error| failure(&format!("invoke {name}"), &error)) {
                // A new account runs ten functions at a time, so throttling is usual. A task that runs twice alerts once.
                Err(error) if error.is_transient() && began.elapsed() < patience / 3 => {
                    sleep(Duration::from_millis(fastrand::u64(500..1500))).await
                }
                answer => break answer?,
            }
        };
        let body: Value = serde_json::from_slice(answer.payload().map_or(&[], AsRef::as_ref)).unwrap_or_default();
        match answer.function_error() {
            None => Ok(body),
            Some(kind) => Err(Error::Invalid(format!(
                "invoked {name}, which failed: {}",
                body["errorMessage"].as_str().unwrap_or(kind)
            ))),
        }
    }

    async fn schedule(&self, function: &str) -> Result<Option<Schedule>> {
        let request =
            aws_sdk_scheduler::Client::new(&self.sdk).get_schedule().group_name(&self.deployment.name).name(function);
        match request.send().await {
            Ok(found) => {
                let changed = found.last_modification_date.or(found.creation_date).map_or(0, |time| time.secs());
                let enabled = found.state == Some(ScheduleState::Enabled);
                Ok(Some(Schedule { enabled, changed: Timestamp::from_second(changed).unwrap_or_default() }))
            }
            Err(error) if status(&error) == Some(404) => Ok(None),
            Err(error) => Err(failure(&format!("read the schedule {function}"), &error)),
        }
    }

    async fn is_work_queue_connected(&self) -> Result<bool> {
        let request = aws_sdk_lambda::Client::new(&self.sdk)
            .list_event_source_mappings()
            .function_name(self.function("drift-scan"));
        let found = request.send().await.map_err(|error| failure("list the event sources of drift-scan", &error))?;
        let queue = format!(":{}", self.deployment.queue_url.rsplit('/').next().unwrap_or_default());
        Ok(found.event_source_mappings().iter().any(|mapping| {
            mapping.event_source_arn().is_some_and(|arn| arn.ends_with(&queue))
                && !matches!(mapping.state(), Some("Disabled" | "Disabling" | "Deleting"))
        }))
    }

    async fn subscribers(&self, topic_arn: &str) -> Result<Vec<Subscriber>> {
        let request = aws_sdk_sns::Client::new(&self.sdk).list_subscriptions_by_topic().topic_arn(topic_arn);
        let found = request.into_paginator().items().send().try_collect().await;
        let found = found.map_err(|error| failure(&format!("list the subscribers of {topic_arn}"), &error))?;
        let standing = found.into_iter().filter(|one| one.subscription_arn() != Some("Deleted"));
        Ok(standing
            .map(|one| Subscriber {
                confirmed: one.subscription_arn().is_some_and(|arn| arn.starts_with("arn:")),
                protocol: one.protocol.unwrap_or_default(),
                endpoint: one.endpoint.unwrap_or_default(),
            })
            .collect())
    }
}
