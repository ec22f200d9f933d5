//! Everything that a deployment stores. It must open in every later release, so a field is never renamed on disk, and a
//! new one has a default.

mod blobs;
mod format;
mod keys;
mod records;
mod typed;

pub use blobs::{CachedReads, Listing, Names, load, save};
pub use format::FORMAT;
pub use keys::{
    AUDITED_KEY, AUDITING_KEY, ESTATE_NAME, FIRST_RUN_KEY, LISTING_NAME, NAMES_NAME, SUMMARISED_KEY, busy_key,
    code_name, finding_key, first_scan_key, index_name, plan_cache_name, shard_key, state_key, state_prefix,
};
pub use records::{
    Ack, Attached, Counter, Cursor, Delay, Delivery, Done, DrillTurn, LastCall, LastRun, Lister, Mute, Outage,
    OutboxItem, Receipt, Record, Run, SeenCall, SeenLock, Sending, Since, Unmatched, Unsent,
};
pub use rules::drill::FeedHealth;
pub use typed::{Store, Stored, delete, put, unchanged};
