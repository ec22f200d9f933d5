//! Records findings, keeps them quiet when asked, and publishes their alerts.

pub(crate) mod outages;
pub mod outbox;
pub mod schedule;
pub mod silences;
mod text_topic;
mod writer;

pub use writer::Findings;
