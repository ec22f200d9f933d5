//! Every decision that tfwarden makes. Nothing here does I/O or reads a clock: facts come in as arguments.

pub mod alert;
pub mod config;
pub mod digest;
pub mod drift;
mod finding;
mod glob;
pub mod grouping;
mod hash;
mod location;
pub mod lock;
pub mod outage;
pub mod overview;
mod span;
pub mod steps;
pub mod trail;
pub mod version;

pub use finding::{Actor, Change, Finding, Kind, LockFacts, Outcome, Report, Severity, Status, Summary};
pub use glob::Globs;
pub use hash::{KeyedHasher, short_hash};
pub use location::{Location, Scheme};
pub use span::{Limit, Span};

/// `1 state`, `2 states`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// At most `max` characters, ending in an ellipsis if any were dropped.
pub fn shortened(text: &str, max: usize) -> String {
    match text.chars().nth(max) {
        Some(_) => text.chars().take(max.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}
