//! The table of what AWS and controllers do by themselves.

use std::sync::LazyLock;

use serde::Deserialize;

use super::names::Names;
use super::tables::table;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Controllers {
    pub denying_policies: Names,
    pub item: Vec<MarkedItem>,
    pub statement: Vec<AwsStatement>,
    pub autoscaled: Vec<Autoscaled>,
    pub object: Vec<MarkedObject>,
}

/// An item of an inline list, or a tag, that bears its maker's mark.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MarkedItem {
    pub by: String,
    pub types: Names,
    pub attributes: Names,
    /// Where the mark is, if the item is an object. A tag's is its key.
    #[serde(default)]
    pub field: Names,
    pub values: Names,
    /// Its arrival is only info.
    #[serde(default)]
    pub is_routine: bool,
}

/// An object that exists without any person having made it: one of these attributes has one of these values.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MarkedObject {
    pub types: Names,
    pub attribute: Names,
    pub value: Names,
}

/// A statement that AWS writes into a resource's policy.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AwsStatement {
    pub sids: Names,
    pub services: Names,
    pub actions: Names,
    /// AWS's own limits it to the owner's account. Without that, the service would act for any account.
    #[serde(default)]
    pub names_the_owner: bool,
}

/// Values that an autoscaler changes, where there is one.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Autoscaled {
    pub types: Names,
    pub paths: Names,
    /// How Application Auto Scaling names it. `{attribute}` stands for the last part of that attribute's value.
    #[serde(default)]
    pub resource_id: String,
    #[serde(default)]
    pub dimensions: Names,
    /// The keys of tags that hand it to an autoscaler.
    #[serde(default)]
    pub tags: Names,
}

pub static CONTROLLERS: LazyLock<Controllers> = LazyLock::new(|| table(include_str!("controllers.toml")));

pub fn autoscaled(type_name: &str) -> Option<&'static Autoscaled> {
    CONTROLLERS.autoscaled.iter().find(|row| row.types.has(type_name))
}
