//! Which Slack routes get which findings.

use std::collections::BTreeSet;

use super::message::Alert;
use crate::config::{Config, SlackRoute};
use crate::{Finding, Location, Severity};

/// Each webhook that wants some of an alert, with its part. Routes that share a webhook share a message.
pub fn deliveries<'a>(config: &'a Config, alert: &Alert) -> Vec<(&'a str, Alert)> {
    let webhooks: BTreeSet<_> = config.slack.iter().map(|route| route.webhook.as_str()).collect();
    let part = |webhook| {
        let routes = || config.slack.iter().filter(|route| route.webhook == webhook);
        Some((webhook, alert.narrowed(|finding| routes().any(|route| wants(config, route, finding)))?))
    };
    webhooks.into_iter().filter_map(part).collect()
}

/// What concerns no state, such as an alarm, goes to the general routes, or to all if there is none.
fn wants(config: &Config, route: &SlackRoute, finding: &Finding) -> bool {
    let is_general = |route: &SlackRoute| route.channel.is_none() && route.state.is_none();
    let Ok(state) = finding.state.parse::<Location>() else {
        return is_general(route) || !config.slack.iter().any(is_general);
    };
    let wanted = match &route.state {
        Some(globs) => globs.matches_state(&state),
        None => route.channel == config.settings(&state).channel,
    };
    // Autoscalers and deploys make such drift all day, and a channel that heard of each would be muted.
    let usual = if finding.is_drift() { Severity::Warning } else { Severity::Info };
    wanted && finding.reach() >= route.min_severity.unwrap_or(usual)
}
