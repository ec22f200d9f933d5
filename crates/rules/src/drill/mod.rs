//! What a drill stages, and what it makes of the deployment's settings.

mod health;
mod staged;
mod types;

pub use health::{FeedHealth, Schedule, ScheduleFault, schedule_fault, silent_feeds};
pub use staged::Staged;
pub use types::{TypeRead, without_accounts};
