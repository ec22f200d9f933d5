//! Resolves credentials for providers, so that they get those and nothing else of ours.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sdk_sns::types::Subscription;
use jiff::Timestamp;
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use warden::ports::Accounts;
use warden::{Error, Result};

use crate::Aws;
use crate::error::{failure, no_credentials, status};

/// Longer than any invocation, so that credentials never run out in the middle of a scan.
const MARGIN: Duration = Duration::from_secs(20 * 60);
/// A failure is remembered this long, or each of a state's resources would ask again.
const RECHECK: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Identity {
    account: String,
    credentials: Credentials,
}

type Slot = Arc<Mutex<Option<(SystemTime, Result<Identity>)>>>;

pub struct Sts {
    aws: Aws,
    default_role: Option<String>,
    identities: Mutex<HashMap<Option<String>, Slot>>,
}

impl Aws {
    /// The ARN of whoever these credentials belong to. Unlike a user name, it can't be made up.
    pub async fn caller(&self) -> Result<String> {
        let caller = aws_sdk_sts::Client::new(&self.0).get_caller_identity().send().await;
        let caller = caller.map_err(|error| failure("find out who you are in AWS", &error))?;
        caller.arn.ok_or_else(|| Error::Unavailable("STS did not say who you are".into()))
    }

    async fn credentials(&self) -> Result<Credentials> {
        let provider =
            self.0.credentials_provider().ok_or_else(|| Error::Denied("there are no AWS credentials".into()))?;
        provider.provide_credentials().await.map_err(|error| no_credentials(&error))
    }
}

impl Sts {
    /// With no `default_role`, providers read as the caller.
    pub fn new(aws: Aws, default_role: Option<String>) -> Self {
        Sts { aws, default_role, identities: Mutex::default() }
    }

    async fn identity(&self, role: Option<&str>) -> Result<Identity> {
        let role = role.or(self.default_role.as_deref());
        let slot = self.identities.lock().await.entry(role.map(String::from)).or_default().clone();
        let mut slot = slot.lock().await;
        let now = SystemTime::now();
        let lasts = |identity: &Identity| identity.credentials.expiry().is_none_or(|expiry| now + MARGIN < expiry);
        match slot.as_ref().filter(|(asked, known)| now < *asked + RECHECK || known.as_ref().is_ok_and(lasts)) {
            Some((_, known)) => known.clone(),
            None => slot.insert((now, self.resolve(role).await)).1.clone(),
        }
    }

    async fn sdk_as(&self, role: Option<&str>, region: &str) -> Result<SdkConfig> {
        let credentials = SharedCredentialsProvider::new(self.identity(role).await?.credentials);
        Ok(self.aws.in_region(region).into_builder().credentials_provider(credentials).build())
    }

    async fn resolve(&self, role: Option<&str>) -> Result<Identity> {
        let sts = aws_sdk_sts::Client::new(&self.aws.0);
        let Some(role) = role else {
            let credentials = self.aws.credentials().await?;
            let caller =
                sts.get_caller_identity().send().await.map_err(|error| failure("identify the AWS account", &error))?;
            return Ok(Identity { account: caller.account.unwrap_or_default(), credentials });
        };
        let assumed =
            sts.assume_role().role_arn(role).role_session_name("tfwarden").duration_seconds(3600).send().await;
        let assumed = assumed.map_err(|error| failure(&format!("assume {role}"), &error))?;
        let keys =
            assumed.credentials.ok_or_else(|| Error::Unavailable(format!("STS gave no credentials for {role}")))?;
        let expiry = SystemTime::try_from(keys.expiration).ok();
        Ok(Identity {
            account: rules::arn::account_of_arn(role).unwrap_or_default().into(),
            credentials: Credentials::new(
                keys.access_key_id,
                keys.secret_access_key,
                Some(keys.session_token),
                expiry,
                "role",
            ),
        })
    }
}

#[async_trait]
impl Accounts for Sts {
    fn default_region(&self) -> String {
        self.aws.region()
    }

    async fn account(&self, role: Option<&str>) -> Result<String> {
        Ok(self.identity(role).await?.account)
    }

    async fn try_role(&self, role: &str) -> Result<()> {
        self.resolve(Some(role)).await.map(drop)
    }

    async fn environment(&self, role: Option<&str>) -> Result<Vec<(String, SecretString)>> {
        let keys = self.identity(role).await?.credentials;
        let variables = [
            ("AWS_ACCESS_KEY_ID", Some(keys.access_key_id())),
            ("AWS_SECRET_ACCESS_KEY", Some(keys.secret_access_key())),
            ("AWS_SESSION_TOKEN", keys.session_token()),
            ("AWS_ENDPOINT_URL", self.aws.0.endpoint_url()),
            ("AWS_EC2_METADATA_DISABLED", Some("true")),
        ];
        Ok(variables.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect())
    }

    async fn own_keys(&self) -> Result<Vec<String>> {
        let in_use = self.aws.credentials().await?.access_key_id().to_string();
        // A profile may assume its role with the key in the environment.
        Ok([in_use].into_iter().chain(std::env::var("AWS_ACCESS_KEY_ID")).collect())
    }

    async fn subscriptions(&self, role: Option<&str>, region: &str, topic_arn: &str) -> Result<Vec<Value>> {
        let sns = aws_sdk_sns::Client::new(&self.sdk_as(role, region).await?);
        let pages = sns.list_subscriptions_by_topic().topic_arn(topic_arn).into_paginator();
        let all = pages.items().send().try_collect().await;
        let all = all.map_err(|error| failure(&format!("list the subscriptions of {topic_arn}"), &error))?;
        let shown = |one: Subscription| json!({"arn": one.subscription_arn, "protocol": one.protocol, "endpoint": one.endpoint});
        Ok(all.into_iter().map(shown).collect())
    }

    async fn secret_deleted_at(&self, role: Option<&str>, region: &str, arn: &str) -> Result<Option<Timestamp>> {
        let secrets = aws_sdk_secretsmanager::Client::new(&self.sdk_as(role, region).await?);
        match secrets.describe_secret().secret_id(arn).send().await {
            Ok(secret) => Ok(secret.deleted_date.and_then(|date| Timestamp::from_second(date.secs()).ok())),
            Err(error) if error.as_service_error().is_some_and(|error| error.is_resource_not_found_exception()) => {
                Ok(None)
            }
            Err(error) => Err(failure(&format!("look at the secret {arn}"), &error)),
        }
    }

    async fn bucket_exists(&self, role: Option<&str>, region: &str, name: &str) -> Result<bool> {
        let sdk = self.sdk_as(role, region).await?;
        match crate::s3::client(&sdk).head_bucket().bucket(name).send().await {
            Ok(_) => Ok(true),
            Err(error) if matches!(status(&error), Some(301 | 404)) => Ok(status(&error) == Some(301)),
            Err(error) => Err(failure(&format!("look at the bucket {name}"), &error)),
        }
    }
}
