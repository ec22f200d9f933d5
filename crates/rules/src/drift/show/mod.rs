//! What may be shown of a value, and how a difference is put to a reader.

mod changes;
mod documents;
mod harmless;
mod place;
mod sentences;

pub(super) use changes::changes;
pub use harmless::has_harmless_shape;
pub(super) use place::Place;
