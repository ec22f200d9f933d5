//! What may be shown of a value, and how a difference is put to a reader.

mod changes;
mod documents;
mod place;
pub(crate) mod secrets;
mod sentences;

pub(crate) use changes::changes;
pub(crate) use place::Place;
pub use secrets::{Secrets, hide_values_in};
