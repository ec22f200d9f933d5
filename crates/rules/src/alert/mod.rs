//! Alerts: what each holds, when it goes out, and who gets it.

pub mod grouping;
mod message;
pub mod pages;
pub mod routing;
pub mod summary;

pub use message::{Alert, headline};
