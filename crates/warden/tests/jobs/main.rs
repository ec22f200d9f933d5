#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

// The world that the tests run in.
mod applies;
mod bucket;
mod cli;
mod deployment;
mod every_kind;
mod evidence;
mod inbox;
mod policies;
mod scanner;
mod services;
mod world;

mod coverage;
mod each_call;
mod estate;
mod lifecycle;
mod log;
mod outages;
mod parity;
mod reaper;
mod repairs;
mod restore;
mod reverts;
mod routes;
mod scale;
mod scans;
mod simulation;
mod snapshots;
mod stored;
mod summaries;
mod undo;
mod unread;
mod versions;
