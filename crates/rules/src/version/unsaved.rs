//! What an apply made and could not write to its state. Terraform leaves that state in `errored.tfstate`.

use std::collections::{BTreeMap, BTreeSet};

use tfstate::State;

use crate::config::StateSettings;
use crate::object::Identity;
use crate::{Finding, KeyedHasher, Kind, Location, Severity, counted};

pub const ERRORED_FILE: &str = "errored.tfstate";
/// These stand for the rest, which keeps the job that carries them small.
const OBJECTS_FOLLOWED: usize = 500;

pub struct Unsaved {
    pub finding: Finding,
    /// The hashes of the objects' identities.
    pub objects: BTreeSet<String>,
}

fn by_identity(state: &State, hasher: &KeyedHasher) -> BTreeMap<String, String> {
    let identified = state.managed().filter_map(|object| {
        Some((Identity::of(object, &object.attributes.value(), hasher)?.hash, object.address.to_string()))
    });
    identified.collect()
}

/// `None` if the state has all that the file has, or has been written since, or is another state.
pub fn unsaved(
    location: &Location,
    current: &State,
    errored: &State,
    settings: &StateSettings,
    hasher: &KeyedHasher,
) -> Option<Unsaved> {
    let is_this_states = current.lineage.is_empty() || current.lineage == errored.lineage;
    let saved = by_identity(current, hasher);
    let mut lacking = by_identity(errored, hasher);
    lacking.retain(|hash, _| !saved.contains_key(hash));
    if lacking.is_empty() || !is_this_states || current.serial > errored.serial {
        return None;
    }
    let message = format!(
        "An apply could not save this state. {ERRORED_FILE} has {} that the state lacks, and the next apply would make {} again.",
        counted(lacking.len(), "object"),
        if lacking.len() == 1 { "it" } else { "them" },
    );
    let objects: BTreeSet<_> = lacking.keys().take(OBJECTS_FOLLOWED).cloned().collect();
    let occurrence: Vec<_> = objects.iter().map(String::as_str).collect();
    let mut addresses: Vec<_> = lacking.into_values().collect();
    addresses.sort();
    let finding = Finding {
        addresses,
        ..Finding::estate(Kind::StateUnsaved, Severity::Critical, location, &occurrence, message)
    };
    let push = settings.terraform_step("Where that apply ran, push the file", &["state", "push", ERRORED_FILE]);
    let adopt = settings.adopt_step("If the file is gone, import the objects", None);
    Some(Unsaved { finding: finding.with_steps([push, adopt]).bounded(), objects })
}
