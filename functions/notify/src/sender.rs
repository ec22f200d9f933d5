//! Speaks each service's own format.

use async_trait::async_trait;
use jiff::Timestamp;
use rules::alert::Alert;
use rules::config::Destination;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::time::Instant;
use warden::Error;
use warden::ports::{Message, SecretSource, Sender, Undelivered};

use crate::post::post;
use crate::signature::Signer;

type Sent = Result<(), Undelivered>;

pub struct Http {
    client: reqwest::Client,
    secrets: aws::Secrets,
    dead_letters: aws::DeadLetters,
}

#[async_trait]
impl Sender for Http {
    async fn send(&self, to: Destination<'_>, message: Message<'_>, give_up: Instant) -> Sent {
        let fetched = self.secret(to.reference()).await?;
        let secret = fetched.expose_secret();
        let json = async |url: &str, body: Value| post(to, give_up, || self.client.post(url).json(&body)).await;
        match (to, message) {
            (Destination::Slack(_), Message::Alert(alert)) => match json(secret, render::slack(alert)).await {
                Err(Undelivered::Refused(_)) => json(secret, render::slack_plain(alert)).await,
                sent => sent,
            },
            (Destination::Teams(_), Message::Alert(alert)) => json(secret, render::teams(alert)).await,
            (Destination::Webhook { secret: key, .. }, Message::Alert(alert)) => {
                self.signed(to, secret, key, alert, give_up).await
            }
            (Destination::PagerDuty { endpoint, .. }, Message::OpenPage(page)) => {
                json(endpoint, render::open_page(secret, page)).await
            }
            (Destination::PagerDuty { endpoint, .. }, Message::ClosePage(key)) => {
                json(endpoint, render::close_page(secret, key)).await
            }
            _ => Err(Undelivered::Refused(Error::Invalid(format!("{to} takes no message of that kind")))),
        }
    }

    async fn keep_dead_letter(&self, body: String) -> warden::Result<()> {
        self.dead_letters.keep(body).await
    }
}

impl Http {
    pub fn new(secrets: aws::Secrets, dead_letters: aws::DeadLetters) -> warden::Result<Self> {
        Ok(Http { client: aws::http_client_without_redirects()?, secrets, dead_letters })
    }

    async fn secret(&self, reference: &str) -> Result<SecretString, Undelivered> {
        self.secrets.fetch(reference).await.map_err(Undelivered::Failed)
    }

    async fn signed(&self, to: Destination<'_>, url: &str, key: &str, alert: &Alert, give_up: Instant) -> Sent {
        let unusable = || Error::Invalid(format!("{key} must hold whsec_ and the base64 of at least 24 random bytes"));
        let signer =
            Signer::new(self.secret(key).await?.expose_secret()).ok_or_else(unusable).map_err(Undelivered::Failed)?;
        let body = render::webhook(alert);
        let request = || {
            let now = Timestamp::now().as_second();
            (self.client.post(url).header("content-type", "application/json"))
                .header("webhook-id", &alert.id)
                .header("webhook-timestamp", now)
                .header("webhook-signature", signer.sign(&alert.id, now, &body))
                .body(body.clone())
        };
        post(to, give_up, request).await
    }
}
