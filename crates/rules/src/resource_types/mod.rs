//! What is known about particular resource types. It is all data, in the tables in this folder.

mod names;
mod secrets;
mod tables;

pub(crate) use names::ancestors;
pub(crate) use secrets::{SECRETS, holds_secrets, sounds_secret};
pub(crate) use tables::{
    CHANGES, ChangeRule, INLINE_LISTS, InlineList, Sibling, TYPES, When, is_watched, tables_hash, usual_type,
};
pub use tables::{Data, Gone, data_in, gone_means, has_remote_object, is_global, reads_per_second, service};
