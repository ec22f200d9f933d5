//! `blame`: what each version did to one resource, and who did it. It names attributes, and shows no value.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use tfstate::value::is_zero;
use tfstate::{Path, Segment, State};

use crate::KeyedHasher;
use crate::object::Identity;
use crate::resource_types::has_remote_object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// The oldest version that was looked at already has it.
    Present,
    Created,
    Updated,
    Replaced,
    Moved,
    Removed,
    /// A scan found it changed outside Terraform.
    Drifted,
    /// A CloudTrail record named it.
    ApiCall,
    /// tfwarden put the cloud back.
    Reverted,
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The field names are public.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub at: Timestamp,
    pub action: Action,
    /// For a change outside Terraform: that of the version which was current then.
    pub serial: Option<u64>,
    /// `None` for a change outside Terraform.
    pub version: Option<String>,
    pub address: String,
    pub paths: Vec<String>,
    pub who: Option<String>,
    /// The command that held the lock, or the API call.
    pub operation: Option<String>,
}

/// The resource as one version has it. It holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Snapshot {
    pub address: String,
    identity: Option<String>,
    attributes: Value,
}

impl Snapshot {
    /// Finds in an older version the resource that a newer one has, whatever its address was.
    pub fn find(state: &State, address: &str, newer: Option<&Snapshot>, hasher: &KeyedHasher) -> Option<Self> {
        let snapshot = |object: &tfstate::Object| {
            let attributes = object.attributes.value();
            let identity = match has_remote_object(&object.provider) {
                true => Identity::of(object, &attributes, hasher).map(|identity| identity.hash),
                false => object.id().map(|id| hasher.hash([object.type_name(), &id])),
            };
            Snapshot { address: object.address.to_string(), identity, attributes }
        };
        let at_address = state.managed().find(|object| object.address.to_string() == address).map(snapshot);
        let Some(newer) = newer.filter(|newer| newer.identity.is_some()) else { return at_address };
        if at_address.as_ref().is_some_and(|found| found.identity == newer.identity) {
            return at_address;
        }
        let same_id = state.managed().filter(|object| object.id().as_deref() == newer.attributes["id"].as_str());
        same_id.map(snapshot).find(|found| found.identity == newer.identity).or(at_address)
    }
}

/// What a version did, if anything.
pub fn step(before: Option<&Snapshot>, after: Option<&Snapshot>) -> Option<(Action, Vec<String>)> {
    let (Some(before), Some(after)) = (before, after) else {
        return before.map(|_| Action::Removed).or(after.map(|_| Action::Created)).map(|action| (action, Vec::new()));
    };
    let paths = changed_paths(&before.attributes, &after.attributes);
    let action = match () {
        () if before.identity != after.identity => Action::Replaced,
        () if before.address != after.address => Action::Moved,
        () if paths.is_empty() => return None,
        () => Action::Updated,
    };
    Some((action, paths))
}

/// With no schema to say what is secret, only tags have their keys named.
fn changed_paths(before: &Value, after: &Value) -> Vec<String> {
    fn differing<'a>(before: &'a Value, after: &'a Value) -> impl Iterator<Item = &'a String> {
        let names: BTreeSet<_> =
            [before, after].into_iter().filter_map(Value::as_object).flat_map(|side| side.keys()).collect();
        names
            .into_iter()
            .filter(|name| before[name] != after[name] && !(is_zero(&before[name]) && is_zero(&after[name])))
    }
    let paths = |name: &String| match name.as_str() {
        "tags" | "tags_all" => {
            let keys = differing(&before[name], &after[name]);
            keys.map(|key| Path::new("tags").join(Segment::Name(key.clone())).to_string()).collect()
        }
        _ => vec![name.clone()],
    };
    differing(before, after).flat_map(paths).collect::<BTreeSet<_>>().into_iter().collect()
}
