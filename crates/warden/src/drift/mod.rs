//! Compares states with the cloud, through the real providers. None of this needs a deployment.

mod here;
mod pace;
mod quota;
mod reader;
mod scan;
mod scanner;
mod unmanaged;

pub use here::{LocalScan, scan_here};
pub(crate) use quota::Quota;
pub use reader::Reader;
pub use scan::plugin_for;
pub(crate) use scan::{Outcome, Scan};
pub use scanner::{Progress, Scanner};
pub(crate) use unmanaged::Search;
