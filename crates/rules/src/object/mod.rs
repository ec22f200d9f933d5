//! The ways to tell whether two things are one object. They differ because each has other facts to go by, and most are
//! stored, so none may change.

mod across_states;
mod names;

pub use across_states::Identity;
pub(crate) use across_states::created_at;
pub(crate) use across_states::{is_generated, is_setting, text};
pub(crate) use names::{KeyForVersions, name_for_secrets};
pub use names::{key_for_findings, keys_for_listings};
pub use names::{keys_of_parts, unique_keys};
