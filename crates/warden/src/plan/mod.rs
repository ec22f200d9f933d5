//! What `plan`, `review` and `record` need from a deployment and from other states.

mod cache;
mod changed;
mod existing;
mod record;
mod review;
mod unapplied;

pub(crate) use cache::save_clean_reads;
pub use cache::{PlanCache, plan_cache};
pub use changed::{Applied, ScopeAsOf, applied, has_moved_on};
pub use existing::add_existing;
pub use record::{record, record_unsaved};
pub use review::{Review, review};
pub use unapplied::{CodeAtHand, CodeOfState, add_unapplied};
