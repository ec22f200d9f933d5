//! Decides what is put back, and how.

mod absorbed;
mod automatic;
mod guard;
mod plan;

pub use absorbed::{Absorbed, state_without};
pub use automatic::{Attempt, Attempts, Hold, Situation, Stop, change_key, hold, notice};
pub use guard::{Update, unexpected_change};
pub use plan::{Action, Asked, Refusal, Step, steps};
