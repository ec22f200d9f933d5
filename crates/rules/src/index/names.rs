//! The ids, ARNs and names that occur in a state, for `owner`.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tfstate::State;
use tfstate::value::strings;

use crate::KeyedHasher;
use crate::object::is_generated;

const LONGEST_NAME: usize = 2048;

/// A name as it is compared, however it was typed or pasted.
pub fn usual(name: &str) -> String {
    name.trim().trim_matches(['"', '\'']).trim_end_matches(['/', '*', ':', '.']).to_lowercase()
}

pub(crate) fn is_distinctive(name: &str) -> bool {
    name.starts_with("arn:") || is_generated(name)
}

/// The string itself, and the ARNs and generated ids within it, as in a policy.
pub(crate) fn names_in(value: &str) -> impl Iterator<Item = String> {
    let words =
        value.split(|c: char| c.is_whitespace() || "\"',[]{}()=\\".contains(c)).filter(|word| is_distinctive(word));
    let with_bucket = words.flat_map(|word| {
        [Some(word), word.split_once('/').map(|(bucket, _)| bucket).filter(|arn| arn.contains(":s3:::"))]
    });
    Some(value).filter(|value| value.len() <= LONGEST_NAME).into_iter().chain(with_bucket.flatten()).map(usual)
}

pub(super) fn all_names_in(attributes: &Value) -> Vec<String> {
    strings(attributes).into_iter().flat_map(names_in).collect()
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
        let names = state.objects.iter().flat_map(|object| all_names_in(&object.attributes.value()));
        NameFilter::of_names(&names.collect(), hasher)
    }

    pub(super) fn of_names(names: &BTreeSet<String>, hasher: &KeyedHasher) -> Self {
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
