//! Judges a plan, and works out how little a plan may read and cover.

mod applied;
pub mod cache;
mod configuration;
pub mod creates;
pub mod instance;
mod purity;
pub mod put_off;
mod recorded;
pub mod remote_state;
pub mod review;
mod scope;
pub mod targets;
pub mod unapplied;

pub use applied::{Unproven, applied_hashes};
pub use recorded::SinceRecord;
pub use scope::{Scope, WhyFull, scope};
