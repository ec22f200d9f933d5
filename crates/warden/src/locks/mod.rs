//! Terraform's locks: finding them, releasing expired ones, and taking one of our own.

mod own;
mod reaper;
mod release;
mod review;

pub(crate) use own::OwnLock;
pub use reaper::reap;
pub use release::survey;
pub use review::{Judge, KnownLocks, Row, review};
