//! The table of which API calls can change what.

use std::sync::LazyLock;

use serde::Deserialize;

use super::names::Names;
use super::tables::table;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calls {
    /// They quote a resource, and change none of its settings.
    pub only_use: Names,
    /// They can add an item to an inline list, or a child to a parent.
    pub add_items: Names,
    pub tag: Names,
    pub delete: Names,
    /// They make or start something, and so change no resource that they quote, unless a `cause` says so.
    pub make_another: Names,
    pub cause: Vec<CallsFor>,
    /// Settings of a whole account and region, whose calls name no resource.
    pub setting: Vec<CallsFor>,
}

/// Only these calls change these attributes, and they change no other.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallsFor {
    pub types: Names,
    #[serde(default)]
    pub attributes: Names,
    pub calls: Names,
}

pub(super) const CALLS_TEXT: &str = include_str!("calls.toml");

pub static CALLS: LazyLock<Calls> = LazyLock::new(|| table(CALLS_TEXT));
