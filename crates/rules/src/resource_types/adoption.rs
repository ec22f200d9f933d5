//! The table of how `adopt` finds objects, and what it writes of them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::lists::Method;
use super::names::Names;
use super::tables::table;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adoption {
    pub kept: Names,
    pub never_read: Names,
    pub left_out: BTreeMap<String, Names>,
    pub placeholder: BTreeMap<String, BTreeMap<String, String>>,
    /// By what a generated id starts with.
    pub type_of_id: BTreeMap<String, Names>,
    pub find: Vec<Find>,
    pub child: Vec<ChildRow>,
}

/// For an object whose import id the code does not spell. A type with no row is found by its name or its tags.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Find {
    pub types: Names,
    /// The arguments that tell objects apart.
    pub by: Names,
    /// If the code gives all of these, AWS allows one such object, and nothing but `by` has to agree.
    pub unique_with: Option<Names>,
    /// Without one, all objects of the type are listed.
    pub query: Option<Query>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    pub by: Method,
    #[serde(rename = "type")]
    pub type_name: String,
    /// Each of its arguments, with the resource's argument that gives it.
    pub with: BTreeMap<String, String>,
    /// The attribute of the answer that holds ids. Without one, the answer is the objects themselves.
    pub items: Option<String>,
    /// How an item becomes an import id.
    pub id: Option<String>,
}

/// What is adopted along with a parent.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChildRow {
    pub parents: Names,
    pub types: Names,
    /// Each of the child's arguments, with the parent's attribute that gives it.
    pub link: BTreeMap<String, String>,
    /// Without one of these values it is what every such parent has.
    #[serde(default)]
    pub only: BTreeMap<String, Names>,
}

pub static ADOPTION: LazyLock<Adoption> = LazyLock::new(|| table(include_str!("adoption.toml")));
