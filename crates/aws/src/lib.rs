//! The AWS side of every port: the S3 backend, the lock table, our records, the queue and the topics.

mod accounts;
mod error;
pub mod function;
mod messaging;
mod records;
mod s3;
mod vault;

use std::sync::Arc;
use std::time::Duration;

use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{self, rustls_provider::CryptoMode};
use rules::config::Config;
use rules::{Location, Scheme};
use warden::ports::Backends;
use warden::records::Store;
use warden::{Deployed, Env, Error, Result};

pub use accounts::Sts;
pub use s3::S3Backends;
pub use vault::Secrets;

/// Credentials, a region and an HTTP client, found as the AWS CLI finds them.
#[derive(Clone)]
pub struct Aws(SdkConfig);

impl Aws {
    pub async fn connect(profile: Option<&str>, region: Option<&str>) -> Self {
        let client = aws_smithy_http_client::Builder::new().build_with_connector_fn(|settings, runtime| {
            let mut connector = aws_smithy_http_client::Connector::builder().proxy_config(ProxyConfig::from_env());
            connector
                .set_connector_settings(settings.cloned())
                .set_sleep_impl(runtime.and_then(|runtime| runtime.sleep_impl()));
            connector.tls_provider(tls::Provider::Rustls(CryptoMode::Ring)).build()
        });
        let timeouts =
            TimeoutConfig::builder().connect_timeout(Duration::from_secs(4)).read_timeout(Duration::from_secs(20));
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(client.clone())
            .retry_config(RetryConfig::standard().with_max_attempts(4).with_initial_backoff(Duration::from_millis(200)))
            .timeout_config(timeouts.build());
        // The default chain would also ask the instance metadata service, which takes seconds where there is none.
        let mut profiles = aws_config::profile::ProfileFileRegionProvider::builder();
        if let Some(profile) = profile {
            (loader, profiles) = (loader.profile_name(profile), profiles.profile_name(profile));
        }
        let regions = RegionProviderChain::first_try(region.map(|region| Region::new(region.to_lowercase())))
            .or_else(aws_config::environment::EnvironmentVariableRegionProvider::new())
            .or_else(profiles.build())
            .or_else("us-east-1");
        let region = regions.region().await;
        // The default chain would let keys in the environment win over a profile that was asked for by name.
        if let Some(profile) = profile {
            let settings = ProviderConfig::default().with_region(region.clone()).with_http_client(client);
            let named = ProfileFileCredentialsProvider::builder().configure(&settings).profile_name(profile);
            loader = loader.credentials_provider(named.build());
        }
        Aws(loader.region(region).load().await)
    }

    fn region(&self) -> String {
        self.0.region().map(Region::to_string).unwrap_or_default()
    }

    fn in_region(&self, region: &str) -> SdkConfig {
        self.0.to_builder().region(Region::new(region.to_string())).build()
    }

    /// Reads the configuration from a file or from S3.
    pub async fn config(&self, location: &Location) -> Result<Config> {
        let bytes = match location.scheme {
            Scheme::File => std::fs::read(&location.key).map_err(|error| error.to_string()).map(Into::into),
            Scheme::Azure | Scheme::Gcs => Err("it must be a file or in S3".into()),
            Scheme::S3 => {
                let backend = S3Backends::new(self.clone(), Arc::default()).open(location).await?;
                backend
                    .read(&location.key, None)
                    .await?
                    .map(|body| body.bytes)
                    .ok_or_else(|| "it does not exist".into())
            }
        };
        let config = bytes.and_then(|bytes| Config::parse(&bytes));
        config.map_err(|problem| Error::Invalid(format!("the configuration {location} can't be used: {problem}")))
    }

    pub fn deployed(&self, env: Env) -> Result<Deployed> {
        let absent =
            || Error::Invalid("this needs a deployment; set TFWARDEN_CONFIG to the module's config_url output".into());
        let deployment = env.config.deployment.clone().ok_or_else(absent)?;
        let sdk = self.in_region(&deployment.region);
        Ok(Deployed {
            env,
            book: Store(Arc::new(records::Table::new(&sdk, &deployment.table))),
            blobs: Arc::new(s3::Bucket::new(&sdk, &deployment.bucket, None)),
            queue: Arc::new(messaging::WorkQueue::new(&sdk, &deployment.queue_url)),
            topic: Arc::new(messaging::Topics::new(&sdk, deployment)),
        })
    }
}

/// A client for what the SDK does not cover, on the same TLS stack.
pub fn http_client() -> Result<reqwest::Client> {
    #[expect(deprecated, reason = "the SDK is built on ring, which cross-compiles with no C toolchain beyond Zig")]
    let ring = rustls::crypto::ring::default_provider();
    // It fails only if a provider is already installed.
    _ = ring.install_default();
    let client = reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(5))
        .read_timeout(Duration::from_secs(20))
        .build();
    client.map_err(|error| Error::Invalid(format!("no HTTP client: {error}")))
}
