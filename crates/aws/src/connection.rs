//! The connection to AWS, and the HTTP client for everything else.

use std::time::Duration;

use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{self, TlsContext, TrustStore, rustls_provider::CryptoMode};
use reqwest::redirect::Policy;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use warden::{Error, Result};

const READ_TIMEOUT: Duration = Duration::from_secs(20);

/// Credentials, a region and an HTTP client, found as the AWS CLI finds them.
#[derive(Clone)]
pub struct Aws(pub(crate) SdkConfig);

impl Aws {
    pub async fn connect(profile: Option<&str>, region: Option<&str>) -> Self {
        // A bundle that can't be used is left out here, where it would panic. `check_ca_bundle` says what is wrong.
        let roots = ca_bundle().ok().flatten().into_iter();
        let roots = roots.fold(TrustStore::default(), |roots, bundle| roots.with_pem_certificate(bundle));
        let trust = TlsContext::builder().with_trust_store(roots).build().unwrap_or_default();
        let client = aws_smithy_http_client::Builder::new().build_with_connector_fn(move |settings, runtime| {
            let mut connector = aws_smithy_http_client::Connector::builder().proxy_config(ProxyConfig::from_env());
            connector
                .set_connector_settings(settings.cloned())
                .set_sleep_impl(runtime.and_then(|runtime| runtime.sleep_impl()));
            connector.tls_provider(tls::Provider::Rustls(CryptoMode::Ring)).tls_context(trust.clone()).build()
        });
        let timeouts = TimeoutConfig::builder().connect_timeout(Duration::from_secs(4)).read_timeout(READ_TIMEOUT);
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

    pub(crate) fn region(&self) -> String {
        self.0.region().map(Region::to_string).unwrap_or_default()
    }

    pub(crate) fn in_region(&self, region: &str) -> SdkConfig {
        self.0.to_builder().region(Region::new(region.to_string())).build()
    }
}

/// The certificates that `AWS_CA_BUNDLE` adds to the system's.
fn ca_bundle() -> Result<Option<Vec<u8>>> {
    let Some(path) = std::env::var("AWS_CA_BUNDLE").ok().filter(|path| !path.is_empty()) else { return Ok(None) };
    let unusable = |why: &dyn std::fmt::Display| Error::Invalid(format!("AWS_CA_BUNDLE, {path}, can't be used: {why}"));
    let bundle = tfstate::text(&std::fs::read(&path).map_err(|error| unusable(&error))?).as_bytes().to_vec();
    let mut roots = rustls::RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&bundle) {
        roots.add(certificate.map_err(|error| unusable(&error))?).map_err(|error| unusable(&error))?;
    }
    if roots.is_empty() { Err(unusable(&"it holds no PEM certificate")) } else { Ok(Some(bundle)) }
}

pub fn check_ca_bundle() -> Result<()> {
    ca_bundle().map(drop)
}

/// A client for what the SDK does not cover, on the same TLS stack.
pub fn http_client() -> Result<reqwest::Client> {
    http_client_that_waits(READ_TIMEOUT)
}

/// The time runs from the start of an upload, and no request can change it.
pub fn http_client_that_waits(read_timeout: Duration) -> Result<reqwest::Client> {
    client_with(Policy::default(), read_timeout)
}

/// A POST that is redirected becomes a GET with no body, whose success means nothing.
pub fn http_client_without_redirects() -> Result<reqwest::Client> {
    client_with(Policy::none(), READ_TIMEOUT)
}

fn client_with(redirects: Policy, read_timeout: Duration) -> Result<reqwest::Client> {
    #[expect(deprecated, reason = "the SDK is built on ring, which cross-compiles with no C toolchain beyond Zig")]
    let ring = rustls::crypto::ring::default_provider();
    // It fails only if a provider is already installed.
    _ = ring.install_default();
    let unusable = |error| Error::Invalid(format!("no HTTP client: {error}"));
    let roots = reqwest::Certificate::from_pem_bundle(&ca_bundle()?.unwrap_or_default()).map_err(unusable)?;
    let client = reqwest::Client::builder()
        .user_agent(concat!("tfwarden/", env!("CARGO_PKG_VERSION")))
        .tls_certs_merge(roots)
        .redirect(redirects)
        .connect_timeout(Duration::from_secs(5))
        .read_timeout(read_timeout);
    client.build().map_err(unusable)
}
