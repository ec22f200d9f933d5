//! The one view of all states. A listing brings it up to date by comparing ETags, so it never depends on an event
//! having arrived. It starts from the deployment's stored copy if there is one, and else from the buckets alone.

mod gather;
mod lookup;
mod reach;
mod read;
mod stored;

pub use lookup::{Index, insist_on_a_state, unless_nothing_was_listed};
pub use reach::Reach;
