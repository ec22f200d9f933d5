//! The jobs that look at many states at once. Each works on a bucket alone, and uses the stored index where there is one.

mod audit;
mod blame;
mod follow;
mod owner;
mod unrecorded;

pub use audit::audit_here;
pub(crate) use audit::make_checks;
pub use blame::{Blame, blame};
pub(crate) use follow::{follow_drift, settle_removals};
pub use owner::{Owners, owner};
pub(crate) use unrecorded::{made_key, search_unrecorded};
