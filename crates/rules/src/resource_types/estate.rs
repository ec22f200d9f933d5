//! The table that the checks across states use. `estate.toml` describes the fields.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::names::Names;
use super::tables::table;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EstateTable {
    pub no_object: Names,
    pub outlives_destroy: Names,
    pub parents: Names,
    pub short_ids: Names,
    pub within_a_unique_parent: Names,
    pub unique_parents: Names,
    pub creation_times: Names,
    pub named_by: BTreeMap<String, Names>,
    pub secrets: SecretNames,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretNames {
    pub names: Names,
    pub but_not: Names,
    pub known: Vec<KnownSecret>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownSecret {
    pub types: Names,
    pub attributes: Names,
    #[serde(default)]
    pub only: BTreeMap<String, String>,
    pub instead: Option<String>,
}

pub const ESTATE_TEXT: &str = include_str!("estate.toml");

pub static ESTATE: LazyLock<EstateTable> = LazyLock::new(|| table(ESTATE_TEXT));
