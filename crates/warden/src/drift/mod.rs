//! Compares states with the cloud, through the real providers.

mod here;
mod index;
mod jobs;
mod ledger;
mod live;
mod pace;
mod runs;
mod scan;
mod scanner;
mod unmanaged;
mod vouchers;

pub use here::Findings;
pub use jobs::{Job, LastScan, Worked, Worker};
pub use live::{Change, Unmatched};
pub use runs::RunProgress;
pub use scan::Loaded;
pub use scanner::{Progress, Scanner};
pub use vouchers::PlanCache;
