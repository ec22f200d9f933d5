//! Decides which differences between a state and the cloud are drift, how much each matters, and what to do.

mod cause;
mod compare;
mod condition;
mod knowledge;
pub mod ledger;
mod mirror;
mod node;
pub mod place;
mod policy;
mod report;
mod secrets;
pub mod states;
pub mod targets;
pub mod unmanaged;
pub mod vouch;

pub use cause::Cause;
pub use compare::{Comparison, Difference, Reading};
pub use knowledge::{Gone, gone_means, has_remote_object, reads_per_second, service};
pub use mirror::{SiblingItems, Siblings, has_inline_lists, is_sibling, links_of, names_of, sibling_items_of};
pub use policy::denies_plain_http;
pub use report::{Classified, Context, Drifted};
pub use secrets::Secrets;
