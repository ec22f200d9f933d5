//! Findings as text, Markdown, Slack messages, CSV and HTML. Users' text stays text in each.

mod email;
mod html;
mod lead;
mod markdown;
mod page_data;
mod slack;
mod spreadsheet;
mod table;
mod text;

pub use email::{email, subject};
pub use html::page;
pub use markdown::markdown;
pub use slack::{amazon_q, slack, slack_plain};
pub use spreadsheet::csv;
pub use table::table;
pub use text::{Style, clean};
