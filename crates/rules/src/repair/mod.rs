//! Decides what `revert` puts back in the cloud, what `accept` writes into the code, and what each refuses to do.

mod absorbed;
pub mod accept;
mod automatic;
mod child_resource;
mod doubts;
mod guard;
mod locking;
mod patch;
mod revert;
mod task;

pub use absorbed::{Absorbed, Intended, state_without};
pub use automatic::{Attempt, AttemptEnd, Attempts, Hold, Situation, Stop, change_key, hold, notice};
pub use child_resource::Child;
pub use doubts::{Doubt, Doubts};
pub use guard::{Update, unexpected_change};
pub use locking::{LockTableRows, LockingUnknown, lock_table_of};
pub use revert::{Action, Asked, Refusal, RevertStep, steps};
pub use task::{Task, TaskOutcome, edits_are_made, outcome};
