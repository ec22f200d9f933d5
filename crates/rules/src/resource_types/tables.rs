//! The shape of each table, and the questions that are asked of them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tfstate::Provider;

use super::names::Names;
use crate::{Severity, short_hash};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Types {
    local_providers: Names,
    pub global: Names,
    gone_when_denied: Names,
    gone_checked_as_bucket: Names,
    pub identifiers: Names,
    watched: BTreeMap<String, Names>,
    services: BTreeMap<String, Names>,
    reads_per_second: BTreeMap<String, u32>,
    pub made_by_aws: Vec<MadeByAws>,
    same_type: BTreeMap<String, Names>,
    pub unmanaged: Unmanaged,
    holds_data: BTreeMap<Data, Names>,
}

/// What is lost with an object, and can't be made again from the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Data {
    Database,
    Bucket,
    Key,
    Volume,
}

impl std::fmt::Display for Data {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What the search for unmanaged resources leaves out. `types.toml` describes the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unmanaged {
    pub part_attributes: Names,
    pub settings_of_another: Names,
    pub stand_alone: Names,
    pub come_with_default_vpc: Names,
}

/// Objects that exist without anyone having made them.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MadeByAws {
    pub types: Names,
    pub attribute: Option<Names>,
    pub value: Option<Names>,
}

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
    /// Inline items and siblings can't be mixed, so beside siblings any other item is unexpected.
    #[serde(default)]
    pub exhaustive: bool,
    /// Commands that remove an item. The first whose placeholders can all be filled is suggested.
    #[serde(default)]
    pub remove: Vec<String>,
    pub siblings: Vec<Sibling>,
}

/// With neither `value` nor `item`, a sibling accounts for the whole attribute.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sibling {
    pub types: Names,
    /// The attributes that name the parent.
    pub link: Names,
    #[serde(default)]
    pub only: BTreeMap<String, String>,
    /// The attribute that holds the item, or the items.
    pub value: Option<String>,
    /// For each field of the item, the attribute that holds it.
    #[serde(default)]
    pub item: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangeRule {
    pub types: Names,
    /// Without list indexes.
    pub paths: Names,
    #[serde(default)]
    pub when: When,
    /// The live resource must have these values. `*` stands for any that is not empty.
    #[serde(default)]
    pub only: BTreeMap<String, String>,
    /// `None` is silence.
    pub level: Option<Severity>,
    pub why: String,
}

/// What a row of the table of changes asks of a difference.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum When {
    /// Any change but a deletion.
    #[default]
    Changed,
    Deleted,
    Added,
    Removed,
    TurnedOn,
    TurnedOff,
    Increased,
    /// The new value holds a range that takes in much of the internet.
    Opened,
    /// The resource does, wherever the change was.
    ResourceOpen,
    Widened,
    MinorUpgrade,
    /// Only the number after the last colon changed.
    NewRevision,
    SameProtocol,
    /// The new value holds one of these strings, and the old one does not.
    Became(Names),
    /// There was no value, and the new one holds only these strings.
    AppearedAs(Names),
}

pub(super) fn table<T: DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).unwrap_or_else(|error| unreachable!("a test loads each built-in table: {error}"))
}

fn rows<T: DeserializeOwned>(text: &str) -> Vec<T> {
    table::<BTreeMap<String, Vec<T>>>(text).into_values().flatten().collect()
}

const TYPES_TEXT: &str = include_str!("types.toml");
const INLINE_LISTS_TEXT: &str = include_str!("inline_lists.toml");
const CHANGES_TEXT: &str = include_str!("changes.toml");

pub static TYPES: LazyLock<Types> = LazyLock::new(|| table(TYPES_TEXT));
pub static INLINE_LISTS: LazyLock<Vec<InlineList>> = LazyLock::new(|| rows(INLINE_LISTS_TEXT));
pub static CHANGES: LazyLock<Vec<ChangeRule>> = LazyLock::new(|| rows(CHANGES_TEXT));

/// Changes with any edit to the tables that the index is built from.
pub fn tables_hash() -> String {
    short_hash([TYPES_TEXT, INLINE_LISTS_TEXT])
}

pub fn is_global(type_name: &str) -> bool {
    TYPES.global.has(type_name)
}

/// One name for all the types whose objects have the same ids.
pub fn usual_type(type_name: &str) -> &str {
    TYPES.same_type.iter().find(|(_, others)| others.has(type_name)).map_or(type_name, |(usual, _)| usual)
}

pub fn data_in(type_name: &str) -> Option<Data> {
    TYPES.holds_data.iter().find(|(_, types)| types.has(type_name)).map(|(data, _)| *data)
}

pub fn has_remote_object(provider: &Provider) -> bool {
    !TYPES.local_providers.has(&provider.source())
}

/// How far the provider's word that an object is gone can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gone {
    Deleted,
    AskS3,
    MaybeDenied,
}

pub fn gone_means(type_name: &str) -> Gone {
    match (TYPES.gone_checked_as_bucket.has(type_name), TYPES.gone_when_denied.has(type_name)) {
        (true, _) => Gone::AskS3,
        (_, true) => Gone::MaybeDenied,
        _ => Gone::Deleted,
    }
}

pub fn is_watched(type_name: &str, path: &str) -> bool {
    TYPES.watched.get(type_name).is_some_and(|paths| paths.has(path))
}

/// The AWS service that a type's reads go to, as an ARN names it.
pub fn service(type_name: &str) -> &str {
    let listed = TYPES.services.iter().find(|(_, types)| types.has(type_name)).map(|(service, _)| service.as_str());
    listed.or_else(|| type_name.split('_').nth(1)).unwrap_or(type_name)
}

pub fn reads_per_second(service: &str, configured: &BTreeMap<String, u32>) -> u32 {
    let built_in = &TYPES.reads_per_second;
    let caps = [configured.get(service), configured.get("default"), built_in.get(service), built_in.get("default")];
    caps.into_iter().flatten().next().copied().unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_tables_load() {
        assert!(INLINE_LISTS.iter().all(|list| !list.attributes.exact.is_empty()) && !CHANGES.is_empty());
        assert_eq!(
            [service("aws_route"), service("aws_route53_zone"), service("aws_cloudwatch_log_group")],
            ["ec2", "route53", "logs"]
        );
    }
}
