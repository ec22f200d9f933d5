//! What is stored of a finding, from its first alert to its last.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::model::{Actor, Check, Finding, Severity};
use super::silence::Silence;

const MOMENTS_KEPT: usize = 40;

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
    /// The check that raised it, and that alone may end it.
    pub check: Check,
    pub evidence: Vec<Evidence>,
    /// The same drift after a repair is a new episode, and is alerted again.
    pub episode: u32,
    pub opened: Timestamp,
    pub closed: Option<Timestamp>,
    /// `None` while it is open, for a notice, and where another finding has taken its place.
    pub ending: Option<Ending>,
    /// As it now stands, it has been put in the outbox.
    pub alerted: bool,
    /// When the newest read that found or ended it began.
    pub read_at: Timestamp,
    /// What in it is worth an alert. `None` where that is not known, and only the evidence can tell.
    pub details: Option<BTreeSet<String>>,
    /// Names its resource under any address.
    pub object: Option<String>,
    /// It may pass by itself, so it is not alerted yet.
    #[serde(default)]
    pub unconfirmed: bool,
    /// It was undone in the cloud, and the state still has it. Until an apply, that difference is no new drift.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub still_in_state: bool,
    /// This episode's alerts. `None` if nobody has been told.
    pub alerts: Option<Alerts>,
    /// For the timeline, earlier episodes included.
    pub history: Vec<Moment>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Resolved,
    /// The cloud no longer has the change, and the state does.
    ResolvedInCloud,
    /// An apply copied the change into the state.
    Absorbed,
    /// The same, but the change is critical, so this is no end.
    StaysOpen {
        serial: u64,
    },
    /// An apply copied it into the state, and the code that was recorded since sets the attribute.
    InCode,
    /// The resource left the state while it was drifted.
    LeftState,
    /// What stood between two states no longer does.
    Settled,
    /// What left the state has turned up in another.
    Moved,
    /// What was deleted with its data exists again, and may be empty.
    MadeAgain,
    /// It ends with no alert.
    Quiet,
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
        self.evidence.iter().filter(|one| one.critical)
    }

    /// What an acknowledgement covers.
    pub fn episode_key(&self) -> String {
        format!("{}#{}", self.finding.id, self.episode)
    }

    /// It ended only because its resource left the state.
    pub fn left_its_state(&self) -> bool {
        self.ending == Some(Ending::LeftState)
    }

    pub(super) fn add_moment(&mut self, stage: Stage, at: Timestamp) {
        let actor = self.finding.actor.clone().filter(|_| matches!(stage, Stage::Made | Stage::Found | Stage::Changed));
        self.history.push(Moment { at, stage, severity: self.finding.severity, actor, acknowledged: None });
        self.history.drain(..self.history.len().saturating_sub(MOMENTS_KEPT));
    }
}
