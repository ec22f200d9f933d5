//! The tables of what `revert` may change, and of the resources that stand for an extra item or child.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::names::Names;
use super::tables::rows;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Revertible {
    #[serde(rename = "type")]
    pub type_name: String,
    /// Without list indexes.
    pub paths: Names,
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
    pub removed_by: RemovedBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemovedBy {
    Anyone,
    /// It can't be put back, so `drift-revert` leaves it.
    People,
    /// An update of the parent removes it.
    Parent,
}

static REVERTIBLE: LazyLock<Vec<Revertible>> = LazyLock::new(|| rows(include_str!("reverts.toml")));
static CHILD_RESOURCES: LazyLock<Vec<ChildResource>> = LazyLock::new(|| rows(include_str!("child_resources.toml")));

pub fn may_update(type_name: &str, path: &str) -> bool {
    REVERTIBLE.iter().any(|row| row.type_name == type_name && row.paths.covers(path))
}

pub fn child_resource(type_name: &str, attribute: &str) -> Option<&'static ChildResource> {
    CHILD_RESOURCES.iter().find(|row| row.attribute == attribute && row.parents.has(type_name))
}
