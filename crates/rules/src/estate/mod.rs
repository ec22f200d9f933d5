//! What lies between states: who owns an object, who reads whose outputs, and what moved where.

mod audit;
pub mod blame;
mod fighting_lists;
pub mod inventory;
mod model;
mod moves;
pub mod names;
mod observation;
pub mod orphans;
mod readers;
mod secrets_finding;
mod twice;
mod unfinished;

pub use audit::{Audit, Previous};
pub use model::{Estate, Held};
pub use moves::{Followed, Move, MoveVerdict, OLDEST_ARRIVAL, Removal, WrittenBy, judge_move};
pub use observation::{Audited, MovedAway};
pub use readers::Stale;
pub use unfinished::{UnfinishedApply, unfinished_applies};
