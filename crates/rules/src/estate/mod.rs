//! What lies between states: who owns an object, who reads whose outputs, and what moved where.

pub mod blame;
mod facts;
mod fighting_lists;
mod identity;
mod inline;
pub mod inventory;
mod model;
mod moves;
pub mod names;
mod observation;
pub mod orphans;
mod outputs;
mod readers;
mod secrets;
mod secrets_finding;
mod twice;

pub use facts::{Departure, Fate, Presence, Resource, StateFacts, Write};
pub use identity::Identity;
pub use model::{Estate, unreadable};
pub use moves::{Followed, OLDEST_ARRIVAL, moved_out};
pub use observation::{Audited, MovedAway};
pub use outputs::hash_of;
pub use readers::Stale;
