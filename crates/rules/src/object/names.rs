//! Short keys for an object, each for one use.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use serde_json::Value;
use tfstate::Object;
use tfstate::value::strings;

use super::across_states::text;
use crate::KeyedHasher;
use crate::arn::{account_of_arn, region_of_arn};
use crate::compare::names_of;
use crate::resource_types::{TYPES, usual_type};

/// Ties a finding to its object under any address. An object with no id has only its address to go by.
pub fn key_for_findings(object: &Object, hasher: &KeyedHasher) -> String {
    let [Some(id), arn, region] = object.attributes.texts(["id", "arn", "region"]) else {
        return hasher.hash([object.address.to_string()]);
    };
    // A name can be used again in another region or account.
    hasher.hash([usual_type(object.type_name()), &id, &arn.or(region).unwrap_or_default()])
}

/// Stays the same if a resource that holds a secret gets another address.
pub fn name_for_secrets(object: &Object, attributes: &Value) -> String {
    text(attributes, "arn").map_or_else(|| object.address.to_string(), String::from)
}

/// A listed object belongs to a managed one if they share any of these.
pub fn keys_for_listings(type_name: &str, attributes: &Value, hasher: &KeyedHasher) -> Vec<String> {
    let own = unique_names(attributes).into_iter().map(|name| hasher.hash([usual_type(type_name), name]));
    own.chain(keys_of_parts(attributes, hasher)).collect()
}

/// The keys under which a listed object may be owned: as itself, or as a part of another.
pub fn unique_keys(type_name: &str, attributes: &Value, hasher: &KeyedHasher) -> Vec<String> {
    let keys = |name| [hasher.hash([usual_type(type_name), name]), hasher.hash([name])];
    unique_names(attributes).into_iter().flat_map(keys).collect()
}

/// Of what AWS makes along with an object, such as a VPC's default route table.
pub fn keys_of_parts(attributes: &Value, hasher: &KeyedHasher) -> Vec<String> {
    let parts = TYPES.unmanaged.part_attributes.exact.iter().flat_map(|name| strings(&attributes[name]));
    parts.map(|id| hasher.hash([id])).collect()
}

/// Two security groups can share a name, so the other names count only where there is no id or ARN.
fn unique_names(attributes: &Value) -> BTreeSet<&str> {
    let unique: BTreeSet<_> = ["id", "arn"].iter().flat_map(|name| strings(&attributes[name])).collect();
    if unique.is_empty() { names_of(attributes) } else { unique }
}

/// Follows an object from one version of a state to the next. It is never stored.
#[derive(Clone, Copy, Debug)]
pub struct KeyForVersions {
    /// A hash of its id, or else of all its attributes. The type is left out, since a `moved` block can change it.
    pub id: u64,
    /// A hash of the account and region in its ARN.
    place: Option<u32>,
}

impl KeyForVersions {
    pub fn new(id: Option<&str>, arn: Option<&str>, hash_of_attributes: u64, keys: &impl BuildHasher) -> Self {
        KeyForVersions {
            id: id.map_or(hash_of_attributes, |id| keys.hash_one(id)),
            place: arn.map(|arn| keys.hash_one((account_of_arn(arn), region_of_arn(arn))) as u32),
        }
    }

    pub fn is_same(&self, other: &KeyForVersions) -> bool {
        self.id == other.id && self.place.zip(other.place).is_none_or(|(a, b)| a == b)
    }
}
