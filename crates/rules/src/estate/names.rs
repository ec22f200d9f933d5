//! `owner`: which resources have an id, ARN or name, and which others refer to it.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tfstate::{Object, State};

use super::identity::{is_generated, is_setting, text};
use crate::resource_types::has_remote_object;
use crate::value::strings;
use crate::{KeyedHasher, Location};

const OWN_NAMES: [&str; 7] = ["id", "arn", "name", "identifier", "url", "fqdn", "unique_id"];
const LONGEST_NAME: usize = 2048;

/// A name as it is compared, however it was typed or pasted.
pub fn usual(name: &str) -> String {
    name.trim().trim_matches(['"', '\'']).trim_end_matches(['/', '*', ':', '.']).to_lowercase()
}

fn is_distinctive(name: &str) -> bool {
    name.starts_with("arn:") || is_generated(name)
}

/// The string itself, and the ARNs and generated ids within it, as in a policy.
fn names_in(value: &str) -> impl Iterator<Item = String> {
    let words =
        value.split(|c: char| c.is_whitespace() || "\"',[]{}()=\\".contains(c)).filter(|word| is_distinctive(word));
    let with_bucket = words.flat_map(|word| {
        [Some(word), word.split_once('/').map(|(bucket, _)| bucket).filter(|arn| arn.contains(":s3:::"))]
    });
    Some(value).filter(|value| value.len() <= LONGEST_NAME).into_iter().chain(with_bucket.flatten()).map(usual)
}

/// Says whether a state may have a name, so that the others need not be opened. It holds short keyed hashes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NameFilter(String);

fn short_hash(name: &str, hasher: &KeyedHasher) -> [u8; 3] {
    let [a, b, c, ..] = hasher.bytes([name]);
    [a, b, c]
}

impl NameFilter {
    pub fn of(state: &State, hasher: &KeyedHasher) -> Self {
        let mut names = BTreeSet::new();
        for object in &state.objects {
            names.extend(strings(&object.attributes.value()).into_iter().flat_map(names_in));
        }
        NameFilter(names.iter().map(|name| STANDARD.encode(short_hash(name, hasher))).collect())
    }

    /// What [`Self::may_have`] takes.
    pub fn key(name: &str, hasher: &KeyedHasher) -> String {
        STANDARD.encode(short_hash(name, hasher))
    }

    pub fn may_have(&self, key: &str) -> bool {
        self.0.as_bytes().chunks(key.len().max(1)).any(|chunk| chunk == key.as_bytes())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Match {
    pub state: Location,
    pub address: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// The attributes that have the name.
    pub attributes: Vec<String>,
    /// Who owns the state.
    pub owner: Option<String>,
}

fn matched(state: &Location, object: &Object, attributes: Vec<String>) -> Match {
    let (address, type_name) = (object.address.to_string(), object.type_name().into());
    Match { state: state.clone(), address, type_name, attributes, owner: None }
}

fn has_own_names(object: &Object, attributes: &Value) -> bool {
    object.is_current_managed() && has_remote_object(&object.provider) && !is_setting(object.type_name(), attributes)
}

/// The resources that have this name, each with the other names by which it may be referred to.
pub fn owners(location: &Location, state: &State, wanted: &str) -> Vec<(Match, Vec<String>)> {
    let owner = |object: &Object| {
        let attributes = object.attributes.value();
        let named = OWN_NAMES
            .iter()
            .map(|name| (*name, text(&attributes, name)))
            .chain([("tags.Name", text(&attributes["tags"], "Name"))]);
        let having: Vec<_> = named
            .filter(|(_, name)| name.is_some_and(|name| usual(name) == wanted))
            .map(|(name, _)| name.into())
            .collect();
        let others = ["id", "arn"].iter().filter_map(|name| text(&attributes, name)).map(usual).collect();
        (!having.is_empty() && has_own_names(object, &attributes)).then(|| (matched(location, object, having), others))
    };
    state.managed().filter_map(owner).collect()
}

/// The resources and data sources that have one of these names, and not as their own.
pub fn references(location: &Location, state: &State, names: &BTreeSet<String>) -> Vec<Match> {
    let reference = |object: &Object| {
        let attributes = object.attributes.value();
        let is_named_here = has_own_names(object, &attributes);
        let refers = |(name, value): &(&String, &Value)| {
            let is_label = ["tags", "tags_all"].contains(&name.as_str());
            !(is_named_here && OWN_NAMES.contains(&name.as_str()))
                && strings(value)
                    .into_iter()
                    .flat_map(names_in)
                    .any(|one| names.contains(&one) && (!is_label || is_distinctive(&one)))
        };
        let having: Vec<_> = attributes.as_object()?.iter().filter(refers).map(|(name, _)| name.clone()).collect();
        (!having.is_empty()).then(|| matched(location, object, having))
    };
    state.objects.iter().filter_map(reference).collect()
}
