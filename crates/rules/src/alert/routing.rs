//! Which destinations get which findings.

use super::message::Alert;
use crate::config::{Config, Destination, Route};
use crate::{Finding, Location, Severity};

/// Each destination that wants some of an alert, with its part.
pub fn deliveries<'a>(config: &'a Config, alert: &Alert) -> Vec<(Destination<'a>, Alert)> {
    let all = config.routes();
    let part = |destination: Destination<'a>| {
        // Each service has its own general routes, so a channel in Slack keeps no state from paging.
        let of_service: Vec<_> =
            all.iter().filter(|route| route.destination.service() == destination.service()).collect();
        let own = || of_service.iter().filter(|route| route.destination == destination);
        let wanted = |finding: &&Finding| own().any(|route| wants(config, route, &of_service, finding));
        let findings: Vec<_> = alert.findings.iter().filter(wanted).cloned().collect();
        let takes_summaries = |route: &&Route| {
            takes_the_rest(route, &of_service) && route.min_severity != Some(Severity::Critical) && !destination.pages()
        };
        let summary = alert.summary.clone().filter(|_| own().any(takes_summaries));
        (!findings.is_empty() || summary.is_some())
            .then(|| (destination, alert.with_findings(findings).with_summary(summary)))
    };
    config.destinations().into_iter().filter_map(part).collect()
}

/// What concerns no state, such as an alarm, goes to a service's general routes, or to all if it has none.
fn takes_the_rest(route: &Route, of_service: &[&Route]) -> bool {
    let is_general = |route: &Route| route.channel.is_none() && route.state.is_none();
    is_general(route) || !of_service.iter().any(|other| is_general(other))
}

fn wants(config: &Config, route: &Route, of_service: &[&Route], finding: &Finding) -> bool {
    let Ok(state) = finding.state.parse::<Location>() else {
        return takes_the_rest(route, of_service)
            && (!route.destination.pages() || finding.reach() == Severity::Critical);
    };
    let wanted = match route.state {
        Some(globs) => globs.matches_state(&state),
        None => {
            let has_route = |name: &String| of_service.iter().any(|other| other.channel == Some(name));
            route.channel == config.settings(&state).channel.filter(has_route).as_ref()
        }
    };
    // Autoscalers and deploys make such drift all day, and a channel that heard of each would be muted.
    let usual = if finding.is_drift() { Severity::Warning } else { Severity::Info };
    wanted && finding.reach() >= route.min_severity.unwrap_or(usual)
}
