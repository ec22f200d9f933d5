//! What the module must be told to watch an existing bucket.

mod account_rules;
mod facts;

pub use account_rules::{AccountRule, account_rules};
pub use facts::{BucketFacts, EventSource, StateFacts, Surroundings, TopicNotification};
