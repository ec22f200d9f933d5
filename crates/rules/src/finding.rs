//! What tfwarden reports. These shapes are public: fields may be added, but never renamed or removed.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::drift::Cause;
use crate::{short_hash, shortened};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    StateCorrupt,
    StateEmptied,
    StateDeleted,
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
    #[default]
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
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
display_as_serialised!(Kind, Severity, Status);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub id: String,
    pub kind: Kind,
    pub severity: Severity,
    pub status: Status,
    pub state: String,
    pub address: Option<String>,
    pub message: String,
    pub changes: Vec<Change>,
    /// Each is a sentence, or a few words, a colon and a command.
    pub next_steps: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Why something is `unchecked`, as a stable word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The resources that one `unchecked` finding stands for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_version: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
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
    /// Lists or values were cut to fit an alert.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub before: Value,
    pub after: Value,
}

/// Who made a change, as far as the event says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    pub who: Option<String>,
    pub when: Option<Timestamp>,
    pub call: Option<String>,
    pub source_ip: Option<String>,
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

impl Finding {
    /// `occurrence` is whatever makes a second incident different from the first.
    pub fn new(kind: Kind, severity: Severity, state: &str, occurrence: &[&str], message: String) -> Self {
        let id = short_hash([kind.to_string().as_str(), state].iter().chain(occurrence));
        Finding { id, kind, severity, state: state.into(), message, ..Finding::default() }
    }

    pub fn unchecked(state: &str, subject: &str, cause: &str, message: String) -> Self {
        let finding = Finding::new(Kind::Unchecked, Severity::Warning, state, &[subject, cause], message);
        Finding { cause: Some(cause.into()), ..finding }
    }

    pub fn is_drift(&self) -> bool {
        matches!(self.kind, Kind::DriftChanged | Kind::DriftDeleted)
    }

    pub fn has_cause(&self, cause: Cause) -> bool {
        self.cause.as_deref() == Some(cause.name())
    }

    /// Whether a scan raises and ends it, as opposed to a check of a version or a lock.
    pub fn is_from_a_scan(&self) -> bool {
        self.is_drift() || (matches!(self.kind, Kind::Unchecked | Kind::Unmanaged) && self.version.is_none())
    }

    /// Cuts the finding to under 100 KB, so that it fits a record and an alert.
    pub fn bounded(mut self) -> Self {
        let whole = self.clone();
        for list in [&mut self.added, &mut self.removed, &mut self.addresses] {
            list.truncate(50);
            list.iter_mut().for_each(|address| *address = shortened(address, 300));
        }
        self.changes.truncate(20);
        for change in &mut self.changes {
            change.path = shortened(&change.path, 300);
            for value in [&mut change.before, &mut change.after] {
                let text = value.to_string();
                if text.len() > 1200 {
                    *value = shortened(&text, 400).into();
                }
            }
        }
        self.message = shortened(&self.message, 2000);
        self.next_steps.retain(|step| step.len() < 4000);
        self.truncated |= self != whole;
        self
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub checked: usize,
    pub unchecked: usize,
    pub skipped: usize,
    /// Differences that ignore rules hid.
    pub ignored: usize,
}

impl std::ops::AddAssign for Summary {
    fn add_assign(&mut self, other: Self) {
        self.checked += other.checked;
        self.unchecked += other.unchecked;
        self.skipped += other.skipped;
        self.ignored += other.ignored;
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub summary: Summary,
    pub findings: Vec<Finding>,
}

impl From<Summary> for Report {
    fn from(summary: Summary) -> Self {
        Report { summary, findings: Vec::new() }
    }
}

/// The exit codes, which follow `terraform plan -detailed-exitcode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Clean = 0,
    Findings = 2,
    Unchecked = 3,
}

impl Report {
    /// The report on `things` items, of which the `unchecked` findings stand for one each.
    pub fn on(things: usize, findings: Vec<Finding>) -> Self {
        let unchecked = findings.iter().filter(|finding| finding.kind == Kind::Unchecked).count();
        Report {
            summary: Summary { checked: things.saturating_sub(unchecked), unchecked, ..Summary::default() },
            findings,
        }
    }

    pub fn outcome(&self) -> Outcome {
        let open = || self.findings.iter().filter(|f| f.severity > Severity::Info && f.status != Status::Resolved);
        if open().any(|finding| finding.kind != Kind::Unchecked) {
            Outcome::Findings
        } else if self.summary.unchecked > 0 || open().next().is_some() {
            Outcome::Unchecked
        } else {
            Outcome::Clean
        }
    }
}
