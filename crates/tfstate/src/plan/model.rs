//! A plan, whichever form it came in. It holds secrets, so nothing here has `Debug`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::Object;

/// What one file holds.
#[derive(Default)]
pub struct Plans {
    pub plans: Vec<Plan>,
    /// Why something after the first plan could not be read.
    pub unread: Option<NotAPlan>,
}

#[derive(Default)]
pub struct Plan {
    /// Managed resources only.
    pub resources: Vec<Planned>,
    pub sensitive_outputs: Vec<Value>,
    /// The outputs that the state has, and that the plan changes or removes.
    pub output_changes: BTreeMap<String, OutputChange>,
    /// The addresses of changes that this release can't make sense of.
    pub not_judged: Vec<String>,
    /// Only a saved plan has it.
    pub backend: Option<Backend>,
    /// A block of the AWS provider names a role or a profile, so the credentials at hand may be for another account.
    pub chooses_its_account: bool,
    /// Planning failed, so it covers only some resources.
    pub errored: bool,
}

pub enum OutputChange {
    To(Value),
    /// Some of it is known only after the apply.
    Unknown,
    Removed,
}

pub struct Planned {
    /// As the state had it before the refresh, at its new address. If the plan creates it, its attributes are null.
    pub object: Object,
    /// Null if it does not exist.
    pub refreshed: Value,
    /// `None` if the plan leaves it out, as with `-target` or `-refresh-only`.
    pub change: Option<Change>,
    /// The attributes that the code sets, where the JSON says.
    pub sets: BTreeSet<String>,
}

pub struct Change {
    pub action: Action,
    /// What is known only after the apply is null.
    pub after: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It is updated, or stays as it is.
    Keep,
    Create,
    Replace,
    Delete,
    Forget,
}

pub struct Backend {
    pub kind: String,
    pub settings: Value,
    pub workspace: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct NotAPlan(pub String);
