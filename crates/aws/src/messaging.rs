//! The alert topics, the queues of work, and the dead-letter queue.

use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sns::types::MessageAttributeValue;
use rules::alert::Alert;
use rules::config::{Deployment, TextFormat};
use serde_json::json;
use warden::ports::{Job, Queue, Topic};
use warden::{Result, first_error, join_limited};

use crate::Aws;
use crate::error::{failure, invalid};

pub(crate) struct Topics {
    sns: aws_sdk_sns::Client,
    deployment: Deployment,
}

impl Topics {
    pub fn new(sdk: &SdkConfig, deployment: Deployment) -> Self {
        Topics { sns: aws_sdk_sns::Client::new(sdk), deployment }
    }

    async fn send(&self, topic: &str, message: String, alert: &Alert) -> Result<()> {
        let attribute = |kind: &str, value: String| {
            MessageAttributeValue::builder().data_type(kind).string_value(value).build().map_err(invalid)
        };
        let kinds: BTreeSet<_> = alert.findings.iter().map(|finding| finding.kind).collect();
        let statuses: BTreeSet<_> = alert.findings.iter().map(|finding| finding.status).collect();
        let reach = alert.findings.iter().map(|finding| finding.reach()).max().unwrap_or(alert.severity);
        // SNS refuses the whole message if an attribute holds an emoji.
        let owners: Vec<_> = alert.owners.iter().map(|owner| owner.replace(|c| c > '\u{d7ff}', "")).collect();
        let publish = (self.sns.publish().topic_arn(topic).subject(render::subject(alert)).message(message))
            .message_attributes("severity", attribute("String", alert.severity.to_string())?)
            .message_attributes("finding_severity", attribute("String", reach.to_string())?)
            .message_attributes("status", attribute("String.Array", json!(statuses).to_string())?)
            .message_attributes("owner", attribute("String.Array", json!(owners).to_string())?)
            .message_attributes("kind", attribute("String.Array", json!(kinds).to_string())?);
        publish.send().await.map(drop).map_err(|error| failure(&format!("publish to {topic}"), &error))
    }
}

#[async_trait]
impl Topic for Topics {
    async fn publish(&self, alert: &Alert) -> Result<()> {
        self.send(&self.deployment.topic_arn, serde_json::to_string(alert).map_err(invalid)?, alert).await
    }

    async fn publish_text(&self, alert: &Alert) -> Result<()> {
        let Some(topic) = &self.deployment.text_topic_arn else { return Ok(()) };
        let text = match self.deployment.text_format {
            TextFormat::Email => render::email(alert),
            TextFormat::AmazonQ => render::amazon_q(alert).to_string(),
        };
        self.send(topic, text, alert).await
    }
}

pub(crate) struct WorkQueue {
    sqs: aws_sdk_sqs::Client,
    url: String,
    revert_url: Option<String>,
}

impl WorkQueue {
    pub fn new(sdk: &SdkConfig, deployment: &Deployment) -> Self {
        WorkQueue {
            sqs: aws_sdk_sqs::Client::new(sdk),
            url: deployment.queue_url.clone(),
            revert_url: deployment.revert_queue_url.clone(),
        }
    }

    async fn send_one(&self, job: &Job, delay: Duration) -> Result<()> {
        let url = match job {
            Job::Revert(_) => self.revert_url.as_ref().ok_or_else(|| invalid("drift-revert is not deployed"))?,
            _ => &self.url,
        };
        let message = self.sqs.send_message().queue_url(url).message_body(serde_json::to_string(job).map_err(invalid)?);
        let sent = message.delay_seconds(i32::try_from(delay.as_secs()).map_err(invalid)?).send().await;
        sent.map(drop).map_err(|error| failure("queue work", &error))
    }
}

#[async_trait]
impl Queue for WorkQueue {
    async fn send(&self, jobs: &[Job], delay: Duration) -> Result<()> {
        let sends: Vec<_> = jobs.iter().map(|job| self.send_one(job, delay)).collect();
        first_error(join_limited(32, sends).await).map(drop)
    }
}

pub struct DeadLetters {
    sqs: aws_sdk_sqs::Client,
    url: String,
}

impl DeadLetters {
    pub fn new(aws: &Aws, deployment: &Deployment, url: String) -> Self {
        DeadLetters { sqs: aws_sdk_sqs::Client::new(&aws.in_region(&deployment.region)), url }
    }

    pub async fn keep(&self, body: String) -> Result<()> {
        let sent = self.sqs.send_message().queue_url(&self.url).message_body(body).send().await;
        sent.map(drop).map_err(|error| failure("keep a refused message in the dead-letter queue", &error))
    }
}
