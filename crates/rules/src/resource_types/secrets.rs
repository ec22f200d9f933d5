//! The table of what may be shown. `secrets.toml` describes the fields.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::names::Names;
use super::tables::table;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretsTable {
    secret_words: Names,
    pub harmless_names: Names,
    pub harmless_attributes: Names,
    pub harmless_variables: Names,
    pub plain_documents: Names,
    pub labels: Names,
    pub prose: Names,
    pub enumeration_words: Names,
    pub id_prefixes: Names,
    pub top_level_domains: Names,
    pub token_prefixes: Names,
    secret_attributes: BTreeMap<String, Names>,
}

pub static SECRETS: LazyLock<SecretsTable> = LazyLock::new(|| table(include_str!("secrets.toml")));

pub fn holds_secrets(type_name: &str, path: &str) -> bool {
    let name = path.rsplit('.').next().unwrap_or(path);
    let named = |key: &str, text: &str| SECRETS.secret_attributes.get(key).is_some_and(|names| names.has(text));
    named("any", name) || named(type_name, path)
}

/// For the keys of maps and documents, which people name as they like.
pub fn sounds_secret(key: &str) -> bool {
    SECRETS.secret_words.has(&heck::ToSnakeCase::to_snake_case(key)) || SECRETS.secret_words.has(&key.to_lowercase())
}
