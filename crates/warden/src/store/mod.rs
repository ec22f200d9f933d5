//! Everything that a deployment stores. It must open in every later release, so a field is never renamed on disk, and a
//! new one has a default or is filled in by `upgrade`.

mod blobs;
mod format;
mod keys;
mod lease;
mod records;
mod typed;
mod upgrade;

pub use blobs::{CachedReads, Names, Tagged, load, load_cache, load_tagged, recorded_code, replace, save};
pub use format::FORMAT;
pub use keys::{
    AUDITED_KEY, AUDITING_KEY, ESTATE_NAME, FIRST_RUN_KEY, LISTING_KEY, LOG_BEGUN_KEY, LOG_CACHE_NAME, LOG_PREFIX,
    NAMES_NAME, REPORT_NAME, SUMMARISED_KEY, additions_prefix, busy_key, code_name, finding_key, first_scan_key,
    plan_cache_name, route_key, shard_key, state_key, state_prefix, undo_name,
};
pub(crate) use lease::Lease;
pub use records::{
    Ack, Attached, Counter, Cursor, Delay, Delivery, Done, DrillTurn, LastCall, LastRun, Lister, Listing, Maker, Mute,
    Outage, OutboxItem, Receipt, Record, Refused, Run, SeenCall, SeenLock, Sending, Since, Unmatched, Unsent,
    UnsentText,
};
pub use rules::drill::FeedHealth;
pub(crate) use typed::entry_write;
pub use typed::{Store, Stored, delete, put, unchanged};
