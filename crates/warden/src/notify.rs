//! Delivers an alert to each chat route that wants it, once.

use async_trait::async_trait;
use jiff::Timestamp;
use rules::alert::Alert;
use rules::config::SlackRoute;
use rules::{Span, short_hash};
use serde::{Deserialize, Serialize};

use crate::ports::Expect;
use crate::records::{Record, unchanged};
use crate::{Deployed, Error, Result, first_error, join_limited};

/// Longer than the function's timeout.
const CLAIM: Span = Span::seconds(55);

#[async_trait]
pub trait Destination: Send + Sync {
    async fn post(&self, route: &SlackRoute, alert: &Alert) -> Result<()>;
}

#[derive(Serialize, Deserialize)]
struct Delivery {
    claimed_until: Timestamp,
    done: bool,
}

impl Record for Delivery {
    const PARTITION: &'static str = "delivery";

    fn expires(&self) -> Option<Timestamp> {
        Some(Span::hours(14 * 24).after(self.claimed_until))
    }
}

impl Deployed {
    /// Returns how many routes got it this time.
    pub async fn notify(&self, chat: &dyn Destination, alert: &Alert) -> Result<usize> {
        let delivered =
            first_error(join_limited(4, self.config.slack.iter().map(|route| self.deliver(chat, route, alert))).await)?;
        Ok(delivered.into_iter().filter(|delivered| *delivered).count())
    }

    async fn deliver(&self, chat: &dyn Destination, route: &SlackRoute, alert: &Alert) -> Result<bool> {
        // Routes that share a webhook share a message.
        let sharing = || self.config.slack.iter().filter(|other| other.webhook == route.webhook);
        let is_first = sharing().next().is_some_and(|first| std::ptr::eq(first, route));
        let part = alert.narrowed(|finding| sharing().any(|route| self.config.routes_to(route, finding)));
        let Some(part) = part.filter(|_| is_first) else { return Ok(false) };
        let key = short_hash([&alert.id, &route.webhook]);
        let busy = || Error::Unavailable(format!("another worker is delivering alert {}", alert.id));
        let known = self.book.get::<Delivery>(&key).await?;
        match known.as_ref().map(|known| &known.value) {
            Some(Delivery { done: true, .. }) => return Ok(false),
            Some(Delivery { claimed_until, .. }) if self.now() < *claimed_until => return Err(busy()),
            _ => {}
        }
        let claim = Delivery { claimed_until: CLAIM.after(self.now()), done: false };
        let revision = self.book.put(&key, &claim, unchanged(known.as_ref())).await?.ok_or_else(busy)?;
        let posted = chat.post(route, &part).await;
        self.book
            .put(&key, &Delivery { claimed_until: self.now(), done: posted.is_ok() }, Expect::Revision(&revision))
            .await?;
        posted.map(|()| true)
    }
}
