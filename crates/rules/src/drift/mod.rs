//! Decides which differences between a state and the cloud are drift, how much each matters, and what to do.

pub mod absorbed;
pub mod account_region;
mod advice;
mod children;
mod classify;
mod compare;
mod condition;
pub mod coverage;
mod describe;
mod difference;
pub mod evidence;
mod exposure;
mod made_by_aws;
mod node;
pub mod plan_cache;
mod policy;
mod reading;
mod secrets;
mod show;
mod siblings;
mod spelling;
pub mod states;
pub mod targets;
pub mod unmanaged;

pub use children::{ChildQuery, child_queries};
pub use classify::{Classified, Context};
pub use compare::Comparison;
pub use describe::LiveObject;
pub use difference::Difference;
pub use policy::denies_plain_http;
pub use reading::Reading;
pub use secrets::Secrets;
pub use siblings::{SiblingItems, Siblings, has_inline_lists, is_sibling, links_of, names_of, sibling_items_of};
pub use spelling::{Proposal, proposal};
