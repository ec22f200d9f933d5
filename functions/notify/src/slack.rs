//! Posts to an incoming webhook. Its URL is the secret, so no error may repeat it.

use std::time::Duration;

use async_trait::async_trait;
use reqwest::StatusCode;
use rules::alert::Alert;
use secrecy::ExposeSecret;
use tokio::time::{Instant, sleep};
use warden::notify::Destination;
use warden::ports::SecretSource;
use warden::{Error, Result};

/// A longer wait is left to Lambda's own retries.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Slack {
    http: reqwest::Client,
    secrets: aws::Secrets,
}

impl Slack {
    pub fn new(secrets: aws::Secrets) -> Result<Self> {
        Ok(Slack { http: aws::http_client_without_redirects()?, secrets })
    }
}

#[async_trait]
impl Destination for Slack {
    async fn post(&self, webhook: &str, alert: &Alert) -> Result<()> {
        let (url, give_up) = (self.secrets.fetch(webhook).await?, Instant::now() + PATIENCE);
        let (mut message, mut plain, mut backoff) = (render::slack(alert), false, Duration::from_secs(1));
        loop {
            let (problem, wait) = match self.http.post(url.expose_secret()).json(&message).send().await {
                Ok(response) if response.status().is_success() => return Ok(()),
                Ok(response) if response.status() == StatusCode::BAD_REQUEST && !plain => {
                    (message, plain) = (render::slack_plain(alert), true);
                    continue;
                }
                Ok(response)
                    if response.status() == StatusCode::TOO_MANY_REQUESTS || response.status().is_server_error() =>
                {
                    let asked = response
                        .headers()
                        .get("retry-after")
                        .and_then(|value| value.to_str().ok()?.trim().parse::<u32>().ok());
                    (
                        response.status().to_string(),
                        asked.map_or(backoff, |seconds| Duration::from_secs(seconds.max(1).into())),
                    )
                }
                Ok(response) => {
                    return Err(Error::Invalid(format!(
                        "Slack did not take the message for the webhook in {webhook}: {}; check that its URL is current",
                        response.status()
                    )));
                }
                Err(error) if error.is_builder() => {
                    return Err(Error::Invalid(format!("{webhook} does not hold a URL")));
                }
                Err(error) => (error.without_url().to_string(), backoff),
            };
            if Instant::now() + wait > give_up {
                return Err(Error::Unavailable(format!("could not post to Slack: {problem}")));
            }
            sleep(wait).await;
            backoff *= 2;
        }
    }
}
