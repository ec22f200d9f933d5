//! Findings, and the life of each from its first alert to its last.

mod bounds;
mod build;
mod cause;
mod headline;
mod lifecycle;
mod model;
mod observation;
mod record;
mod silence;
mod silences;

pub use bounds::{ADDRESS_CHARS, CHANGES_KEPT};
pub use cause::Cause;
pub use headline::headline;
pub use lifecycle::{Reason, Transition, reconcile};
pub use model::{
    Actor, Change, Check, CodePlace, Finding, Kind, LockFacts, Related, RevertOutcome, SecretPlace, Severity, Status,
};
pub use observation::{Found, Inherited, Nature, Observation, Seen};
pub use record::{Alerts, Ending, Evidence, FindingRecord, Moment, Stage};
pub use silence::Silence;
pub use silences::Silences;
