//! The tables of what `revert` may change, and of the resources that stand for an extra item or child.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;
use tfstate::value::is_zero;

use super::names::Names;
use super::tables::rows;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Revertible {
    #[serde(rename = "type")]
    pub types: Names,
    /// Without list indexes.
    #[serde(default)]
    pub paths: Names,
    /// A deleted one is created again. It gets the id that it had.
    #[serde(default)]
    pub create: bool,
    /// The provider reads a deleted one as if only this attribute were empty.
    pub gone_without: Option<String>,
    /// An update is sent with these in place of the state's, which would have the provider do more.
    #[serde(default)]
    pub send: BTreeMap<String, Value>,
    /// No update is sent while this block is enabled.
    pub not_with: Option<String>,
    /// An update carries the object's other changes into a new version, so it is sent only if there are none.
    #[serde(default)]
    pub alone: bool,
    /// Where a value is reverted although it is never shown, if nothing about it suggests a secret.
    #[serde(default)]
    pub if_plain: Names,
}

/// In a template, `{attribute}` is the parent's, and `{item}` or `{item.field}` the child's.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChildResource {
    pub parents: Names,
    pub attribute: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// The template of its id in an `import` block. Empty parts at its end are left out.
    pub import: String,
    /// Templates for the attributes that the provider needs in order to read it. `id` is `import` unless given.
    pub with: BTreeMap<String, Value>,
    /// Further arguments that its code takes from the read.
    #[serde(default)]
    pub reads: Names,
    /// Arguments with a default that an import leaves unset. They matter only at creation, so its code ignores them.
    #[serde(default)]
    pub not_imported: Vec<String>,
    /// Arguments that a read fills in, and that may be given only beside another.
    #[serde(default)]
    pub only_with: BTreeMap<String, String>,
    /// An undo creates it with these, and then sets what it had. With the latter the provider would create more.
    #[serde(default)]
    pub created_with: BTreeMap<String, Value>,
    pub removed_by: RemovedBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemovedBy {
    Anyone,
    /// It would come back under a new id, so `drift-revert` leaves it.
    People,
    /// It is an access key, which can't be had back, so it is disabled.
    Nobody,
    /// An update of the parent removes it.
    Parent,
}

static REVERTIBLE: LazyLock<Vec<Revertible>> = LazyLock::new(|| rows(include_str!("reverts.toml")));
static CHILD_RESOURCES: LazyLock<Vec<ChildResource>> = LazyLock::new(|| rows(include_str!("child_resources.toml")));

pub fn revertible(type_name: &str) -> impl Iterator<Item = &'static Revertible> {
    REVERTIBLE.iter().filter(move |row| row.types.has(type_name))
}

pub fn may_update(type_name: &str, path: &str) -> bool {
    revertible(type_name).any(|row| row.paths.covers(path))
}

/// `live` is what the provider read.
pub fn is_gone(type_name: &str, live: &Value) -> bool {
    live.is_null() || revertible(type_name).filter_map(|row| row.gone_without.as_ref()).any(|name| is_zero(&live[name]))
}

pub fn may_create(type_name: &str) -> bool {
    revertible(type_name).any(|row| row.create)
}

pub fn child_resource(type_name: &str, attribute: &str) -> Option<&'static ChildResource> {
    CHILD_RESOURCES.iter().find(|row| row.attribute == attribute && row.parents.has(type_name))
}
