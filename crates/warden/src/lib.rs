//! The jobs. Each gathers facts through the traits in [`ports`], decides in `rules`, and acts with conditional writes.

pub mod adoption;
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
pub mod log;
mod memory;
mod moves;
pub mod notify;
pub mod plan;
pub mod ports;
pub mod queue;
pub mod repair;
mod router;
pub mod states;
pub mod status;
pub mod store;
pub mod versions;
pub mod worker;

pub use concurrent::{first_error, join_limited};
pub use deployed::{Deployed, MaybeDeployed};
pub use env::Env;
pub use error::{Error, Result};
pub use router::Router;
