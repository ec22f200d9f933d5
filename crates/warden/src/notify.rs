//! Delivers an alert to each webhook that wants it, once.

use async_trait::async_trait;
use rules::alert::Alert;
use rules::alert::routing::deliveries;
use rules::{Span, short_hash};

use crate::store::{Delivery, Store, unchanged};
use crate::{Env, Error, Result, first_error, join_limited};

/// Longer than the function's timeout.
const CLAIM: Span = Span::seconds(55);

#[async_trait]
pub trait Destination: Send + Sync {
    /// `webhook` is a reference to the secret that holds the URL.
    async fn post(&self, webhook: &str, alert: &Alert) -> Result<()>;
}

/// Returns how many webhooks got it this time.
#[tracing::instrument(skip_all, fields(alert = alert.id))]
pub async fn notify(env: &Env, store: &Store, destination: &dyn Destination, alert: &Alert) -> Result<usize> {
    let parts = deliveries(&env.config, alert);
    let each = parts.iter().map(|(webhook, part)| deliver(env, store, destination, webhook, part));
    Ok(first_error(join_limited(8, each).await)?.into_iter().filter(|delivered| *delivered).count())
}

async fn deliver(
    env: &Env,
    store: &Store,
    destination: &dyn Destination,
    webhook: &str,
    alert: &Alert,
) -> Result<bool> {
    let key = short_hash([&alert.id, webhook]);
    let busy = || Error::Unavailable(format!("another worker is delivering alert {}", alert.id));
    let known = store.get::<Delivery>(&key).await?;
    match known.as_ref().map(|known| &known.value) {
        Some(Delivery { done: true, .. }) => return Ok(false),
        Some(Delivery { claimed_until, .. }) if env.now() < *claimed_until => return Err(busy()),
        _ => {}
    }
    let claim = Delivery { claimed_until: CLAIM.after(env.now()), done: false };
    let claim = store.put(&key, claim, unchanged(known.as_ref())).await?.ok_or_else(busy)?;
    let posted = destination.post(webhook, alert).await;
    store.put(&key, Delivery { claimed_until: env.now(), done: posted.is_ok() }, unchanged(Some(&claim))).await?;
    posted.map(|()| true)
}
