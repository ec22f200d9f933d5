//! What a deployment knows, as `status` and `report` show it. The field names are public.

mod build;
mod counts;
mod filter;
mod model;
mod timeline;

pub use build::{Facts, JudgedState};
pub use counts::{BySeverity, Counts};
pub use filter::Filter;
pub use model::{Open, Overview, Scanned, StateRow, Undelivered};
pub use timeline::{CallRecord, Event};
