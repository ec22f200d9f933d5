//! The ways to tell whether two things are one object. They differ because each has other facts to go by, and most are
//! stored, so none may change.

mod across_states;
mod names;

pub use across_states::Identity;
pub(crate) use across_states::{is_generated, is_setting, text};
pub(crate) use names::{KeyForVersions, keys_of_parts, name_for_secrets, unique_keys};
pub use names::{key_for_findings, keys_for_listings};
