//! Findings as text, Slack messages and HTML. Users' text stays text in each.

mod html;
mod slack;
mod table;
mod text;

pub use html::page;
pub use slack::{amazon_q, slack, slack_plain};
pub use table::table;
pub use text::{Style, clean, email, subject};
