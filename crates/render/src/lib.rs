//! Findings as text, Slack messages and HTML. Users' text stays text in each.

mod email;
mod html;
mod lead;
mod slack;
mod table;
mod text;

pub use email::{email, subject};
pub use html::page;
pub use slack::{amazon_q, slack, slack_plain};
pub use table::table;
pub use text::{Style, clean};
