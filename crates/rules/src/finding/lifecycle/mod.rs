//! A finding's life: when it opens, changes and ends, and who is told. Nothing else decides any of that.

mod applies;
mod life;
mod reconcile;
mod transition;

pub use reconcile::reconcile;
pub use transition::{Reason, Transition};
