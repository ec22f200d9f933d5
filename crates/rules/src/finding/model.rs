//! What tfwarden reports. These shapes are public: fields may be added, but never renamed or removed.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cause::Cause;
use crate::steps::NextStep;
use crate::{keys, short_hash};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    StateCorrupt,
    StateEmptied,
    StateDeleted,
    /// An apply could not write its state, and left it in `errored.tfstate`.
    StateUnsaved,
    SerialRegressed,
    SerialReused,
    LineageChanged,
    MassRemoval,
    VersionDowngraded,
    EncryptionRemoved,
    DigestMismatch,
    LockStale,
    LockReaped,
    LockUnreadable,
    DriftChanged,
    DriftDeleted,
    /// A write of the state brought something critical that no resource manages.
    DriftAbsorbed,
    /// An apply undid a change that someone had acknowledged.
    DriftUndone,
    /// `drift-revert` undid a change.
    DriftReverted,
    CodeUnapplied,
    PlanUndoesDrift,
    PlanAbsorbsDrift,
    PlanDestroysData,
    PlanBreaksReader,
    /// A plan creates what is there already, or overwrites a setting that it does not manage.
    PlanCreatesExisting,
    OwnedTwice,
    StaleReference,
    SecretInState,
    /// It exists, and has left every state or never got into one.
    Orphaned,
    ResourcesMoved,
    Unchecked,
    Unmanaged,
    /// A bucket or role that `doctor` finds wrongly set up.
    Misconfigured,
    TestAlert,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    #[serde(alias = "Info", alias = "INFO")]
    Info,
    #[default]
    #[serde(alias = "Warning", alias = "WARNING")]
    Warning,
    #[serde(alias = "Critical", alias = "CRITICAL")]
    Critical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    New,
    Known,
    Resolved,
    Absorbed,
}

macro_rules! display_as_serialised {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
display_as_serialised!(Cause, Kind, Severity, Status);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    pub kind: Kind,
    pub severity: Severity,
    pub status: Status,
    pub state: String,
    pub address: Option<String>,
    pub message: String,
    #[serde(default)]
    pub changes: Vec<Change>,
    #[serde(default)]
    pub next_steps: Vec<NextStep>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Why something is `unchecked`, as a stable word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The resources that one `unchecked` finding stands for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_version: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<Actor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<LockFacts>,
    /// On `lock_reaped`: whether the store answered our delete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import_block: Option<String>,
    /// The earlier version that this one put back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored_version: Option<String>,
    /// On a finding that has ended, or a restore: the highest severity of the alerts that it follows up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alerted_as: Option<Severity>,
    /// The serial of the state that took this drift in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absorbed_serial: Option<u64>,
    /// On `drift_undone`: who had acknowledged the change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acknowledged_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acknowledged_reason: Option<String>,
    /// Where the resource is in the code, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<CodePlace>,
    /// On a notice from `drift-revert`: what it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revert: Option<RevertOutcome>,
    /// The other states and addresses that it is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Related>,
    /// On `stale_reference` and `plan_breaks_reader`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale_since: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretPlace>,
    /// On `drift_deleted`: it held data, which no apply brings back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub data_lost: bool,
    /// Lists or values were cut to fit an alert.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub before: Value,
    pub after: Value,
    /// For a policy, a rule or a route: the change in a few words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Related {
    pub state: String,
    pub address: Option<String>,
    /// On `resources_moved`: the address that it had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretPlace {
    pub address: String,
    pub path: String,
    /// What would keep it out of the state.
    pub instead: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodePlace {
    pub file: String,
    pub line: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The state has been written since the code was recorded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outdated: bool,
    /// It is only `info` because the code ignores it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RevertOutcome {
    Done,
    DryRun,
    Stopped,
    Failed,
}

/// Who made a change, as far as the event says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    pub who: Option<String>,
    pub when: Option<Timestamp>,
    pub call: Option<String>,
    pub source_ip: Option<String>,
    /// The person behind a role's session, where the role asks for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_identity: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockFacts {
    pub id: String,
    pub who: String,
    pub operation: String,
    pub created: Option<Timestamp>,
    pub age_seconds: Option<i64>,
    pub idle_seconds: Option<i64>,
    /// `lockfile`, `dynamodb`, both of those, or `lease`.
    pub mechanisms: Vec<String>,
}

