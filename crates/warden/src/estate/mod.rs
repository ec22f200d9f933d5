//! The jobs that look at many states at once. Each works on a bucket alone, and uses the index where there is one.

mod audit;
mod blame;
mod gather;
mod history;
mod index;
mod moves;
mod orphans;
mod owner;
mod period;
mod reach;
mod unrecorded;

pub use audit::audit_here;
pub(crate) use audit::{Audit, Previous};
pub use blame::{Blame, blame};
pub use gather::Gathered;
pub use index::current;
pub(crate) use index::{save_index, scopes_around};
pub(crate) use moves::{Elsewhere, follow_findings};
pub use owner::{Owners, owner};
pub use period::findings_within;
pub use reach::Reach;
pub(crate) use unrecorded::{is_of_an_apply, made_key};
