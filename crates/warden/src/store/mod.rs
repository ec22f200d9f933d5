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
    AUDITED_KEY, AUDITING_KEY, ESTATE_NAME, LISTING_NAME, NAMES_NAME, busy_key, code_name, finding_key, first_scan_key,
    index_name, plan_cache_name, shard_key, state_key, state_prefix,
};
pub use records::{
    Ack, Attached, Counter, Cursor, Delay, Delivery, Done, FeedHealth, LastCall, LastRun, Lister, Mute, Outage,
    OutboxItem, Record, Run, SeenCall, SeenLock, Since, Unmatched,
};
pub use typed::{Store, Stored, delete, put, unchanged};
