//! Alerts: what each holds, when it goes out, and who gets it.

pub mod grouping;
mod message;
pub mod routing;

pub use message::{Alert, headline};
