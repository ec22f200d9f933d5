//! What is stored of a finding, from its first alert to its last.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::model::{Actor, Finding, Severity, Status};
use super::silence::Silence;

const MOMENTS_KEPT: usize = 40;
pub(super) const LEFT_STATE: &str = "The resource left the state while it was drifted.";

/// One change, as keyed facts that can be looked for in a later state and a later read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub attribute: String,
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_info: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub critical: bool,
    /// No apply would undo it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub beyond_apply: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FindingRecord {
    pub finding: Finding,
    pub evidence: Vec<Evidence>,
    /// The same drift after a repair is a new episode, and is alerted again.
    pub episode: u32,
    pub opened: Timestamp,
    pub closed: Option<Timestamp>,
    /// As it now stands, it has been put in the outbox.
    pub alerted: bool,
    /// When the newest read that found or ended it began. Use [`Self::last_read`].
    pub read_at: Option<Timestamp>,
    /// What in it is worth an alert. The first release did not store this.
    pub details: Option<BTreeSet<String>>,
    /// Names its resource under any address.
    pub object: Option<String>,
    /// It may pass by itself, so it is not alerted yet.
    #[serde(default)]
    pub unconfirmed: bool,
    /// It was undone in the cloud, and the state still has it. Until an apply, that difference is no new drift.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub still_in_state: bool,
    /// This episode's alerts.
    pub alerts: Option<Alerts>,
    /// For the timeline, earlier episodes included. Use [`Self::moments`].
    pub history: Option<Vec<Moment>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alerts {
    pub count: u32,
    pub last: Timestamp,
    pub highest: Severity,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    pub at: Timestamp,
    pub stage: Stage,
    pub severity: Severity,
    pub actor: Option<Actor>,
    /// At an end: the acknowledgement that ended with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acknowledged: Option<Silence>,
}

/// The names are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Someone made the change.
    Made,
    Found,
    /// An open finding became something else.
    Changed,
    Resolved,
    Absorbed,
    /// It ended with no alert.
    Closed,
}

impl FindingRecord {
    pub fn is_open(&self) -> bool {
        self.closed.is_none()
    }

    /// Whether a later scan may have something to say about it.
    pub fn is_followed(&self) -> bool {
        self.is_open() || self.still_in_state
    }

    /// It is open although the state and the cloud agree on it.
    pub fn is_absorbed(&self) -> bool {
        self.is_open() && self.finding.absorbed_serial.is_some()
    }

    pub fn critical_evidence(&self) -> impl Iterator<Item = &Evidence> {
        // The first release did not mark which of a critical finding's changes were so.
        let unmarked = self.finding.severity == Severity::Critical && !self.evidence.iter().any(|one| one.critical);
        self.evidence.iter().filter(move |one| one.critical || (unmarked && !one.only_info))
    }

    pub fn last_read(&self) -> Timestamp {
        self.read_at.unwrap_or(self.opened)
    }

    /// What an acknowledgement covers.
    pub fn episode_key(&self) -> String {
        format!("{}#{}", self.finding.id, self.episode)
    }

    /// `None` if nobody has been told.
    pub fn alerts(&self) -> Option<Alerts> {
        let first_release = Alerts { count: 1, last: self.opened, highest: self.finding.severity };
        self.alerts.or(self.alerted.then_some(first_release))
    }

    pub fn moments(&self) -> Vec<Moment> {
        self.history.clone().unwrap_or_else(|| {
            let Finding { severity, status, ref actor, .. } = self.finding;
            let found =
                Moment { at: self.opened, stage: Stage::Found, severity, actor: actor.clone(), acknowledged: None };
            let stage = if status == Status::Absorbed { Stage::Absorbed } else { Stage::Resolved };
            let ended = self.closed.filter(|at| *at > self.opened).map(|at| Moment {
                at,
                stage,
                severity,
                actor: None,
                acknowledged: None,
            });
            std::iter::once(found).chain(ended).collect()
        })
    }

    /// It ended only because its resource left the state.
    pub fn left_its_state(&self) -> bool {
        !self.is_open() && self.finding.message == LEFT_STATE
    }

    pub(super) fn add_moment(&mut self, stage: Stage, at: Timestamp) {
        let actor = self.finding.actor.clone().filter(|_| matches!(stage, Stage::Made | Stage::Found | Stage::Changed));
        let mut moments = self.moments();
        moments.push(Moment { at, stage, severity: self.finding.severity, actor, acknowledged: None });
        self.history = Some(moments.split_off(moments.len().saturating_sub(MOMENTS_KEPT)));
    }
}
