//! What is known about particular resource types. It is all data, in the tables in this folder.

mod names;
mod tables;

pub(crate) use names::ancestors;
pub(crate) use tables::{
    CHANGES, ChangeRule, INLINE_LISTS, InlineList, Sibling, TYPES, When, holds_secrets, is_watched, sounds_secret,
    tables_hash, usual_type,
};
pub use tables::{Gone, gone_means, has_remote_object, is_global, reads_per_second, service};
