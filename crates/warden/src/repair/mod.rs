//! The jobs that act on drift: `revert` and `drift-revert` change the cloud, and `accept` the code.

mod accept;
mod acting;
mod adopt;
mod automatic;
mod editing;
mod revert;
mod reverter;
mod saved;
mod selection;
mod undo;

pub use accept::{Accepted, accept};
pub use acting::{Acting, Applying, StopRequest};
pub use adopt::{Adopted, Adopting, adopt};
pub use automatic::AutoReverter;
pub use editing::{Planner, ProvedEdits, Repository};
pub use revert::{Revert, Reverted, revert};
pub use reverter::Reverter;
pub use saved::saved_revert;
pub use selection::Selection;
pub use undo::{Undone, undo};
