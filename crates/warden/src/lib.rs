//! The jobs. Each gathers facts through the traits in [`ports`], decides in `rules`, and acts with conditional writes.

pub mod adoption;
pub mod auto_revert;
pub mod changed;
pub mod code;
mod concurrent;
mod deployed;
pub mod doctor;
pub mod drift;
pub mod drill;
mod env;
mod error;
pub mod estate;
pub mod findings;
pub mod index;
pub mod locks;
mod memory;
pub mod notify;
mod outages;
pub mod outbox;
pub mod ports;
mod router;
pub mod schedule;
pub mod silences;
pub mod states;
pub mod status;
pub mod store;
pub mod versions;
pub mod worker;

pub use concurrent::{first_error, join_limited};
pub use deployed::Deployed;
pub use env::Env;
pub use error::{Error, Result};
pub use router::Router;
