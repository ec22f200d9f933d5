//! What has changed since the last apply, and so what a plan must cover.

mod applied;
mod purity;
mod scope;
mod unapplied;

pub use applied::{Unproven, applied_hashes};
pub use scope::{Scope, WhyFull, scope};
pub use unapplied::unapplied;
