//! Slack, Teams, PagerDuty and webhooks.

use async_trait::async_trait;
use rules::alert::Alert;
use rules::alert::pages::Page;
use rules::config::Destination;
use tokio::time::Instant;

use crate::Error;

#[derive(Clone, Copy, Debug)]
pub enum Message<'a> {
    Alert(&'a Alert),
    OpenPage(&'a Page),
    /// By the page's key.
    ClosePage(&'a str),
}

#[derive(Debug)]
pub enum Undelivered {
    /// The destination works, and will never take this message.
    Refused(Error),
    /// The destination is down, or wrongly set up.
    Failed(Error),
}

#[async_trait]
pub trait Sender: Send + Sync {
    /// Tries again after a fault that may pass, until `give_up`.
    async fn send(&self, to: Destination<'_>, message: Message<'_>, give_up: Instant) -> Result<(), Undelivered>;
}
