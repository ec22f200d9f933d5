//! The tables of what one resource adds to another: inline lists, and children that no attribute shows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::calls::CALLS_TEXT;
use super::names::Names;
use super::tables::{TYPES_TEXT, rows};
use crate::short_hash;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InlineList {
    pub parents: Names,
    pub attributes: Names,
    /// The fields that identify an item, where items are objects.
    #[serde(default)]
    pub key: Names,
    /// Fields of which an item can hold several values, each of which is a rule of its own.
    #[serde(default)]
    pub split: Names,
    /// Items are security group rules, which have several spellings.
    #[serde(default)]
    pub firewall: bool,
    /// Items are DNS records, whose names have several spellings.
    #[serde(default)]
    pub dns: bool,
    /// A critical item that a write of the state brings is reported, with no scan.
    #[serde(default)]
    pub judged_on_write: bool,
    /// For children. The parent has no such attribute.
    pub look_up: Option<LookUp>,
    /// Inline items and siblings can't be mixed, so beside siblings any other item is unexpected.
    #[serde(default)]
    pub exhaustive: bool,
    /// Commands that remove an item. The first whose placeholders can all be filled is suggested.
    #[serde(default)]
    pub remove: Vec<String>,
    pub siblings: Vec<Sibling>,
}

/// With none of `value`, `item` and `makes`, a sibling accounts for the whole attribute.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sibling {
    pub types: Names,
    /// The attributes that name the parent.
    pub link: Names,
    /// Where a link is a path such as `table/orders`, the position of the parent's name in it.
    pub link_part: Option<usize>,
    #[serde(default)]
    pub only: BTreeMap<String, String>,
    /// The attribute that holds the item, or the items.
    pub value: Option<String>,
    /// For each field of the item, the attribute that holds it.
    #[serde(default)]
    pub item: BTreeMap<String, String>,
    /// Items that the provider makes along with every such sibling.
    #[serde(default)]
    pub makes: Names,
}

/// How the provider finds a parent's children.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LookUp {
    pub by: Method,
    #[serde(rename = "type")]
    pub type_name: String,
    /// For each argument, the parent's attribute that holds it.
    pub with: BTreeMap<String, String>,
    /// The attribute that holds the children, where the object that is found is not itself one.
    pub items: Option<String>,
    /// What is shown of a child.
    #[serde(default)]
    pub fields: Names,
    /// A child that has these values does nothing, and is left out.
    pub unless: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Refresh an object that is made up for the purpose.
    Read,
    List,
    /// Read a data source.
    Data,
    /// Ask SNS itself. The provider's listing leaves out, in silence, what another account has subscribed.
    Sns,
}

const INLINE_LISTS_TEXT: &str = include_str!("inline_lists.toml");
const CHILDREN_TEXT: &str = include_str!("children.toml");

pub static INLINE_LISTS: LazyLock<Vec<InlineList>> =
    LazyLock::new(|| [INLINE_LISTS_TEXT, CHILDREN_TEXT].into_iter().flat_map(rows).collect());

/// Changes with any edit to the tables that the index is built from.
pub fn tables_hash() -> String {
    short_hash([TYPES_TEXT, INLINE_LISTS_TEXT, CHILDREN_TEXT, CALLS_TEXT])
}

/// The attributes of a type in which a write of the state is searched for what an apply copied in.
pub fn judged_on_write(type_name: &str) -> &'static [&'static str] {
    static BY_TYPE: LazyLock<BTreeMap<&str, Vec<&str>>> = LazyLock::new(|| {
        let mut by_type = BTreeMap::<_, Vec<_>>::new();
        for list in INLINE_LISTS.iter().filter(|list| list.judged_on_write) {
            for parent in &list.parents.exact {
                by_type.entry(parent.as_str()).or_default().extend(list.attributes.exact.iter().map(String::as_str));
            }
        }
        by_type
    });
    BY_TYPE.get(type_name).map_or(&[], Vec::as_slice)
}
