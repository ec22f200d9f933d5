//! Findings as text, Markdown, chat messages, pages, CSV and HTML. Users' text stays text in each.

mod email;
mod html;
mod lead;
mod markdown;
mod module_block;
mod page_data;
mod pagerduty;
mod pull_request;
mod slack;
mod spreadsheet;
mod table;
mod teams;
mod text;
mod webhook;

pub use email::{email, subject};
pub use html::page;
pub use markdown::markdown;
pub use module_block::module_block;
pub use pagerduty::{close_page, open_page};
pub use pull_request::{PullRequest, what_an_apply_does};
pub use slack::{amazon_q, slack, slack_plain};
pub use spreadsheet::csv;
pub use table::table;
pub use teams::teams;
pub use text::{Style, clean};
pub use webhook::webhook;
