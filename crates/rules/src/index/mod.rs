//! What is known of every state without opening it: addresses, ids and keyed hashes, and no other value.

mod all;
mod build;
mod facts;
pub(crate) mod inline;
mod names;
pub(crate) mod outputs;
mod secrets;

pub use all::{IndexedStates, OtherStates};
pub use build::{Lookups, add_sibling_items};
pub use facts::{Departure, Fate, Presence, Resource, StateFacts, VersionWritten};
pub use names::{NameFilter, usual};
pub(crate) use names::{is_distinctive, names_in};
pub use outputs::hash_of;
