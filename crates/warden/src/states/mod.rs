//! Reads states: the current version of each, and the earlier ones.

mod current;
mod past;

pub use current::{Loaded, candidates, missing, no_state, read};
pub(crate) use current::{Opened, none_under, open, open_bytes, open_candidate, scopes_around, starts_like_a_state};
pub(crate) use past::{Earlier, Past};
