//! Judges a plan, and works out how little a plan may read and cover.

mod applied;
pub mod cache;
mod purity;
pub mod review;
mod scope;
pub mod targets;
mod unapplied;

pub use applied::{Unproven, applied_hashes};
pub use scope::{Scope, WhyFull, scope};
pub use unapplied::{AppliedCode, unapplied};
