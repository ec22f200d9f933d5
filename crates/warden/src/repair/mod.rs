//! The jobs that act on drift: `revert` and `drift-revert` change the cloud, and `accept` the code.

mod accept;
mod automatic;
mod revert;
mod reverter;
mod selection;

pub use accept::{Accepted, accept};
pub use automatic::AutoReverter;
pub use revert::{Applying, Revert, Reverted, revert};
pub use reverter::Reverter;
pub use selection::Selection;
