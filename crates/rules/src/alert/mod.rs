//! Alerts: what each holds, when it goes out, and who gets it.

pub mod backlog;
pub mod grouping;
mod message;
pub mod pages;
mod parts;
pub mod refusals;
pub mod routing;
pub mod summary;

pub use message::{Alert, count_of};
pub use parts::webhook_parts;
