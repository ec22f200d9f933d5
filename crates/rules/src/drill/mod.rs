//! What a drill stages, and what it makes of the deployment's settings.

mod health;
mod staged;

pub use health::{FeedHealth, Schedule, ScheduleFault, schedule_fault, silent_feeds};
pub use staged::Staged;
