//! Compares states with the cloud, through the real providers. None of this needs a deployment.

mod accept;
mod here;
mod knowledge;
mod pace;
mod quota;
mod reader;
mod revert;
mod reverter;
mod review;
mod scan;
mod scanner;
mod selection;
mod task;
mod unmanaged;

pub use accept::{Accepted, accept};
pub use here::{LocalScan, scan_here};
pub use knowledge::Knowledge;
pub(crate) use quota::Quota;
pub use reader::Reader;
pub use revert::{Revert, Reverted, revert};
pub(crate) use reverter::Reversal;
pub use reverter::Reverter;
pub use review::{Review, review};
pub use scan::plugin_for;
pub(crate) use scan::{Outcome, Scan};
pub use scanner::{Progress, Scanner};
pub use selection::Selection;
pub(crate) use task::live_object;
pub use task::{Task, TaskOutcome};
pub(crate) use unmanaged::Search;
