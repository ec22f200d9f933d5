//! Where alerts go. Each address and key is given by the ARN of the secret or parameter that holds it.

use std::fmt;

use serde::Deserialize;

use crate::{Globs, Severity};

/// To Slack or Teams.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookRoute {
    /// The ARN of the parameter or secret that holds the URL.
    pub webhook: String,
    /// It takes the states that have this `channel`.
    pub channel: Option<String>,
    /// It takes the states that match.
    pub state: Option<Globs>,
    /// It takes nothing milder than this.
    pub min_severity: Option<Severity>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PagerDutyRoute {
    /// The ARN of the parameter or secret that holds the Events API v2 key.
    pub routing_key: String,
    /// The URL of the Events API, which differs in the EU.
    pub endpoint: Option<String>,
    /// It takes the states that have this `channel`.
    pub channel: Option<String>,
    /// It takes the states that match.
    pub state: Option<Globs>,
    /// It takes nothing milder than this.
    pub min_severity: Option<Severity>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedRoute {
    /// The ARN of the parameter or secret that holds the URL.
    pub url: String,
    /// The ARN of the parameter or secret that holds the signing secret.
    pub secret: String,
    /// It takes the states that have this `channel`.
    pub channel: Option<String>,
    /// It takes the states that match.
    pub state: Option<Globs>,
    /// It takes nothing milder than this.
    pub min_severity: Option<Severity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Destination<'a> {
    Slack(&'a str),
    Teams(&'a str),
    PagerDuty { routing_key: &'a str, endpoint: &'a str },
    Webhook { url: &'a str, secret: &'a str },
}

/// A route of any kind.
#[derive(Clone, Copy, Debug)]
pub struct Route<'a> {
    pub destination: Destination<'a>,
    /// What a state's `channel` refers to.
    pub channel: Option<&'a String>,
    pub state: Option<&'a Globs>,
    pub min_severity: Option<Severity>,
}

impl<'a> Destination<'a> {
    /// The reference that tells it from every other.
    pub fn reference(self) -> &'a str {
        match self {
            Destination::Slack(webhook) | Destination::Teams(webhook) => webhook,
            Destination::PagerDuty { routing_key, .. } => routing_key,
            Destination::Webhook { url, .. } => url,
        }
    }

    pub fn service(self) -> &'static str {
        match self {
            Destination::Slack(_) => "Slack",
            Destination::Teams(_) => "Teams",
            Destination::PagerDuty { .. } => "PagerDuty",
            Destination::Webhook { .. } => "the webhook",
        }
    }

    pub fn pages(self) -> bool {
        matches!(self, Destination::PagerDuty { .. })
    }
}

impl fmt::Display for Destination<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.service(), self.reference())
    }
}

impl WebhookRoute {
    pub(super) fn to<'a>(&'a self, service: fn(&'a str) -> Destination<'a>) -> Route<'a> {
        let WebhookRoute { webhook, channel, state, min_severity } = self;
        Route {
            destination: service(webhook),
            channel: channel.as_ref(),
            state: state.as_ref(),
            min_severity: *min_severity,
        }
    }
}

impl<'a> From<&'a PagerDutyRoute> for Route<'a> {
    fn from(PagerDutyRoute { routing_key, endpoint, channel, state, min_severity }: &'a PagerDutyRoute) -> Self {
        let endpoint = endpoint.as_deref().unwrap_or("https://events.pagerduty.com/v2/enqueue");
        let destination = Destination::PagerDuty { routing_key, endpoint };
        let min_severity = min_severity.or(Some(Severity::Critical));
        Route { destination, channel: channel.as_ref(), state: state.as_ref(), min_severity }
    }
}

impl<'a> From<&'a SignedRoute> for Route<'a> {
    fn from(SignedRoute { url, secret, channel, state, min_severity }: &'a SignedRoute) -> Self {
        let destination = Destination::Webhook { url, secret };
        Route { destination, channel: channel.as_ref(), state: state.as_ref(), min_severity: *min_severity }
    }
}
