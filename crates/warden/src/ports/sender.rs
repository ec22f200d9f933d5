//! Slack, Teams, PagerDuty and webhooks.

use async_trait::async_trait;
use rules::alert::Alert;
use rules::alert::pages::Page;
use rules::config::Destination;
use tokio::time::Instant;

use crate::Error;

#[derive(Clone, Copy, Debug, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Message<'a> {
    Alert(&'a Alert),
    OpenPage(&'a Page),
    /// By the page's key.
    ClosePage(&'a str),
}

#[derive(Debug)]
pub enum Undelivered {
    /// The fault may be this message's. Some services say the same of a wrong key, or of a flow that is off.
    Refused(Error),
    /// The destination is down, or wrongly set up.
    Failed(Error),
}

#[async_trait]
pub trait Sender: Send + Sync {
    /// Tries again after a fault that may pass, until `give_up`.
    async fn send(&self, to: Destination<'_>, message: Message<'_>, give_up: Instant) -> Result<(), Undelivered>;
    /// Puts it in the dead-letter queue, which rings an alarm.
    async fn keep_dead_letter(&self, body: String) -> Result<(), Error>;
}
