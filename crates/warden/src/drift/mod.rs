//! Compares states with the cloud, through the real providers. Every job that does so goes through [`examine`].

mod absorbed;
mod background;
mod examine;
mod existence;
mod here;
mod losses;
mod observation;
mod origins;
mod pace;
mod quota;
mod reader;
mod scan;
mod scanner;
mod unmanaged;
mod verdicts;

pub use background::{DescribeCode, Sources};
pub(crate) use examine::{Examined, examine};
pub(crate) use existence::existence_of;
pub use here::{Input, LocalScan, scan_here};
pub(crate) use observation::ScanObservation;
pub(crate) use origins::{Gathered, gather_origins};
pub(crate) use quota::Quota;
pub use reader::Reader;
pub use scan::plugin_for;
pub(crate) use scan::{Failure, Outcome, Purpose, Scan};
pub use scanner::{Progress, Scanner};
pub(crate) use unmanaged::Search;
