//! What is known about particular resource types. It is all data, in the tables in this folder.

mod adoption;
mod calls;
mod changes;
mod controllers;
mod estate;
mod imports;
mod lists;
mod names;
mod plans;
mod reverts;
mod secrets;
mod stateful;
mod tables;

pub(crate) use adoption::{ADOPTION, Find};
pub(crate) use calls::CALLS;
pub(crate) use changes::{CHANGES, ChangeRule, UNDO, When};
pub(crate) use controllers::{CONTROLLERS, MarkedItem, autoscaled};
pub(crate) use estate::{ESTATE, ESTATE_TEXT, KnownSecret};
pub(crate) use imports::{IMPORTS, filled, id_attributes, types_with_named_ids};
pub use imports::{Whereabouts, named_id};
pub(crate) use lists::{INLINE_LISTS, InlineList, LookUp, Sibling};
pub use lists::{Method, judged_on_write, tables_hash};
pub(crate) use names::Names;
pub use names::ancestors;
pub(crate) use plans::PLANS;
pub use reverts::may_create;
pub(crate) use reverts::{ChildResource, RemovedBy, child_resource, is_gone, may_update, revertible};
pub(crate) use secrets::{SECRETS, holds_secrets, sounds_secret};
pub use stateful::{Contents, contents_of};
pub use tables::usual_type;
pub use tables::{
    Data, Gone, data_in, gone_means, has_hard_limit, has_remote_object, is_global, logged_in, reads_per_second,
    reads_per_second_in_the_cli, service,
};
pub(crate) use tables::{OwnResources, TYPES, is_watched, usual_service};
