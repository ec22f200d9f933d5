#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod reaper;
mod restore;
mod stored;
mod versions;
mod world;
