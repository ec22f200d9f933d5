//! What a route is sent next when several alerts wait for it, and how soon.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::message::Alert;
use crate::config::Destination;
use crate::{Severity, Span, short_hash};

/// With more than this waiting, order of arrival gives way to urgency.
const FEW: usize = 7;
/// A summary's alerts are settled in one DynamoDB transaction.
const MOST_MERGED: usize = 100;

/// A little under what a service documents, which leaves room for a drill's message.
pub struct RateLimit {
    /// This many may go at once, within `window`.
    burst: usize,
    window: Span,
    /// After those, one may go this often, so that a new alert never waits for the whole window.
    then_every: Span,
}

impl RateLimit {
    pub fn of(destination: Destination) -> Option<Self> {
        match destination {
            Destination::Teams(_) => {
                Some(RateLimit { burst: FEW, window: Span::minutes(5), then_every: Span::seconds(20) })
            }
            Destination::PagerDuty { .. } => {
                Some(RateLimit { burst: 90, window: Span::minutes(1), then_every: Span::seconds(5) })
            }
            Destination::Slack(_) | Destination::Webhook { .. } => None,
        }
    }

    pub fn forget_old(&self, sent: &mut Vec<Timestamp>, now: Timestamp) {
        sent.retain(|at| self.window.after(*at) > now);
    }

    /// How many messages may go with no pause. `sent` has the times of those within the window.
    pub fn room(&self, sent: &[Timestamp]) -> usize {
        self.burst.saturating_sub(sent.len())
    }

    /// When the next may go, if it has to wait.
    pub fn not_before(&self, sent: &[Timestamp]) -> Option<Timestamp> {
        sent.last().filter(|_| self.room(sent) == 0).map(|last| self.then_every.after(*last))
    }
}

/// The positions of the waiting alerts, which come oldest first, in the order of sending. In a backlog the critical ones
/// go first, and take with them the earlier ones about the same states, so that the last word on each stays the last.
pub fn in_order(waiting: &[&Alert]) -> Vec<usize> {
    let mut order: Vec<_> = (0..waiting.len()).collect();
    if waiting.len() <= FEW {
        return order;
    }
    let mut urgent_states = HashSet::new();
    let mut goes_first = vec![false; waiting.len()];
    for (position, alert) in waiting.iter().enumerate().rev() {
        if alert.severity == Severity::Critical || alert.states.iter().any(|state| urgent_states.contains(state)) {
            goes_first[position] = true;
            urgent_states.extend(&alert.states);
        }
    }
    order.sort_by_key(|position| !goes_first[*position]);
    order
}

/// How many of the alerts at the front go as one summary. `room` is what the rate limit allows now, if there is one.
/// Programs get every alert as it is.
pub fn how_many_merge(destination: Destination, in_order: &[&Alert], room: Option<usize>) -> usize {
    let is_read_by_people = matches!(destination, Destination::Slack(_) | Destination::Teams(_));
    let is_backlog = in_order.len() > room.unwrap_or(FEW).max(1);
    let mergeable = in_order.iter().take(MOST_MERGED).take_while(|alert| alert.summary.is_none()).count();
    if is_read_by_people && is_backlog { mergeable.max(1) } else { 1 }
}

/// One alert with the last word on each finding, worst first.
pub fn merged(alerts: &[&Alert]) -> Alert {
    let mut oldest_first = alerts.to_vec();
    oldest_first.sort_by_key(|alert| alert.time);
    let mut findings = Vec::new();
    let mut positions = HashMap::new();
    for finding in oldest_first.iter().flat_map(|alert| &alert.findings) {
        // An alarm has a name and no id.
        let position = *positions.entry((&finding.id, &finding.address)).or_insert(findings.len());
        match findings.get_mut(position) {
            Some(earlier) => *earlier = finding.clone(),
            None => findings.push(finding.clone()),
        }
    }
    let time = oldest_first.last().map(|alert| alert.time).unwrap_or_default();
    Alert::new(short_hash(oldest_first.iter().map(|alert| &alert.id)), time, false, findings)
}
