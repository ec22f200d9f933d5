//! A state's outputs, and those that it has read from other states, as keyed hashes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use aho_corasick::AhoCorasick;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tfstate::value::untyped;
use tfstate::{Mode, State};

use crate::{KeyedHasher, Location, Scheme, keys};

/// A larger output is compared only as a whole.
const MAX_PARTS: usize = 200;
/// A value this long is no coincidence, even within a longer string.
const DISTINCTIVE: usize = 8;
const USERS_KEPT: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Output {
    pub hash: String,
    /// For a list, map or object: each value in it, with its path.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    parts: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_sensitive: bool,
}

/// A `terraform_remote_state`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reference {
    pub address: String,
    pub state: Location,
    pub outputs: BTreeMap<String, ReadOutput>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadOutput {
    pub hash: String,
    /// It is the data source's own default.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_default: bool,
    /// Some of the resources and outputs that have its value, or a part of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub users: Vec<String>,
    /// The parts that they have. Empty if they have all.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    used_parts: BTreeSet<String>,
}

pub fn hash_of(value: &Value, hasher: &KeyedHasher) -> String {
    hasher.hash([value.to_string()])
}

/// Each value with its path, in which the items of a list have no place, since a set's order can change.
fn leaves<'a>(value: &'a Value, path: &str) -> Vec<(String, &'a Value)> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| leaves(item, path)).collect(),
        Value::Object(entries) => entries.iter().flat_map(|(key, one)| leaves(one, &format!("{path}.{key}"))).collect(),
        leaf => vec![(path.into(), leaf)],
    }
}

fn part_hash((path, leaf): &(String, &Value), hasher: &KeyedHasher) -> String {
    hasher.hash([path, &leaf.to_string()])
}

impl Output {
    pub fn of(value: &Value, hasher: &KeyedHasher) -> Self {
        let leaves =
            Some(leaves(value, "")).filter(|all| all.len() <= MAX_PARTS && (value.is_array() || value.is_object()));
        Output {
            hash: hash_of(value, hasher),
            parts: leaves.iter().flatten().map(|one| part_hash(one, hasher)).collect(),
            is_sensitive: false,
        }
    }
}

impl ReadOutput {
    /// Whether the reader is known to use something that `now`, which differs from what it read, no longer has.
    pub fn use_is_affected(&self, now: Option<&Output>) -> bool {
        !self.users.is_empty()
            && (self.used_parts.is_empty() || now.is_none_or(|now| !self.used_parts.is_subset(&now.parts)))
    }
}

pub(crate) fn source(reader: &Location, attributes: &Value) -> Option<Location> {
    let settings = untyped(&attributes["config"]);
    let workspace = attributes["workspace"].as_str().unwrap_or_default();
    match attributes["backend"].as_str()? {
        "local" if reader.scheme == Scheme::File && ["", "default"].contains(&workspace) => {
            let path = Path::new(&reader.key).parent()?.join(settings["path"].as_str()?);
            let root = if path.is_absolute() { "/" } else { "" };
            Some(reader.with_key(&format!("{root}{}", keys::cleaned(path.to_str()?))))
        }
        kind => Location::of_backend(kind, settings, workspace).ok(),
    }
}

/// What could have been given an output: a resource, or one of the reader's own outputs.
struct User<'a> {
    address: String,
    dependencies: &'a [String],
    values: BTreeSet<String>,
}

fn as_text(leaf: &Value) -> Option<String> {
    match leaf {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn users(state: &State) -> Vec<User<'_>> {
    let texts = |value: &Value| leaves(value, "").into_iter().filter_map(|(_, leaf)| as_text(leaf)).collect();
    let resources = state.objects.iter().filter(|object| object.type_name() != "terraform_remote_state");
    let resources = resources.map(|object| User {
        address: object.address.to_string(),
        dependencies: &object.dependencies,
        values: texts(&object.attributes.value()),
    });
    let outputs = state.outputs.iter().map(|(name, output)| User {
        address: format!("output.{name}"),
        dependencies: &[],
        values: texts(&output.value()),
    });
    resources.chain(outputs).collect()
}

/// Only managed resources record what they depend on. One that depends on the data source may have a value within a
/// longer string.
fn users_by_value<'u>(
    users: &'u [User<'u>],
    wanted: &BTreeSet<String>,
    data_source: &String,
) -> HashMap<String, Vec<&'u User<'u>>> {
    let long: Vec<_> = wanted.iter().filter(|value| value.len() > 3).collect();
    let searcher = AhoCorasick::new(&long).ok();
    let mut by_value = HashMap::<_, Vec<_>>::new();
    for user in users {
        let depends = user.dependencies.contains(data_source);
        let counts = |value: &&String| {
            depends
                || (user.dependencies.is_empty() && (value.len() >= DISTINCTIVE || user.address.starts_with("output.")))
        };
        let mut had: BTreeSet<_> = user.values.iter().filter(|value| wanted.contains(*value)).filter(counts).collect();
        for (searcher, text) in
            searcher.iter().filter(|_| depends).flat_map(|one| user.values.iter().map(move |text| (one, text)))
        {
            had.extend(searcher.find_overlapping_iter(text).map(|found| long[found.pattern().as_usize()]));
        }
        had.into_iter().for_each(|value| by_value.entry(value.clone()).or_default().push(user));
    }
    by_value
}

pub(crate) fn references(location: &Location, state: &State, hasher: &KeyedHasher) -> Vec<Reference> {
    let users = std::cell::LazyCell::new(|| users(state));
    let mut references = Vec::new();
    let data_sources = state.objects.iter().filter(|object| object.address.resource.mode == Mode::Data);
    for object in data_sources.filter(|object| object.type_name() == "terraform_remote_state") {
        let attributes = object.attributes.value();
        let Some(source) = source(location, &attributes) else { continue };
        let data_source = object.address.resource.config_address();
        let all_leaves = leaves(untyped(&attributes["outputs"]), "");
        let wanted: BTreeSet<_> = all_leaves.iter().filter_map(|(_, leaf)| as_text(leaf)).collect();
        let using = users_by_value(if wanted.is_empty() { &[] } else { &users }, &wanted, &data_source);
        let read = |(name, value): (&String, &Value)| {
            let parts = leaves(value, "");
            let mut used_parts = BTreeSet::new();
            let mut addresses = BTreeSet::new();
            let mut uses_all = true;
            for part in parts.iter().take(MAX_PARTS) {
                let Some(text) = as_text(part.1) else { continue };
                let using = using.get(&text).map_or(&[][..], Vec::as_slice);
                uses_all &= !using.is_empty();
                used_parts.extend((!using.is_empty()).then(|| part_hash(part, hasher)));
                addresses.extend(using.iter().take(USERS_KEPT).map(|user| &user.address));
            }
            let output = ReadOutput {
                hash: hash_of(value, hasher),
                is_default: untyped(&attributes["defaults"]).get(name) == Some(value),
                users: addresses.into_iter().take(USERS_KEPT).cloned().collect(),
                used_parts: if uses_all { BTreeSet::new() } else { used_parts },
            };
            (name.clone(), output)
        };
        let outputs = untyped(&attributes["outputs"]).as_object().into_iter().flatten();
        let outputs = outputs.filter(|(_, value)| !value.is_null()).map(read).collect();
        references.push(Reference { address: object.address.to_string(), state: source, outputs });
    }
    references
}
