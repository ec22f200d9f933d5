#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod every_kind;
mod outages;
mod reaper;
mod restore;
mod scanner;
mod scans;
mod snapshots;
mod stored;
mod versions;
mod world;
