//! Terraform's locks.

mod model;
mod verdict;
mod wording;

pub use model::{Lock, LockPart, Mechanism, OWN_OPERATIONS, pair};
pub use verdict::{History, Policy, Verdict, WhyItStays};
pub use wording::cap_reached;
