//! A state's versions: judging each new one, looking back, and going back.

mod absorbed;
mod check;
pub(crate) mod consequences;
pub(crate) mod digest;
mod elsewhere;
mod history;
mod restore;
mod walk;

pub use check::{Hint, check_digest, check_state, sweep_states};
pub use consequences::{Consequences, NamedObject};
pub use elsewhere::MoveSearch;
pub use history::{Named, Row, check_latest, check_pair, history};
pub use restore::{Restore, Restored, plan_restore, restore};
