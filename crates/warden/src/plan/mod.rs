//! What `plan`, `review` and `record` need from a deployment and from other states.

mod cache;
mod changed;
mod record;
mod review;

pub(crate) use cache::save_clean_reads;
pub use cache::{PlanCache, plan_cache};
pub use changed::{Applied, ScopeAsOf, applied, has_moved_on};
pub use record::record;
pub use review::{Review, review};