impl LockFacts {
    pub fn is_of_an_apply(&self) -> bool {
        self.operation.to_lowercase().ends_with("apply") && self.created.is_some()
    }
}

/// Who raises a finding. Each check ends only its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Version,
    Digest,
    Lock,
    /// Whether a watched bucket can be listed.
    Listing,
    Drift,
    /// What a scan could not read.
    Coverage,
    Unmanaged,
    /// What lies between states.
    Estate,
    /// What `drift-revert` did, or would not do.
    Revert,
    /// What `record` found after an apply that failed.
    Unsaved,
    /// `doctor`, alarms and test alerts.
    Setup,
}

impl Finding {
    /// `occurrence` is whatever makes a second incident different from the first.
    pub(super) fn new(kind: Kind, severity: Severity, state: String, occurrence: &[&str], message: String) -> Self {
        Finding {
            id: short_hash([kind.to_string().as_str(), &state].iter().chain(occurrence)),
            kind,
            severity,
            status: Status::New,
            state,
            address: None,
            message,
            changes: Vec::new(),
            next_steps: Vec::new(),
            owner: None,
            cause: None,
            addresses: Vec::new(),
            version: None,
            previous_version: None,
            added: Vec::new(),
            removed: Vec::new(),
            actor: None,
            lock: None,
            confirmed: None,
            import_block: None,
            restored_version: None,
            alerted_as: None,
            absorbed_serial: None,
            acknowledged_by: None,
            acknowledged_reason: None,
            code: None,
            revert: None,
            related: Vec::new(),
            output: None,
            stale_since: None,
            secrets: Vec::new(),
            data_lost: false,
            truncated: false,
        }
    }

    pub fn with_steps(self, steps: impl IntoIterator<Item = impl Into<NextStep>>) -> Self {
        Finding { next_steps: steps.into_iter().map(Into::into).collect(), ..self }
    }

    pub fn is_drill(&self) -> bool {
        keys::is_drill(&self.state)
    }

    /// What `drift-revert` says of a change is no drift itself.
    pub fn is_drift(&self) -> bool {
        use Kind::*;
        matches!(self.kind, DriftChanged | DriftDeleted | DriftAbsorbed | DriftUndone) && self.revert.is_none()
    }

    /// Whether it is news of a change for which no call has been seen.
    pub fn has_an_unknown_author(&self) -> bool {
        let is_a_change = matches!(self.kind, Kind::DriftChanged | Kind::DriftDeleted);
        is_a_change && self.actor.is_none() && self.urgency() > Severity::Info
    }

    /// Whether it judges one write of a state.
    pub fn is_about_a_version(&self) -> bool {
        self.version.is_some() && !self.is_drift()
    }

    /// For a finding about a version: whether an ordinary apply could have written that.
    pub fn may_come_from_an_apply(&self) -> bool {
        matches!(self.kind, Kind::MassRemoval | Kind::ResourcesMoved)
    }

    /// Whether it is among "N findings", wherever that is said. What could not be checked has a count of its own.
    pub fn is_counted(&self) -> bool {
        self.kind != Kind::Unchecked && self.status != Status::Resolved
    }

    pub fn is_good_news(&self) -> bool {
        self.status == Status::Resolved || self.restored_version.is_some()
    }

    /// How much it asks of its reader now.
    pub fn urgency(&self) -> Severity {
        if self.is_good_news() { Severity::Info } else { self.severity }
    }

    /// The severity that decides who gets it. The end of a finding goes to all who heard of its beginning.
    pub fn reach(&self) -> Severity {
        self.severity.max(self.alerted_as.unwrap_or(Severity::Info))
    }
}
