//! The log for auditors: what goes into it, and what is read from it. The field names are public.

mod entry;
mod episode;
mod history;
mod trends;

pub use entry::{Entry, Event, ScanCoverage};
pub use episode::{Episode, Outcome};
pub use history::{episodes, in_order};
pub use trends::{Repeat, Trends, Week};
