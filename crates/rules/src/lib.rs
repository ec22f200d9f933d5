//! Every decision that tfwarden makes. Nothing here does I/O or reads a clock: facts come in as arguments.

pub mod adoption;
pub mod alert;
pub mod arn;
pub mod changed;
pub mod cloudtrail;
pub mod code;
pub mod config;
pub mod digest;
mod dns;
pub mod drift;
pub mod drill;
pub mod estate;
pub mod finding;
mod glob;
mod hash;
pub mod index;
pub mod keys;
mod location;
pub mod lock;
pub mod outage;
pub mod overview;
mod report;
pub mod resource_types;
mod span;
pub mod steps;
mod text;
mod value;
pub mod version;

pub use finding::{Actor, Cause, Change, Finding, Kind, LockFacts, Severity, Status};
pub use glob::Globs;
pub use hash::{KeyedHasher, short_hash};
pub use location::{Location, Scheme};
pub use report::{Outcome, Report, Summary};
pub use span::{Limit, Span};
pub use text::{counted, shortened};
