//! Finds the differences between a stored object and what its provider read. Whether they matter is for `drift`.

pub(crate) mod comparison;
pub(crate) mod difference;
pub(crate) mod node;
pub(crate) mod other_items;
pub(crate) mod policy;
pub(crate) mod reading;
pub(crate) mod siblings;
pub(crate) mod spelling;

pub use comparison::Comparison;
pub use difference::Difference;
pub use other_items::OtherItems;
pub use policy::denies_plain_http;
pub use reading::Reading;
pub use siblings::{
    SiblingItems, Siblings, has_inline_lists, inline_list_of, is_sibling, links_of, names_of, sibling_items_of,
    stored_sibling_items,
};
pub(crate) use siblings::{exclusive_lists, has_values};
pub use spelling::{Proposal, proposal};
